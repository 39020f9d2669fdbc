//! PHP. An arrow function belongs to the code around it, which copies the variables that it uses.

use forkspec_coverage::Span;
use tree_sitter::Node;

use super::syntax::{Effect, Syntax, Way, field, parts, span};

const LOOPS: [&str; 5] =
    ["for_statement", "foreach_statement", "while_statement", "do_statement", "switch_statement"];

pub struct Php;

impl Syntax for Php {
    fn is_function(&self, node: Node) -> bool {
        matches!(node.kind(), "function_definition" | "method_declaration" | "anonymous_function")
    }

    fn extent(&self, _function: Node, body: Node) -> Span {
        self.counted(body)
    }

    /// The lines with a closure's braces run when it is made.
    fn counted(&self, body: Node) -> Span {
        let (start, end) = span(body);
        (start + 1, end - 1)
    }

    fn keeps_spaces(&self, _node: Node) -> bool {
        false
    }

    fn is_opaque(&self, node: Node) -> bool {
        let texts = ["string", "encapsed_string", "heredoc", "nowdoc", "shell_command_expression"];
        texts.contains(&node.kind())
    }

    /// Reflection gives a doc comment's text.
    fn is_ignored(&self, node: Node, source: &str) -> bool {
        node.kind() == "comment" && !source.starts_with("/**")
    }

    fn gap<'a>(&self, between: &'a str) -> &'a str {
        between.trim_ascii()
    }

    fn effect(&mut self, way: &Way, text: &str) -> Option<Effect> {
        let (node, source) = (way.node, &text[way.node.byte_range()]);
        let (function, inside) = way.function?;
        let returns = || field(function, "return_type", text).map(str::to_ascii_lowercase);
        let is_own = || inside.iter().all(|above| above.kind() != "arrow_function");
        let is_suspect = match node.kind() {
            "yield_expression" if is_own() && returns().is_some() => {
                return Some(Effect::OnLoad("a generator".into()));
            }
            "yield_expression" if is_own() => {
                return Some(Effect::OnDefinition("a generator".into()));
            }
            "return_statement" => match returns().as_deref() {
                None => false,
                Some("never") => true,
                Some(returns) => (returns == "void") != parts(node).is_empty(),
            },
            "break_statement" | "continue_statement" => {
                let levels = parts(node).first().map_or(Ok(1), |it| text[it.byte_range()].parse());
                let loops = inside.iter().filter(|above| LOOPS.contains(&above.kind())).count();
                !levels.is_ok_and(|levels| (1..=loops).contains(&levels))
            }
            "assignment_expression" => field(node, "left", text) == Some("$this"),
            "goto_statement"
            | "named_label_statement"
            | "declare_statement"
            | "const_declaration"
            | "class_declaration"
            | "namespace_definition"
            | "namespace_use_declaration" => true,
            _ => false,
        };
        is_suspect.then(|| Effect::OnLoad(source.into()))
    }

    /// White space outside the tags is output, and the parser leaves some of it out.
    fn conclusion(&self, _root: Node, text: &str) -> String {
        let space = |text: &str| text[..text.len() - text.trim_start().len()].to_owned();
        let after_tags = text.split("?>").map(space);
        after_tags.collect::<Vec<_>>().join("\0")
    }
}
