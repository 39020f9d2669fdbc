//! Splitting a Dockerfile into instructions.

pub mod words;

use forkspec_context::DockerfileText;
use forkspec_host::text;
use forkspec_model::problem::closest;
use forkspec_model::{Location, Problem, Result};

use self::words::Variables;

const KEYWORDS: [&str; 18] = [
    "ADD",
    "ARG",
    "CMD",
    "COPY",
    "ENTRYPOINT",
    "ENV",
    "EXPOSE",
    "FROM",
    "HEALTHCHECK",
    "LABEL",
    "MAINTAINER",
    "ONBUILD",
    "RUN",
    "SHELL",
    "STOPSIGNAL",
    "USER",
    "VOLUME",
    "WORKDIR",
];

#[derive(Debug)]
pub struct ParsedDockerfile {
    pub escape: char,
    pub instructions: Vec<Instruction>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Instruction {
    pub origin: SourceLine,
    /// In capitals.
    pub keyword: &'static str,
    /// Such as `--from=build`.
    pub flags: Vec<String>,
    /// On one line.
    pub arguments: String,
    pub heredocs: Vec<Heredoc>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Heredoc {
    /// As written, such as `<<-"EOF"`.
    pub marker: String,
    pub name: String,
    pub body: String,
}

/// Where an instruction stands in what the user wrote.
#[derive(Debug, Clone, PartialEq)]
pub struct SourceLine {
    file: Option<String>,
    line: u32,
    /// Its first line.
    pub text: String,
}

impl SourceLine {
    /// A Dockerfile given by content has no file, so the caller's place for the service stands.
    pub fn problem(&self, message: impl Into<String>) -> Problem {
        let (Self { file, line, text }, problem) = (self.clone(), Problem::new(message));
        match file {
            Some(file) => problem.at(Location { file, line, column: 1, text: Some(text) }),
            None => problem.detail(format!("line {line} of its Dockerfile: {}", text.trim())),
        }
    }
}

impl ParsedDockerfile {
    pub fn parse(source: &DockerfileText) -> Result<Self> {
        let text = text::decode(source.text.as_bytes());
        let escape = escape_of(&text);
        let is_blank = |line: &str| line.trim().is_empty() || line.trim_start().starts_with('#');
        let mut lines = text.lines().zip(1..);
        let mut instructions = Vec::new();
        while let Some((first, line)) = lines.find(|(line, _)| !is_blank(line)) {
            let origin = SourceLine { file: source.file.clone(), line, text: first.to_owned() };
            let mut whole = String::new();
            let mut part = first;
            while let Some(start) = part.trim_end().strip_suffix(escape) {
                whole += start;
                part = lines.find(|(line, _)| !is_blank(line)).map_or("", |(line, _)| line);
            }
            whole += part;
            let mut instruction = Instruction::parse(whole.trim(), origin, escape)?;
            for heredoc in &mut instruction.heredocs {
                if !heredoc.read_body(&mut lines.by_ref().map(|(line, _)| line)) {
                    let name = &heredoc.name;
                    let problem =
                        instruction.origin.problem(format!("the heredoc {name} never ends"));
                    return Err(problem.help(format!(
                        "end it with a line that holds only {name}, with no space around it"
                    )));
                }
            }
            instructions.push(instruction);
        }
        Ok(Self { escape, instructions })
    }
}

/// Reads the `# escape=` directive. Directives end at the first line that isn't one.
fn escape_of(text: &str) -> char {
    let mut directives =
        text.lines().map_while(|line| line.trim().strip_prefix('#')?.split_once('='));
    let is_backtick = |(name, value): (&str, &str)| {
        name.trim().eq_ignore_ascii_case("escape") && value.trim() == "`"
    };
    if directives.any(is_backtick) { '`' } else { '\\' }
}

impl Instruction {
    fn parse(text: &str, origin: SourceLine, escape: char) -> Result<Self> {
        let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
        let Some(keyword) = KEYWORDS.into_iter().find(|known| known.eq_ignore_ascii_case(word))
        else {
            let help = match closest(word, KEYWORDS) {
                Some(meant) => format!("did you mean {meant}?"),
                None => format!("if it goes on from the line before, end that line with {escape}"),
            };
            return Err(origin
                .problem(format!("\"{word}\" is not a Dockerfile instruction"))
                .help(help));
        };
        let mut rest = rest.trim_start();
        let mut flags = Vec::new();
        for flag in words::split(rest, escape).into_iter().take_while(|word| word.starts_with("--"))
        {
            flags.push(flag.to_owned());
            rest = rest[flag.len()..].trim_start();
        }
        if rest.is_empty() && !["CMD", "ENTRYPOINT"].contains(&keyword) {
            return Err(origin.problem(format!("{keyword} needs an argument")));
        }
        if ["ENV", "LABEL", "COPY", "ADD"].contains(&keyword)
            && !rest.contains([' ', '\t', '=', ','])
        {
            return Err(origin.problem(format!("{keyword} needs two arguments")));
        }
        let mut instruction =
            Self { origin, keyword, flags, arguments: rest.to_owned(), heredocs: Vec::new() };
        if ["RUN", "COPY", "ADD", "ONBUILD"].contains(&keyword) && instruction.json().is_none() {
            instruction.heredocs =
                words::split(rest, '\\').into_iter().filter_map(Heredoc::opened_by).collect();
        }
        Ok(instruction)
    }

    /// The arguments, if they are a JSON array.
    pub fn json(&self) -> Option<Vec<String>> {
        serde_json::from_str(&self.arguments).ok()
    }

    pub fn render(&self) -> String {
        let flags: String = self.flags.iter().map(|flag| format!(" {flag}")).collect();
        let mut text = format!("{}{flags} {}\n", self.keyword, self.arguments);
        for Heredoc { name, body, .. } in &self.heredocs {
            text += &format!("{body}{name}\n");
        }
        text
    }
}

impl Heredoc {
    fn opened_by(word: &str) -> Option<Self> {
        let rest = word.trim_start_matches(|c: char| c.is_ascii_digit()).strip_prefix("<<")?;
        let name = rest.strip_prefix('-').unwrap_or(rest).replace(['"', '\'', '\\'], "");
        let is_name = !name.is_empty() && !name.contains('<');
        is_name.then(|| Self { marker: word.to_owned(), name, body: String::new() })
    }

    /// False if the lines run out first.
    fn read_body<'a>(&mut self, lines: &mut impl Iterator<Item = &'a str>) -> bool {
        for line in lines {
            let line =
                if self.marker.contains("<<-") { line.trim_start_matches('\t') } else { line };
            if line == self.name {
                return true;
            }
            self.body.extend([line, "\n"]);
        }
        false
    }

    /// What COPY writes: variables are substituted unless the marker is quoted.
    pub fn content(&self, variables: &Variables) -> Result<String, String> {
        if self.marker.contains(['"', '\'', '\\']) {
            return Ok(self.body.clone());
        }
        words::expand_text(&self.body, variables)
    }
}
