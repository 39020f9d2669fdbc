//! Python. A lambda belongs to the code around it, since coverage by lines can't tell them apart.

use forkspec_coverage::Span;
use tree_sitter::Node;

use super::syntax::{Effect, Syntax, Way, field, has_child, parts, span};

pub struct Python;

impl Syntax for Python {
    fn is_function(&self, node: Node) -> bool {
        node.kind() == "function_definition"
    }

    fn extent(&self, _function: Node, body: Node) -> Span {
        span(body)
    }

    fn keeps_spaces(&self, _node: Node) -> bool {
        false
    }

    fn is_opaque(&self, node: Node) -> bool {
        node.kind() == "string"
    }

    fn effect(&mut self, way: &Way, text: &str) -> Option<Effect> {
        let (node, kind) = (way.node, way.node.kind());
        let source = &text[node.byte_range()];
        if matches!(kind, "block" | "module") && !is_well_indented(node, text) {
            return Some(Effect::OnLoad(source.into()));
        }
        let (function, inside) = way.function?;
        let is_suspect = match kind {
            "yield" => return Some(Effect::OnDefinition("a generator".into())),
            "block" if inside.is_empty() => return docstring(node, text).map(Effect::OnDefinition),
            "await" | "async" => {
                let defines = way.above.last().is_some_and(|parent| self.is_function(*parent));
                !defines && !has_child(function, "async")
            }
            "break_statement" | "continue_statement" => {
                let mut steps = inside.iter().zip(&inside[1..]);
                !steps.any(|(above, next)| {
                    matches!(above.kind(), "for_statement" | "while_statement")
                        && next.kind() == "block"
                })
            }
            "argument_list" => has_bad_arguments(node, text),
            "global_statement"
            | "nonlocal_statement"
            | "wildcard_import"
            | "print_statement"
            | "exec_statement"
            | "future_import_statement" => true,
            _ => false,
        };
        is_suspect.then(|| Effect::OnLoad(source.into()))
    }
}

fn docstring(body: Node, text: &str) -> Option<String> {
    let mut first = *parts(body).first()?;
    while matches!(first.kind(), "expression_statement" | "parenthesized_expression") {
        first = *parts(first).first()?;
    }
    first.kind().ends_with("string").then(|| text[first.byte_range()].into())
}

/// The parser takes an empty block and a stray indent, which Python refuses.
fn is_well_indented(block: Node, text: &str) -> bool {
    let statements = parts(block);
    let before =
        |node: &Node| &text[node.start_byte() - node.start_position().column..node.start_byte()];
    let mut indents = statements.iter().map(before).filter(|indent| indent.trim().is_empty());
    let is_file = block.kind() == "module";
    let first = if is_file { Some("") } else { statements.first().map(before) };
    first.is_some_and(|first| indents.all(|indent| indent == first))
}

/// A keyword that is given twice, or a plain argument after one.
fn has_bad_arguments(list: Node, text: &str) -> bool {
    let mut keywords = Vec::new();
    parts(list).into_iter().any(|argument| match argument.kind() {
        "keyword_argument" => {
            let name = field(argument, "name", text);
            keywords.push(name);
            keywords[..keywords.len() - 1].contains(&name)
        }
        "list_splat" | "dictionary_splat" => false,
        _ => !keywords.is_empty(),
    })
}
