//! The definitions and imports of JavaScript and TypeScript.

use std::path::Path;

use tree_sitter::Node;

use super::{Defined, Links, Names, end_of_first_string, holds_throughout};
use crate::outline::syntax::{field, has_child, parts};

/// JSX calls these without spelling them.
const FACTORIES: [&str; 3] = ["React", "h", "Fragment"];

pub struct JavaScript {
    /// Where definitions may begin. None in a script, whose names are global.
    from: Option<usize>,
    may_have_jsx: bool,
    links: Links,
}

impl JavaScript {
    pub fn new(path: &Path, root: Node, text: &str) -> Self {
        let shows_module = |statement: Node| match statement.kind() {
            "import_statement" | "export_statement" => true,
            "lexical_declaration" | "variable_declaration" => parts(statement)
                .iter()
                .any(|it| field(*it, "value", text).is_some_and(|it| it.starts_with("require("))),
            _ => ["module.exports", "exports.", "require("]
                .iter()
                .any(|start| text[statement.byte_range()].starts_with(start)),
        };
        let is_module =
            path.extension().is_some_and(|it| it.len() == 3 && it != "jsx" && it != "tsx")
                || parts(root).into_iter().any(shows_module);
        let from = is_module.then(|| end_of_first_string(root));
        let may_have_jsx = text.contains("</") || text.contains("/>");
        Self { from, may_have_jsx, links: Links::default() }
    }

    /// `source` is what names the module, if anything does.
    fn take_whole(&mut self, source: Option<Node>, text: &str) {
        match source.filter(|it| it.kind() == "string") {
            Some(source) => self.links.whole.extend([module(source, text)]),
            None => self.links.takes_any = true,
        }
    }
}

impl Names for JavaScript {
    fn defined(&self, node: Node, above: &[Node], text: &str) -> Option<Defined> {
        self.from.filter(|from| node.start_byte() >= *from)?;
        if node.kind() == "import_specifier" {
            let name = field(node, "alias", text).or(field(node, "name", text))?;
            // An import that isn't spelled again may be what JSX is compiled to.
            let is_plain = node.child_by_field_name("alias").is_none()
                && !FACTORIES.contains(&name)
                && (!self.may_have_jsx || text.matches(name).nth(1).is_some());
            return is_plain.then(|| Defined { name: name.into(), ..Defined::default() });
        }
        if above.len() > 1 || has_child(node, "default") || has_child(node, "decorator") {
            return None;
        }
        let is_public = node.kind() == "export_statement";
        let declared = if is_public { node.child_by_field_name("declaration")? } else { node };
        let (named, has_function, is_hoisted) = match (declared.kind(), &parts(declared)[..]) {
            ("function_declaration" | "generator_function_declaration", _) => {
                (declared, true, !is_public)
            }
            ("lexical_declaration", [only]) if field(declared, "kind", text) == Some("const") => {
                let value = only.child_by_field_name("value")?;
                let is_function = matches!(value.kind(), "arrow_function" | "function_expression");
                (is_function || is_literal(value, text)).then_some((*only, is_function, false))?
            }
            _ => return None,
        };
        let name = named.child_by_field_name("name").filter(|it| it.kind() == "identifier")?;
        let name = Some(&text[name.byte_range()]).filter(|it| !FACTORIES.contains(it))?.into();
        Some(Defined { name, is_public, is_hoisted, has_function, evaluates: Vec::new() })
    }

    fn may_mention(&self, token: Node, _: &[Node]) -> bool {
        token.kind().contains("identifier")
    }

    fn note(&mut self, node: Node, above: &[Node], text: &str) {
        let statement = || above.get(1).and_then(source);
        match node.kind() {
            "identifier" if &text[node.byte_range()] == "eval" => self.links.reflects = true,
            "with_statement" => self.links.reflects = true,
            "import_specifier" | "export_specifier" if statement().is_some() => {
                self.links.modules.extend(statement().map(|it| module(it, text)));
                self.links.names.extend(field(node, "name", text).map(String::from));
            }
            // The default of a module that is compiled to CommonJS is all of it.
            "import_clause" if parts(node).iter().any(|it| it.kind() != "named_imports") => {
                self.take_whole(statement(), text)
            }
            "import_require_clause" => self.take_whole(source(&node), text),
            "export_statement" if source(&node).is_some() && !has_child(node, "export_clause") => {
                self.take_whole(source(&node), text)
            }
            "call_expression" => match field(node, "function", text).unwrap_or_default() {
                "import" | "require" => {
                    let arguments = node.child_by_field_name("arguments").map(parts);
                    self.take_whole(arguments.and_then(|it| it.first().copied()), text)
                }
                called => {
                    let globs = ["import.meta.glob", "import.meta.webpack", "require.context"];
                    self.links.takes_any |= globs.iter().any(|it| called.starts_with(it))
                }
            },
            // It holds every module.
            "member_expression" if &text[node.byte_range()] == "require.cache" => {
                self.links.takes_any = true
            }
            _ => {}
        }
    }

    fn links(self: Box<Self>) -> Links {
        self.links
    }
}

fn source<'t>(statement: &Node<'t>) -> Option<Node<'t>> {
    statement.child_by_field_name("source")
}

/// `"../shared/money.js?raw"` is `money`.
fn module(source: Node, text: &str) -> String {
    let last = text[source.byte_range()].rsplit(['/', '#', '~']).next().unwrap_or_default();
    last.trim_matches(['"', '\'']).split(['.', '?']).next().unwrap_or_default().into()
}

/// Working it out spells no name, and can't throw.
fn is_literal(value: Node, text: &str) -> bool {
    holds_throughout(value, |node| match node.kind() {
        "number" => (!text[node.byte_range()].ends_with('n')).then(Vec::new),
        "string" | "regex" | "true" | "false" | "null" | "property_identifier" => Some(Vec::new()),
        "template_string" => (!has_child(node, "template_substitution")).then(Vec::new),
        "array" | "object" | "pair" | "parenthesized_expression" => Some(parts(node)),
        "as_expression" | "satisfies_expression" => {
            Some(parts(node).first().copied().into_iter().collect())
        }
        "unary_expression" | "binary_expression" => {
            let is_scalar = |it: &Node| !matches!(it.kind(), "array" | "object");
            let operator = field(node, "operator", text)?;
            (["+", "-", "*", "/", "**", "<<"].contains(&operator)
                && parts(node).iter().all(is_scalar))
            .then(|| parts(node))
        }
        _ => None,
    })
}
