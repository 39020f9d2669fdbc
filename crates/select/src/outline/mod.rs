//! Tells the bodies of a file's functions from the rest of it.
//!
//! Each body is hashed as tokens, with a gap for each body inside it, and so is the file itself.
//! Where two such hashes are equal, the gaps pair up one to one. So functions need no names to be
//! found again, and no line number counts. A [definition](names) is hashed apart from its file, and
//! is found again by its name.

mod difference;
mod go;
mod java;
mod javascript;
mod names;
mod php;
mod python;
mod ruby;
mod syntax;
#[cfg(test)]
mod tests;
mod walk;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::Path;

use forkspec_coverage::{FileCoverage, Span};
use serde::{Deserialize, Serialize};
use tree_sitter::Parser;

pub(crate) use self::difference::{ChangedName, Difference, Fate};
pub(crate) use self::names::{Language, Links};
use self::syntax::Syntax;
use self::walk::Walk;
use crate::digest::Digest;

/// A larger file is generated, and not worth the time. It counts whole.
const MAX_BYTES: usize = 2 << 20;

/// The hashes alone.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Shape {
    /// The file comes first, and each function before those inside it.
    parts: Vec<Part>,
    definitions: Vec<Definition>,
    /// Of what tells a compiler which other modules the file needs.
    imports: Digest,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Part {
    tokens: Digest,
    /// The index of the first part that is not inside it.
    end: u32,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Definition {
    name: String,
    /// Other files may use it.
    is_public: bool,
    /// Of all but its bodies, and of its place in the file if that matters.
    tokens: Digest,
    parts: Range<u32>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Outline {
    pub shape: Shape,
    /// Function `n` is part `n + 1` of the shape.
    pub functions: Vec<Function>,
    /// Of each function: its body, less the bodies in it. So the parameters of those are its own.
    bodies: Vec<Vec<Span>>,
    /// Of each definition, less its bodies.
    headers: Vec<Vec<Span>>,
    /// The parts in which each name is spelled.
    mentions: BTreeMap<String, BTreeSet<u32>>,
    pub(crate) links: Links,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Function {
    pub name: Option<String>,
    pub line: u32,
    /// Its body, less the functions in it. Empty if the body is just another function.
    pub own: Vec<Span>,
}

impl Outline {
    /// The functions that a take may depend on, in order.
    pub fn used_by(&self, file: &FileCoverage) -> Vec<u32> {
        let mut used = Vec::new();
        for (function, index) in self.functions.iter().zip(0..) {
            // With no code of its own, nothing tells whether it ran.
            if function.own.is_empty() || file.uses(&function.own) {
                used.push(index);
            }
        }
        used
    }

    /// The functions that were seen to run.
    pub fn ran_in(&self, file: &FileCoverage) -> Vec<u32> {
        let seen = FileCoverage { ran: file.ran.clone(), ..FileCoverage::default() };
        let all = self.functions.iter().zip(0..);
        all.filter(|(function, _)| seen.uses(&function.own)).map(|(_, index)| index).collect()
    }

    pub(crate) fn owners(&self) -> Owners {
        let all = self.bodies.iter().chain(&self.headers);
        let spans = all.zip(1..).flat_map(|(own, part)| own.iter().map(move |&at| (at, part)));
        let mut spans = Vec::from_iter(spans);
        spans.sort_unstable();
        Owners(spans)
    }

    /// None for another language, and for a file with a syntax error.
    pub fn parse(path: &Path, bytes: &[u8]) -> Option<Self> {
        let javascript = || Box::new(javascript::JavaScript::default()) as Box<dyn Syntax>;
        let (grammar, mut syntax) = match path.extension()?.to_str()? {
            "js" | "mjs" | "cjs" | "jsx" => (tree_sitter_javascript::LANGUAGE, javascript()),
            "ts" | "mts" | "cts" => (tree_sitter_typescript::LANGUAGE_TYPESCRIPT, javascript()),
            "tsx" => (tree_sitter_typescript::LANGUAGE_TSX, javascript()),
            "py" => (tree_sitter_python::LANGUAGE, Box::new(python::Python) as _),
            "rb" | "rake" => (tree_sitter_ruby::LANGUAGE, Box::new(ruby::Ruby) as _),
            "php" => (tree_sitter_php::LANGUAGE_PHP, Box::new(php::Php) as _),
            "go" => (tree_sitter_go::LANGUAGE, Box::new(go::Go::default()) as _),
            "java" => (tree_sitter_java::LANGUAGE, Box::new(java::Java) as _),
            _ => return None,
        };
        let text = std::str::from_utf8(bytes).ok().filter(|text| text.len() <= MAX_BYTES)?;
        // Runtimes end a comment at these, and the parser may not.
        let has_lone_return = text.matches('\r').count() != text.matches("\r\n").count();
        if has_lone_return || text.contains(['\u{2028}', '\u{2029}']) {
            return None;
        }
        let mut parser = Parser::new();
        parser.set_language(&grammar.into()).ok()?;
        let tree = parser.parse(text, None).filter(|tree| !tree.root_node().has_error())?;
        let names = Language::of(path).map(|it| it.names(path, tree.root_node(), text));
        Some(Walk::new(text, &mut *syntax, names).file(tree.root_node()))
    }

    pub(crate) fn spells(&self, name: &str) -> bool {
        self.mentions.contains_key(name)
    }
}

/// The part of a shape to which each stretch belongs. Definitions are numbered after the parts.
pub(crate) struct Owners(Vec<(Span, usize)>);

impl Owners {
    /// Outside every body it is the file's own part.
    pub fn at(&self, byte: u32) -> usize {
        let next = self.0.get(self.0.partition_point(|(span, _)| span.1 <= byte));
        next.filter(|(span, _)| span.0 <= byte).map_or(0, |&(_, part)| part)
    }
}

impl Function {
    /// The subject of "… changed".
    pub fn label(&self) -> String {
        match &self.name {
            Some(name) => format!("{name}()"),
            None => format!("the function at line {}", self.line),
        }
    }
}

impl Shape {
    pub(crate) fn tokens(&self, part: usize) -> Digest {
        let definition = || self.definitions[part - self.parts.len()].tokens;
        self.parts.get(part).map_or_else(definition, |part| part.tokens)
    }
}
