//! Python's definitions and imports. Every name of a module is public.

use std::collections::HashSet;

use tree_sitter::Node;

use super::{Defined, Links, Names, end_of_first_string, holds_throughout, words};
use crate::outline::syntax::{field, parts};

/// They give a module's own names.
const REFLECTION: [&str; 7] = ["globals", "vars", "locals", "dir", "eval", "exec", "__globals__"];
/// They give any module, or its names.
const IMPORTERS: [&str; 6] =
    ["import_module", "__import__", "import_string", "pkgutil", "f_globals", "getmodule"];
/// They take `__name__`, and leave the module alone.
const NAMED_AFTER: [&str; 6] =
    ["Flask", "Blueprint", "Quart", "getLogger", "get_logger", "get_tracer"];
const TYPES: [&str; 10] =
    ["int", "float", "str", "bytes", "bool", "list", "dict", "set", "tuple", "None"];

pub struct Python {
    /// Where definitions may begin.
    from: usize,
    /// Each name that an import binds, with what it is called where it comes from.
    bound: Vec<(String, String)>,
    /// The names that are used other than to get a plain attribute.
    bare: HashSet<String>,
    links: Links,
}

impl Python {
    pub fn new(root: Node) -> Self {
        let (bound, bare, links) = Default::default();
        Self { from: end_of_first_string(root), bound, bare, links }
    }

    fn note_import(&mut self, statement: Node, text: &str) {
        let last = |name: &str| words(name).last().unwrap_or_default().to_owned();
        let from = field(statement, "module_name", text).map(last);
        if parts(statement).iter().any(|it| it.kind() == "wildcard_import") {
            self.links.whole.extend(from.clone());
        }
        self.links.modules.extend(from);
        for item in statement.children_by_field_name("name", &mut statement.walk()) {
            let name = last(field(item, "name", text).unwrap_or(&text[item.byte_range()]));
            let local = field(item, "alias", text).unwrap_or(&name).to_owned();
            self.links.takes_any |= name == "__main__" || IMPORTERS.contains(&name.as_str());
            // It may be either.
            self.links.modules.insert(name.clone());
            self.links.names.insert(name.clone());
            self.bound.push((local, name));
        }
    }

    fn note_name(&mut self, node: Node, above: &[Node], text: &str) {
        let name = &text[node.byte_range()];
        let mut up = above.iter().rev().copied().peekable();
        let is_attribute = |it: &Node| it.child_by_field_name("attribute") == Some(node);
        let dotted = up.next_if(is_attribute);
        let Some(parent) = up.next() else { return };
        self.links.takes_any |= IMPORTERS.contains(&name)
            || dotted.is_some_and(|it| &text[it.byte_range()] == "sys.modules");
        self.links.reflects |= match (name, dotted) {
            ("__name__", None) => {
                let called = up.next().and_then(|call| field(call, "function", text));
                let is_harmless =
                    |it: &str| words(it).last().is_some_and(|it| NAMED_AFTER.contains(&it));
                parent.kind() != "comparison_operator" && !called.is_some_and(is_harmless)
            }
            (_, None) => REFLECTION.contains(&name) && parent.kind() == "call",
            _ => name == "__globals__",
        };
        let has_plain_attribute =
            field(parent, "attribute", text).is_some_and(|it| !it.starts_with("__"));
        if !has_plain_attribute && !self.bare.contains(name) {
            self.bare.insert(name.into());
        }
    }
}

impl Names for Python {
    fn defined(&self, node: Node, above: &[Node], text: &str) -> Option<Defined> {
        if above.len() > 1 || node.start_byte() < self.from {
            return None;
        }
        let inner = parts(node);
        let node = match (node.kind(), &inner[..]) {
            ("expression_statement", [only]) => *only,
            _ => node,
        };
        let (name, mut typed) =
            (field(node, "name", text).or(field(node, "left", text))?, vec![node]);
        match node.kind() {
            "assignment" if node.child_by_field_name("left")?.kind() == "identifier" => {
                is_literal(node.child_by_field_name("right")?, text).then_some(())?
            }
            "function_definition" if node.child_by_field_name("type_parameters").is_none() => {
                typed.extend(parts(node.child_by_field_name("parameters")?));
                let mut defaults = typed.iter().filter_map(|it| it.child_by_field_name("value"));
                defaults.all(|it| is_literal(it, text)).then_some(())?
            }
            _ => return None,
        }
        let types = typed.iter().filter_map(|it| field(*it, "type", text));
        let types = types.chain(field(node, "return_type", text)).filter(|it| !TYPES.contains(it));
        // Python itself looks for names such as `__getattr__`.
        (!name.starts_with("__")).then(|| Defined {
            name: name.into(),
            is_public: true,
            is_hoisted: false,
            has_function: node.kind() == "function_definition",
            evaluates: types.map(String::from).collect(),
        })
    }

    /// A string may be a format, or be given to `getattr`. An import only passes a name on.
    fn may_mention(&self, token: Node, above: &[Node]) -> bool {
        let is_passed_on =
            matches!(above, [_, import, _] if import.kind() == "import_from_statement");
        matches!(token.kind(), "identifier" | "string") && !is_passed_on
    }

    fn note(&mut self, node: Node, above: &[Node], text: &str) {
        let is_import =
            |it: &Node| matches!(it.kind(), "import_statement" | "import_from_statement");
        match node.kind() {
            _ if is_import(&node) => self.note_import(node, text),
            "identifier" if !above.iter().rev().take(4).any(is_import) => {
                self.note_name(node, above, text)
            }
            // The outline doesn't look into a format, where any of this may be.
            "string" => {
                for code in parts(node).iter().filter(|it| it.kind() == "interpolation") {
                    let mut used = words(&text[code.byte_range()]);
                    self.links.reflects |= used.clone().any(|it| REFLECTION.contains(&it));
                    if used.any(|it| ["getattr", "vars", "__dict__"].contains(&it)) {
                        self.bare.extend(words(&text[code.byte_range()]).map(String::from));
                    }
                }
            }
            _ => {}
        }
    }

    fn links(mut self: Box<Self>) -> Links {
        let bare = self.bound.into_iter().filter(|(local, _)| self.bare.contains(local));
        self.links.whole.extend(bare.map(|(_, module)| module));
        self.links
    }
}

/// Working it out spells no name, and can't raise.
fn is_literal(value: Node, text: &str) -> bool {
    let is_number =
        |it: &Node| matches!(it.kind(), "integer" | "float" | "unary_operator" | "binary_operator");
    let is_key = |it: &Node| is_number(it) || it.kind() == "string";
    holds_throughout(value, |node| {
        let inner = parts(node);
        let is_plain = match node.kind() {
            "integer" | "float" | "true" | "false" | "none" => return Some(Vec::new()),
            "string" => return inner.iter().all(|it| it.kind() != "interpolation").then(Vec::new),
            "list"
            | "tuple"
            | "dictionary"
            | "parenthesized_expression"
            | "concatenated_string" => true,
            "pair" => inner.first().is_some_and(is_key),
            "set" => inner.iter().all(is_key),
            "unary_operator" | "binary_operator" => {
                matches!(field(node, "operator", text), Some("+" | "-" | "*"))
                    && inner.iter().all(is_number)
            }
            _ => false,
        };
        is_plain.then_some(inner)
    })
}
