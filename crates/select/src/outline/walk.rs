//! Makes the outline of a parsed file.

use std::collections::{BTreeMap, HashSet};

use forkspec_coverage::Span;
use tree_sitter::Node;

use super::names::{Defined, Links, Names, words};
use super::syntax::{Effect, Syntax, Way, field, span};
use super::{Definition, Function, Outline, Part, Shape};
use crate::digest::Digest;

pub struct Walk<'a> {
    text: &'a str,
    syntax: &'a mut dyn Syntax,
    names: Option<Box<dyn Names>>,
    outline: Outline,
    /// The file, and each body that the walk is in.
    open: Vec<Open>,
    /// Where the last token ended, once one has been written.
    end: Option<usize>,
    defining: Option<Defining>,
    /// What definitions have had worked out as the file loads.
    evaluated: HashSet<String>,
}

/// The definition that the walk is in. Its tokens stand in for the file's meanwhile.
struct Defining {
    /// How many nodes are above it.
    depth: usize,
    file: Open,
    has_function: bool,
}

#[derive(Default)]
struct Open {
    part: usize,
    /// How many nodes are above its body.
    depth: usize,
    /// The byte at which its body ends.
    until: usize,
    tokens: Vec<u8>,
    /// Its effects on definition, each once.
    shown: Vec<String>,
}

impl<'a> Walk<'a> {
    pub fn new(text: &'a str, syntax: &'a mut dyn Syntax, names: Option<Box<dyn Names>>) -> Self {
        let parts = vec![Part { tokens: Digest::default(), end: 0 }];
        let outline = Outline {
            shape: Shape { parts, definitions: Vec::new(), imports: Digest::default() },
            functions: Vec::new(),
            bodies: Vec::new(),
            headers: Vec::new(),
            mentions: BTreeMap::new(),
            links: Links::default(),
        };
        let (open, evaluated) = (vec![Open::default()], HashSet::new());
        Self { text, syntax, names, outline, open, end: None, defining: None, evaluated }
    }

    pub fn file(mut self, root: Node) -> Outline {
        self.note_effect(root, &[]);
        for statement in root.children(&mut root.walk()) {
            self.statement(root, statement);
        }
        let conclusion = self.syntax.conclusion(root, self.text);
        self.write(b'=', &conclusion);
        self.close();
        self.outline.shape.imports = Digest::of(self.syntax.imports(root, self.text));
        self.outline.links = self.names.map(|names| names.links()).unwrap_or_default();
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
            self.note_names(node, &above);
            self.note_effect(node, &above);
            if !self.syntax.is_opaque(node) && !node.is_extra() && cursor.goto_first_child() {
                self.write(b'(', node.kind());
                if self.syntax.keeps_spaces(node) {
                    self.write_gaps(node);
                }
                above.push(node);
                continue;
            }
            self.note_mentions(node, &above);
            self.write_token(node);
            loop {
                let has_ended = |open: &Open| {
                    open.depth == above.len() && open.until <= cursor.node().end_byte()
                };
                if self.open.last().is_some_and(has_ended) {
                    self.close();
                }
                if let Some(Defining { file, .. }) =
                    self.defining.take_if(|it| it.depth == above.len())
                {
                    self.end_definition(file);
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

    fn note_names(&mut self, node: Node, above: &[Node]) {
        let Some(names) = &mut self.names else { return };
        names.note(node, above, self.text);
        let is_free = self.open.len() == 1 && self.defining.is_none();
        if let Some(defined) = is_free.then(|| names.defined(node, above, self.text)).flatten() {
            self.begin_definition(node, above.len(), defined);
        }
    }

    fn begin_definition(&mut self, node: Node, depth: usize, defined: Defined) {
        let Defined { name, is_public, is_hoisted, has_function, evaluates } = defined;
        for code in evaluates {
            words(&code).for_each(|word| self.mention(word, 0));
            if self.evaluated.insert(code.clone()) {
                self.write(b'!', &code);
            }
        }
        let file = std::mem::take(&mut self.open[0]);
        if !is_hoisted {
            self.write(b'@', &file.tokens.len().to_string());
        }
        let next = self.outline.shape.parts.len() as u32;
        let definition =
            Definition { name, is_public, tokens: Digest::default(), parts: next..next };
        self.outline.shape.definitions.push(definition);
        self.outline.headers.push(vec![span(node)]);
        self.defining = Some(Defining { depth, file, has_function });
    }

    fn end_definition(&mut self, file: Open) {
        let own = std::mem::replace(&mut self.open[0], file);
        let Shape { parts, definitions, .. } = &mut self.outline.shape;
        if let Some(definition) = definitions.last_mut() {
            (definition.tokens, definition.parts.end) =
                (Digest::of(own.tokens), parts.len() as u32);
        }
    }

    fn note_mentions(&mut self, token: Node, above: &[Node]) {
        if token.is_extra() || !self.names.as_ref().is_some_and(|it| it.may_mention(token, above)) {
            return;
        }
        let part = match (&self.open[1..], &self.defining) {
            ([.., body], _) => body.part as u32,
            (_, None) => 0,
            // A default value is worked out when the function is called.
            (_, Some(Defining { has_function: true, .. })) => {
                self.outline.shape.definitions.last().map_or(0, |it| it.parts.start)
            }
            _ => return,
        };
        words(&self.text[token.byte_range()]).for_each(|word| self.mention(word, part));
    }

    fn mention(&mut self, name: &str, part: u32) {
        match self.outline.mentions.get_mut(name) {
            Some(parts) => parts.extend([part]),
            None => self.outline.mentions.extend([(name.into(), [part].into())]),
        }
    }

    fn begin_body(&mut self, body: Node, above: &[Node]) {
        let (function, part) = (above[above.len() - 1], self.outline.shape.parts.len());
        self.outline.shape.parts.push(Part { tokens: Digest::default(), end: 0 });
        let parent = self.open.last().and_then(|open| (open.part as u32).checked_sub(1));
        if let Some(parent) = parent {
            let own = &mut self.outline.functions[parent as usize].own;
            cut(own, self.syntax.extent(function, body));
            cut(&mut self.outline.bodies[parent as usize], span(body));
        } else if let (Some(_), Some(header)) = (&self.defining, self.outline.headers.last_mut()) {
            cut(header, span(body));
        }
        self.outline.bodies.push(vec![span(body)]);
        self.outline.functions.push(Function {
            name: name(above, self.text),
            line: function.start_position().row as u32 + 1,
            own: Vec::from_iter(Some(self.syntax.counted(body)).filter(|own| own.0 < own.1)),
        });
        let until = self.syntax.end_of(body);
        self.open.push(Open { part, depth: above.len(), until, ..Open::default() });
    }

    fn close(&mut self) {
        let Some(Open { part, tokens, shown, .. }) = self.open.pop() else { return };
        let end = self.outline.shape.parts.len() as u32;
        self.outline.shape.parts[part] = Part { tokens: Digest::of(tokens), end };
        self.write(b'f', &shown.join("\0"));
    }

    fn note_effect(&mut self, node: Node, above: &[Node]) {
        let innermost = self.open.len() - 1;
        let depth = self.open[innermost].depth;
        let function = (depth > 0).then(|| (above[depth - 1], &above[depth..]));
        match self.syntax.effect(&Way { node, above, function }, self.text) {
            Some(Effect::OnLoad(what)) => {
                let file = self.defining.as_mut().map_or(&mut self.open[0], |it| &mut it.file);
                file.write(b'!', &what)
            }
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
