//! Splitting a Dockerfile into instructions, as BuildKit does, and putting it together again.

mod instruction;
pub mod words;

use std::collections::BTreeMap;

use forkspec_context::DockerfileText;
use forkspec_host::text;
use forkspec_model::{Location, Problem, Result};

pub use self::instruction::Instruction;

/// Docker's own, whose place the toolbox's BuildKit takes.
const FRONTENDS: [&str; 2] = ["docker/dockerfile", "docker/dockerfile-upstream"];

#[derive(Debug)]
pub struct ParsedDockerfile {
    pub escape: char,
    pub instructions: Vec<Instruction>,
    /// With any CR at their ends.
    lines: Vec<String>,
    /// The number of the line with `# syntax=`.
    syntax: Option<u32>,
}

/// Where an instruction stands in what the user wrote.
#[derive(Debug, Clone, PartialEq)]
pub struct SourceLine {
    file: Option<String>,
    pub line: u32,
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
        let at =
            |text: &str, line| SourceLine { file: source.file.clone(), line, text: text.into() };
        let (mut escape, mut syntax) = ('\\', None);
        for (text, line) in text.lines().zip(1..) {
            match directive(text).map(|(name, value)| (name.to_lowercase(), value)) {
                Some((name, "`")) if name == "escape" => escape = '`',
                Some((name, frontend)) if name == "syntax" => {
                    check_frontend(frontend, &at(text, line))?;
                    syntax = Some(line);
                }
                Some((name, _)) if name == "escape" || name == "check" => {}
                _ => break,
            }
        }

        let is_blank = |line: &str| line.trim().is_empty() || line.trim_start().starts_with('#');
        let mut lines = text.lines().zip(1..);
        let mut instructions = Vec::new();
        while let Some((first, line)) = lines.find(|(line, _)| !is_blank(line)) {
            let (mut whole, mut part, mut last) = (String::new(), first, line);
            while let Some(start) = continued(part, escape) {
                whole += start;
                (part, last) = lines.find(|(line, _)| !is_blank(line)).unwrap_or(("", last));
            }
            whole += part;
            let mut instruction = Instruction::parse(whole.trim(), at(first, line), escape)?;
            instruction.read_heredocs(last, &mut lines)?;
            instructions.push(instruction);
        }
        let lines = text.split_terminator('\n').map(String::from).collect();
        Ok(Self { escape, instructions, lines, syntax })
    }

    /// Its text without `# syntax=`, and with `edits` in place of the instructions on their lines.
    /// Also gives the instruction that each line is part of.
    pub fn render(
        &self,
        edits: &BTreeMap<u32, Vec<Instruction>>,
    ) -> (String, Vec<Option<SourceLine>>) {
        let mut rendered = Vec::new();
        for (text, line) in
            self.lines.iter().zip(1..).filter(|(_, line)| Some(*line) != self.syntax)
        {
            let started = self.instructions.partition_point(|it| it.origin.line <= line);
            let own = self.instructions[..started].last().filter(|it| line <= it.last_line);
            let origin = own.map(|instruction| instruction.origin.clone());
            let is_body = own.is_some_and(|instruction| line > instruction.last_head_line);
            match own.and_then(|instruction| edits.get(&instruction.origin.line)) {
                Some(edit) if edits.contains_key(&line) => {
                    rendered.extend(edit.iter().map(|it| (it.head(), origin.clone())));
                }
                Some(_) if !is_body => {}
                // A heredoc keeps its line ends.
                _ if is_body => rendered.push((text.clone(), origin)),
                _ => rendered.push((text.trim_end_matches('\r').into(), origin)),
            }
        }
        rendered.into_iter().map(|(text, origin)| (text + "\n", origin)).unzip()
    }
}

fn directive(line: &str) -> Option<(&str, &str)> {
    let (name, value) = line.trim().strip_prefix('#')?.split_once('=')?;
    Some((name.trim(), value.trim())).filter(|(_, value)| !value.is_empty())
}

/// Another frontend is another language.
fn check_frontend(reference: &str, origin: &SourceLine) -> Result<()> {
    let name = reference.split(['@', ' ']).next().unwrap_or_default();
    let name = name.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).map_or(name, |it| it.0);
    if FRONTENDS.iter().any(|own| name == *own || name.ends_with(&format!("/{own}"))) {
        return Ok(());
    }
    Err(origin.problem(format!("# syntax={reference} is not supported")).help(
        "use docker/dockerfile, or build that image with Docker and name it as the service's",
    ))
}

/// A line without the mark that continues it. Two of those continue nothing.
fn continued(line: &str, escape: char) -> Option<&str> {
    line.trim_end_matches([' ', '\t', '\r']).strip_suffix(escape).filter(|it| !it.ends_with(escape))
}
