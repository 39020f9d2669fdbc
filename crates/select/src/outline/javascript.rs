//! JavaScript, TypeScript and JSX.

use std::collections::HashSet;

use forkspec_coverage::Span;
use tree_sitter::Node;

use super::syntax::{Effect, Syntax, Way, field, has_child, is_directive, span};

const LOOPS: [&str; 4] = ["for_statement", "for_in_statement", "while_statement", "do_statement"];
/// Only people and type checkers read these.
const JSDOC: [&str; 7] =
    ["@param", "@return", "@throws", "@example", "@see", "@template", "@since"];

#[derive(Default)]
pub struct JavaScript {
    /// The names that are used as values, anywhere but in an import.
    used: HashSet<String>,
    /// Each `import()` in a function.
    lazy_imports: String,
}

impl Syntax for JavaScript {
    fn is_function(&self, node: Node) -> bool {
        matches!(
            node.kind(),
            "function_declaration"
                | "function_expression"
                | "generator_function_declaration"
                | "generator_function"
                | "arrow_function"
                | "method_definition"
        )
    }

    fn extent(&self, function: Node, _body: Node) -> Span {
        span(function)
    }

    fn keeps_spaces(&self, node: Node) -> bool {
        matches!(node.kind(), "template_string" | "template_literal_type" | "jsx_element")
    }

    fn is_opaque(&self, node: Node) -> bool {
        matches!(node.kind(), "string" | "regex")
    }

    /// Commas between imported names go too, so that one more leaves the statement as it was.
    fn is_ignored(&self, node: Node, source: &str) -> bool {
        if source == "," {
            return node.parent().is_some_and(|list| list.kind() == "named_imports");
        }
        let plain = || JSDOC.iter().fold(source.to_owned(), |text, tag| text.replace(tag, ""));
        node.is_extra() && !is_directive(&plain())
    }

    fn effect(&mut self, way: &Way, text: &str) -> Option<Effect> {
        let (node, kind) = (way.node, way.node.kind());
        let source = &text[node.byte_range()];
        if matches!(kind, "identifier" | "shorthand_property_identifier")
            && way.above.get(1).is_some_and(|statement| statement.kind() != "import_statement")
            && !self.used.contains(source)
        {
            self.used.insert(source.into());
        }
        let (function, inside) = way.function?;
        let is_in = |kinds: &[&str]| inside.iter().any(|above| kinds.contains(&above.kind()));
        let is_suspect = match kind {
            "await" => !has_child(function, "async"),
            "yield" => !has_child(function, "*"),
            "break_statement" | "continue_statement" => match field(node, "label", text) {
                Some(label) => !inside.iter().any(|at| field(*at, "label", text) == Some(label)),
                None => {
                    !(is_in(&LOOPS) || kind == "break_statement" && is_in(&["switch_statement"]))
                }
            },
            "import_statement" | "export_statement" | "with_statement" => true,
            "lexical_declaration" => {
                field(node, "kind", text) == Some("const")
                    && node.named_children(&mut node.walk()).any(|declarator| {
                        !declarator.is_extra() && declarator.child_by_field_name("value").is_none()
                    })
            }
            "statement_block" => {
                let parameters = inside.is_empty().then_some(function);
                declares_twice(node, parameters, text)
            }
            // A bundler follows these, and may then load other modules in another order.
            "call_expression"
                if !field(node, "arguments", text).is_some_and(|list| list.contains("node:")) =>
            {
                let callee = field(node, "function", text);
                self.lazy_imports.extend((callee == Some("import")).then_some(source));
                // Node.js looks for `require` too, to tell what a module exports.
                callee == Some("require")
            }
            _ => false,
        };
        is_suspect.then(|| Effect::OnLoad(source.into()))
    }

    /// TypeScript drops an import that nothing uses, and the side effects of its module with it.
    fn imports(&self, root: Node, text: &str) -> String {
        let is_kept = |import: Node| {
            let mut names = Vec::new();
            collect_names(import, text, &mut names);
            if names.iter().any(|name| self.used.contains(*name)) { '+' } else { '-' }
        };
        let statements: Vec<_> = root.children(&mut root.walk()).collect();
        let imports = statements.into_iter().filter(|at| at.kind() == "import_statement");
        imports.map(is_kept).chain(self.lazy_imports.chars()).collect()
    }
}

/// Whether a block gives one name to two things, where that is a syntax error.
fn declares_twice(block: Node, function: Option<Node>, text: &str) -> bool {
    let (mut lexical, mut others) = (Vec::new(), Vec::new());
    let parameters = function.and_then(|function| {
        function.child_by_field_name("parameters").or(function.child_by_field_name("parameter"))
    });
    parameters.into_iter().for_each(|list| collect_names(list, text, &mut others));
    for statement in block.named_children(&mut block.walk()) {
        match statement.kind() {
            "lexical_declaration" => collect_names(statement, text, &mut lexical),
            "variable_declaration" => collect_names(statement, text, &mut others),
            "class_declaration" => lexical.extend(field(statement, "name", text)),
            "function_declaration" => others.extend(field(statement, "name", text)),
            _ => {}
        }
    }
    let mut seen: HashSet<_> = others.into_iter().collect();
    !lexical.into_iter().all(|name| seen.insert(name))
}

/// The names that a declaration, a pattern or an import binds.
fn collect_names<'a>(top: Node, text: &'a str, names: &mut Vec<&'a str>) {
    let mut rest = vec![top];
    while let Some(node) = rest.pop() {
        let only = |name| node.child_by_field_name(name);
        match node.kind() {
            "identifier" | "shorthand_property_identifier_pattern" => {
                names.push(&text[node.byte_range()])
            }
            "variable_declarator" => rest.extend(only("name")),
            "import_specifier" => rest.extend(only("alias").or(only("name"))),
            "assignment_pattern" | "object_assignment_pattern" => rest.extend(only("left")),
            "required_parameter" | "optional_parameter" => rest.extend(only("pattern")),
            "pair_pattern" => rest.extend(only("value")),
            _ => rest.extend(node.named_children(&mut node.walk())),
        }
    }
}
