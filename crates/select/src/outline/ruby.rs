//! Ruby. Its functions are methods and blocks, a lambda's too.

use std::iter::successors;

use forkspec_coverage::Span;
use tree_sitter::Node;

use super::syntax::{Effect, Syntax, Way, parts};

const METHODS: [&str; 2] = ["method", "singleton_method"];
const LOOPS: [&str; 5] = ["while", "until", "for", "while_modifier", "until_modifier"];

pub struct Ruby;

impl Syntax for Ruby {
    fn is_function(&self, node: Node) -> bool {
        (METHODS.contains(&node.kind()) || is_block(node))
            && node.child_by_field_name("body").is_some_and(is_sure_to_count)
    }

    fn extent(&self, _function: Node, body: Node) -> Span {
        self.counted(body)
    }

    fn counted(&self, body: Node) -> Span {
        (body.start_byte() as u32, self.end_of(body) as u32)
    }

    /// The parser leaves the text of the last statement's heredocs outside the body.
    fn end_of(&self, body: Node) -> usize {
        let after = successors(body.next_sibling(), Node::next_sibling);
        let texts = after.take_while(Node::is_extra).filter(|it| it.kind() == "heredoc_body");
        texts.last().unwrap_or(body).end_byte()
    }

    fn keeps_spaces(&self, _node: Node) -> bool {
        false
    }

    fn is_opaque(&self, node: Node) -> bool {
        let texts = ["string", "regex", "subshell", "delimited_symbol", "heredoc_body"];
        texts.contains(&node.kind()) || matches!(node.kind(), "string_array" | "symbol_array")
    }

    fn is_ignored(&self, node: Node, source: &str) -> bool {
        let is_magic = |word: &&str| source.to_ascii_lowercase().contains(word);
        node.kind() == "comment" && !["#!", "coding", "frozen", "shareable"].iter().any(is_magic)
    }

    /// `a -1` is a call or a subtraction, by what `a` is, and the parser doesn't know that.
    fn gap<'a>(&self, between: &'a str) -> &'a str {
        match between.trim_ascii() {
            "" if between.contains('\n') => "\n",
            "" if !between.is_empty() => " ",
            _ => between,
        }
    }

    fn effect(&mut self, way: &Way, text: &str) -> Option<Effect> {
        let (node, source) = (way.node, &text[way.node.byte_range()]);
        let (function, _) = way.function?;
        let is_method = |above: &Node| METHODS.contains(&above.kind());
        let in_method = || way.above.iter().any(is_method);
        let mut enclosing = way.above.iter().rev().take_while(|above| !is_method(above));
        let is_suspect = match node.kind() {
            _ if !node.is_named() => false,
            // They give a block its arity.
            "identifier" if is_block(function) && is_implicit_parameter(source) => {
                return Some(Effect::OnDefinition(source.into()));
            }
            // It may belong to the code before the function.
            "heredoc_body" => node.start_position().row == function.start_position().row,
            "assignment" | "operator_assignment" => {
                let left = node.child_by_field_name("left")?;
                let is_suspect = matches!(left.kind(), "constant" | "scope_resolution");
                return (is_suspect && in_method()).then(|| Effect::OnLoad(source.into()));
            }
            "class" | "module" => in_method(),
            "yield" => !in_method(),
            "break" | "next" | "redo" => {
                !enclosing.any(|above| is_block(*above) || LOOPS.contains(&above.kind()))
            }
            "retry" => !enclosing.any(|above| above.kind().starts_with("rescue")),
            "begin_block" => true,
            _ => false,
        };
        is_suspect.then(|| Effect::OnLoad(source.into()))
    }
}

fn is_block(node: Node) -> bool {
    matches!(node.kind(), "block" | "do_block")
}

fn is_implicit_parameter(name: &str) -> bool {
    matches!(name.as_bytes(), b"it" | [b'_', b'1'..=b'9'])
}

/// Whether each run of a body counts a line of it. Ruby counts none for a constant condition, so
/// such a body belongs to the code around it.
fn is_sure_to_count(body: Node) -> bool {
    let (mut node, mut is_condition) = (body, false);
    loop {
        let next = match node.kind() {
            "body_statement" | "block_body" | "begin" | "parenthesized_statements" => {
                parts(node).first().copied()
            }
            "nil" | "rescue" | "else" | "ensure" | "empty_statement" => None,
            "true" | "false" | "self" | "integer" | "float" | "string" | "simple_symbol"
            | "heredoc_beginning" => {
                let mut after = successors(node.next_named_sibling(), Node::next_named_sibling);
                return !is_condition && after.all(|it| it.is_extra());
            }
            _ => {
                let fields = ["condition", "operand", "left"];
                let mut first = fields.iter().filter_map(|name| node.child_by_field_name(name));
                let Some(first) = first.next() else { return true };
                is_condition = true;
                Some(first)
            }
        };
        let Some(next) = next else { return false };
        node = next;
    }
}
