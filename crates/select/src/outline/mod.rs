//! Tells the bodies of a file's functions from the rest of it.
//!
//! Each body is hashed as tokens, with a gap for each body inside it, and so is the file itself.
//! Where two such hashes are equal, the gaps pair up one to one. So functions need no names to be
//! found again, and no line number counts.

mod go;
mod java;
mod javascript;
mod php;
mod python;
mod ruby;
mod syntax;
#[cfg(test)]
mod tests;

use std::path::Path;

use forkspec_coverage::{FileCoverage, Span};
use serde::{Deserialize, Serialize};
use tree_sitter::{Node, Parser};

use self::syntax::{Effect, Syntax, Way, field};
use crate::digest::Digest;

/// A larger file is generated, and not worth the time. It counts whole.
const MAX_BYTES: usize = 2 << 20;

/// The hashes alone. The file comes first, and each function before those inside it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Shape(Vec<Part>);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Part {
    tokens: Digest,
    /// The index of the first part that is not inside it.
    end: u32,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Outline {
    pub shape: Shape,
    /// Function `n` is part `n + 1` of the shape.
    pub functions: Vec<Function>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Function {
    pub name: Option<String>,
    pub line: u32,
    /// Its body, less the functions in it. Empty if the body is just another function.
    pub own: Vec<Span>,
}

#[derive(Debug, PartialEq)]
pub enum Difference {
    /// Something outside all bodies changed.
    Outside,
    /// None, if only layout or comments changed.
    Bodies(Vec<ChangedBody>),
}

#[derive(Debug, PartialEq)]
pub struct ChangedBody {
    /// The function and those inside it, in the old outline.
    pub old: std::ops::Range<u32>,
    /// The function in the new one.
    pub new: u32,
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
        let all = self.functions.iter().zip(1..);
        let spans = all.flat_map(|(function, part)| function.own.iter().map(move |&at| (at, part)));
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
        Some(Walk::new(text, &mut *syntax).file(tree.root_node()))
    }
}

/// The part of a shape to which each stretch of a body belongs.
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
        self.0[part].tokens
    }

    pub fn difference(&self, new: &Shape) -> Difference {
        let (mut changed, mut at, mut new_at) = (Vec::new(), 0, 0);
        while let (Some(part), Some(new_part)) = (self.0.get(at), new.0.get(new_at)) {
            if part.tokens == new_part.tokens {
                (at, new_at) = (at + 1, new_at + 1);
            } else if at == 0 {
                return Difference::Outside;
            } else {
                let old = at as u32 - 1..part.end - 1;
                changed.push(ChangedBody { old, new: new_at as u32 - 1 });
                (at, new_at) = (part.end as usize, new_part.end as usize);
            }
        }
        Difference::Bodies(changed)
    }
}

struct Walk<'a> {
    text: &'a str,
    syntax: &'a mut dyn Syntax,
    outline: Outline,
    /// The file, and each body that the walk is in.
    open: Vec<Open>,
    /// Where the last token ended, once one has been written.
    end: Option<usize>,
}

#[derive(Default)]
struct Open {
    part: usize,
    /// How many nodes are above its body.
    depth: usize,
    tokens: Vec<u8>,
    /// Its effects on definition, each once.
    shown: Vec<String>,
}

impl<'a> Walk<'a> {
    fn new(text: &'a str, syntax: &'a mut dyn Syntax) -> Self {
        let shape = Shape(vec![Part { tokens: Digest::default(), end: 0 }]);
        let outline = Outline { shape, functions: Vec::new() };
        Self { text, syntax, outline, open: vec![Open::default()], end: None }
    }

    fn file(mut self, root: Node) -> Outline {
        self.note_effect(root, &[]);
        for statement in self.syntax.statements(root, self.text) {
            self.statement(root, statement);
        }
        let conclusion = self.syntax.conclusion(root, self.text);
        self.write(b'=', &conclusion);
        self.close();
        self.outline
    }

    /// Without recursion, since a long chain of calls or operators is a deep tree.
    fn statement<'tree>(&mut self, root: Node<'tree>, statement: Node<'tree>) {
        let (mut cursor, mut above) = (statement.walk(), vec![root]);
        loop {
            let (node, parent) = (cursor.node(), above[above.len() - 1]);
            if cursor.field_name() == Some("body") && self.syntax.is_function(parent) {
                self.begin_body(node, &above);
            }
            self.note_effect(node, &above);
            if !self.syntax.is_opaque(node) && !node.is_extra() && cursor.goto_first_child() {
                self.write(b'(', node.kind());
                if self.syntax.keeps_spaces(node) {
                    self.write_gaps(node);
                }
                above.push(node);
                continue;
            }
            self.write_token(node);
            loop {
                if self.open.last().is_some_and(|open| open.depth == above.len()) {
                    self.close();
                }
                if above.len() == 1 {
                    return;
                }
                if cursor.goto_next_sibling() {
                    break;
                }
                cursor.goto_parent();
                above.pop();
                self.write(b')', "");
            }
        }
    }

    fn begin_body(&mut self, body: Node, above: &[Node]) {
        let (function, part) = (above[above.len() - 1], self.outline.shape.0.len());
        self.outline.shape.0.push(Part { tokens: Digest::default(), end: 0 });
        let parent = self.open.last().and_then(|open| (open.part as u32).checked_sub(1));
        if let Some(parent) = parent {
            cut(
                &mut self.outline.functions[parent as usize].own,
                self.syntax.extent(function, body),
            );
        }
        self.outline.functions.push(Function {
            name: name(above, self.text),
            line: function.start_position().row as u32 + 1,
            own: Vec::from_iter(Some(self.syntax.counted(body)).filter(|own| own.0 < own.1)),
        });
        self.open.push(Open { part, depth: above.len(), ..Open::default() });
    }

    fn close(&mut self) {
        let Some(Open { part, tokens, shown, .. }) = self.open.pop() else { return };
        let end = self.outline.shape.0.len() as u32;
        self.outline.shape.0[part] = Part { tokens: Digest::of(tokens), end };
        self.write(b'f', &shown.join("\0"));
    }

    fn note_effect(&mut self, node: Node, above: &[Node]) {
        let innermost = self.open.len() - 1;
        let depth = self.open[innermost].depth;
        let function = (depth > 0).then(|| (above[depth - 1], &above[depth..]));
        match self.syntax.effect(&Way { node, above, function }, self.text) {
            Some(Effect::OnLoad(what)) => self.open[0].write(b'!', &what),
            Some(Effect::OnDefinition(what)) if !self.open[innermost].shown.contains(&what) => {
                self.open[innermost].shown.push(what)
            }
            _ => {}
        }
    }

    fn write_token(&mut self, node: Node) {
        let text = &self.text[node.byte_range()];
        let is_ignored = self.syntax.is_ignored(node, text);
        let between = self.end.and_then(|end| self.text.get(end..node.start_byte()));
        let gap = self.syntax.gap(between.unwrap_or_default());
        let gap = if is_ignored { gap.trim_ascii() } else { gap };
        if !gap.is_empty() {
            self.write(b' ', gap);
        }
        if !is_ignored {
            self.write(b't', text);
        }
        if !is_ignored || self.end.is_some() {
            self.end = Some(node.end_byte());
        }
    }

    fn write_gaps(&mut self, node: Node) {
        let mut from = node.start_byte();
        for child in node.children(&mut node.walk()) {
            self.write(b' ', &self.text[from..child.start_byte()]);
            from = child.end_byte();
        }
        self.write(b' ', &self.text[from..node.end_byte()]);
    }

    fn write(&mut self, mark: u8, text: &str) {
        if let Some(open) = self.open.last_mut() {
            open.write(mark, text);
        }
    }
}

impl Open {
    fn write(&mut self, mark: u8, text: &str) {
        self.tokens.push(mark);
        self.tokens.extend_from_slice(&(text.len() as u32).to_le_bytes());
        self.tokens.extend_from_slice(text.as_bytes());
    }
}

/// `above` ends with the function.
fn name(above: &[Node], text: &str) -> Option<String> {
    let (function, parent) = (above[above.len() - 1], above[above.len() - 2]);
    let given = match parent.kind() {
        "variable_declarator" | "public_field_definition" => "name",
        "field_definition" => "property",
        "pair" => "key",
        _ => "left",
    };
    let name = field(function, "name", text).or(field(parent, given, text));
    name.filter(|name| name.len() <= 60 && !name.contains('\n')).map(String::from)
}

/// Functions come in the order of the text, so a hole is always in the last span.
fn cut(spans: &mut Vec<Span>, hole: Span) {
    if let Some((start, end)) = spans.pop() {
        let parts = [(start, hole.0.min(end)), (hole.1.max(start), end)];
        spans.extend(parts.into_iter().filter(|(start, end)| start < end));
    }
}
