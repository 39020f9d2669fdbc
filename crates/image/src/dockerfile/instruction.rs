//! One instruction of a Dockerfile: its flags, its arguments and its heredocs.

use forkspec_model::Result;
use forkspec_model::problem::closest;

use super::{SourceLine, words};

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

#[derive(Debug, Clone, PartialEq)]
pub struct Instruction {
    pub origin: SourceLine,
    /// In capitals.
    pub keyword: &'static str,
    /// As written, such as `--from="build"`.
    pub flags: Vec<String>,
    /// On one line.
    pub arguments: String,
    pub heredocs: Vec<Heredoc>,
    /// The numbers of its last line before any heredoc's body, and of its very last.
    pub(super) last_head_line: u32,
    pub(super) last_line: u32,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Heredoc {
    /// As written, such as `<<-"EOF"`.
    pub marker: String,
    name: String,
}

impl Instruction {
    pub(super) fn parse(text: &str, origin: SourceLine, escape: char) -> Result<Self> {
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
            rest = rest[flag.len()..].trim_start();
            if flag == "--" {
                break;
            }
            flags.push(flag.to_owned());
        }
        if rest.is_empty() && !["CMD", "ENTRYPOINT", "RUN"].contains(&keyword) {
            return Err(origin.problem(format!("{keyword} needs an argument")));
        }
        if ["ENV", "LABEL", "COPY", "ADD"].contains(&keyword)
            && !rest.contains([' ', '\t', '=', ','])
        {
            return Err(origin.problem(format!("{keyword} needs two arguments")));
        }
        let (arguments, line) = (rest.to_owned(), origin.line);
        let mut instruction = Self {
            origin,
            keyword,
            flags,
            arguments,
            heredocs: Vec::new(),
            last_head_line: line,
            last_line: line,
        };
        if keyword == "ONBUILD" {
            instruction.heredocs = Self::parse(rest, instruction.origin.clone(), escape)?.heredocs;
        } else if ["RUN", "COPY", "ADD"].contains(&keyword) && instruction.json().is_none() {
            instruction.heredocs = Heredoc::opened_in(rest);
        }
        Ok(instruction)
    }

    /// The instruction in an ONBUILD, which the stage at `origin` runs. Its heredocs follow it.
    pub fn of_trigger(trigger: &str, origin: &SourceLine) -> Result<Self> {
        Self::parse(trigger.lines().next().unwrap_or_default().trim(), origin.clone(), '\\')
    }

    /// Passes over the bodies, which follow the line `last`.
    pub(super) fn read_heredocs<'a>(
        &mut self,
        last: u32,
        lines: &mut impl Iterator<Item = (&'a str, u32)>,
    ) -> Result<()> {
        (self.last_head_line, self.last_line) = (last, last);
        for Heredoc { marker, name } in &self.heredocs {
            let tabs: &[char] = if marker.contains("<<-") { &['\t'] } else { &[] };
            let Some((_, end)) = lines.find(|(line, _)| line.trim_start_matches(tabs) == name)
            else {
                let problem = self.origin.problem(format!("the heredoc {name} never ends"));
                return Err(problem.help(format!(
                    "end it with a line that holds only {name}, with no space around it"
                )));
            };
            self.last_line = end;
        }
        Ok(())
    }

    /// The arguments, if they are a JSON array.
    pub fn json(&self) -> Option<Vec<String>> {
        serde_json::from_str(&self.arguments).ok()
    }

    /// The sources and the destination of a COPY or an ADD, as written.
    pub fn paths(&self) -> Vec<String> {
        self.json().unwrap_or_else(|| self.arguments.split_whitespace().map(String::from).collect())
    }

    /// The value of a flag, which is empty for one without.
    pub fn flag(&self, name: &str, escape: char) -> Option<String> {
        self.flags.iter().map(|flag| words::unquote_flag(flag, escape)).find_map(|flag| {
            let (own, value) = flag.split_once('=').unwrap_or((&flag, ""));
            (own.strip_prefix("--") == Some(name)).then(|| value.to_owned())
        })
    }

    /// The names and values of an ARG or an ENV, as written.
    pub fn assignments(&self, escape: char) -> Vec<(&str, Option<&str>)> {
        let words = words::split(&self.arguments, escape);
        if self.keyword == "ENV"
            && words.first().is_some_and(|first| !first.contains('='))
            && let Some((name, value)) = self.arguments.split_once(char::is_whitespace)
        {
            return vec![(name, Some(value.trim_start()))];
        }
        let pairs = words.into_iter().map(|word| (word, word.split_once('=')));
        pairs
            .map(|(word, pair)| pair.map_or((word, None), |(name, value)| (name, Some(value))))
            .collect()
    }

    /// All of it but the bodies of its heredocs, on one line.
    pub fn head(&self) -> String {
        let flags: String = self.flags.iter().map(|flag| format!(" {flag}")).collect();
        format!("{}{flags} {}", self.keyword, self.arguments)
    }
}

impl Heredoc {
    fn opened_in(arguments: &str) -> Vec<Self> {
        let (mut found, mut words) = (Vec::new(), words::split(arguments, '\\').into_iter());
        while let Some(word) = words.next() {
            let Some(rest) =
                word.trim_start_matches(|c: char| c.is_ascii_digit()).strip_prefix("<<")
            else {
                continue;
            };
            // As in a shell, `<< EOF` opens one too.
            let rest =
                if rest.is_empty() { words.next() } else { rest.strip_prefix('-').or(Some(rest)) };
            let name = rest.unwrap_or_default().replace(['"', '\'', '\\'], "");
            if !name.is_empty() && !name.contains('<') {
                found.push(Self { marker: word.to_owned(), name });
            }
        }
        found
    }
}
