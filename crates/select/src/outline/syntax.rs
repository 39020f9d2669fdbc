//! What the outline needs to know of a language, and helpers for saying it.

use forkspec_coverage::Span;
use tree_sitter::Node;

/// What differs between languages.
pub trait Syntax {
    fn is_function(&self, node: Node) -> bool;
    /// The part of a function that coverage doesn't count for the code around it.
    fn extent(&self, function: Node, body: Node) -> Span;
    /// The part of a body in which coverage shows that it ran.
    fn counted(&self, body: Node) -> Span {
        span(body)
    }
    /// The byte at which a body ends, with what follows it and belongs to it.
    fn end_of(&self, body: Node) -> usize {
        body.end_byte()
    }
    /// Whether white space between its children is content.
    fn keeps_spaces(&self, node: Node) -> bool;
    /// Whether it is hashed as plain text.
    fn is_opaque(&self, node: Node) -> bool;
    /// Whether it is a comment that no tool reads.
    fn is_ignored(&self, node: Node, source: &str) -> bool {
        node.is_extra() && !is_directive(source)
    }
    /// What counts of the text between two tokens.
    fn gap<'a>(&self, _between: &'a str) -> &'a str {
        ""
    }
    /// What a node in a body does even if that body never runs.
    fn effect(&mut self, way: &Way, text: &str) -> Option<Effect>;
    /// The same for the file, once every node has been seen.
    fn conclusion(&self, _root: Node, _text: &str) -> String {
        String::new()
    }
    /// What tells a compiler which other modules the file needs, once every node has been seen.
    fn imports(&self, _root: Node, _text: &str) -> String {
        String::new()
    }
}

pub enum Effect {
    /// It shows as soon as the function is defined.
    OnDefinition(String),
    /// It may keep the file from loading.
    OnLoad(String),
}

/// A node, with those above it.
pub struct Way<'a, 'tree> {
    pub node: Node<'tree>,
    pub above: &'a [Node<'tree>],
    /// The function whose body holds it, and the nodes from that body down to its parent.
    pub function: Option<(Node<'tree>, &'a [Node<'tree>])>,
}

/// Whether a comment may be one that a compiler, a bundler or the kernel reads.
pub fn is_directive(comment: &str) -> bool {
    let marks = ["@", "#!", "#__", "//#", "///", "webpack", "coding:", "coding="];
    marks.iter().any(|mark| comment.contains(mark))
}

pub fn span(node: Node) -> Span {
    (node.start_byte() as u32, node.end_byte() as u32)
}

/// Its named children, but for comments.
pub fn parts(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk()).filter(|child| !child.is_extra()).collect()
}

pub fn has_child(node: Node, kind: &str) -> bool {
    node.children(&mut node.walk()).any(|child| child.kind() == kind)
}

pub fn field<'a>(node: Node, name: &str, text: &'a str) -> Option<&'a str> {
    node.child_by_field_name(name).map(|child| &text[child.byte_range()])
}
