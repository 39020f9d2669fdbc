//! A *definition* gives a name to a literal, a function or an import, and does nothing else as its
//! file loads. So only code that spells the name can notice it, unless the module is taken whole.
//!
//! Ruby and PHP have none: their constants and methods are global, and frameworks call them by
//! names that they put together.

mod javascript;
mod python;

use std::collections::BTreeSet;
use std::path::Path;

use tree_sitter::Node;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Language {
    JavaScript,
    Python,
}

pub trait Names {
    /// It is asked about each node that is in no body, and in no other definition.
    fn defined(&self, node: Node, above: &[Node], text: &str) -> Option<Defined>;
    /// Whether the words in a token may stand for definitions.
    fn may_mention(&self, token: Node, above: &[Node]) -> bool;
    /// It is shown every node.
    fn note(&mut self, node: Node, above: &[Node], text: &str);
    fn links(self: Box<Self>) -> Links;
}

#[derive(Default)]
pub struct Defined {
    pub name: String,
    pub is_public: bool,
    /// Its place in the file makes no difference.
    pub is_hoisted: bool,
    pub has_function: bool,
    /// Code in it that runs as the file loads, and that can't fail if it has run further up.
    pub evaluates: Vec<String>,
}

/// How a file takes things from modules. A module is known by the last part of its name.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Links {
    /// The modules that it imports.
    pub modules: BTreeSet<String>,
    /// The names that it imports.
    pub names: BTreeSet<String>,
    /// The modules of which it may use a name without spelling it.
    pub whole: BTreeSet<String>,
    /// It may do that to any module.
    pub takes_any: bool,
    /// It may do that to itself.
    pub reflects: bool,
}

impl Language {
    pub fn of(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()? {
            "js" | "mjs" | "cjs" | "jsx" | "ts" | "mts" | "cts" | "tsx" => Some(Self::JavaScript),
            "py" => Some(Self::Python),
            _ => None,
        }
    }

    pub(super) fn names(self, path: &Path, root: Node, text: &str) -> Box<dyn Names> {
        match self {
            Self::JavaScript => Box::new(javascript::JavaScript::new(path, root, text)),
            Self::Python => Box::new(python::Python::new(root)),
        }
    }
}

pub fn words(text: &str) -> impl Iterator<Item = &str> + Clone {
    let is_in_word = |it: char| it.is_alphanumeric() || matches!(it, '_' | '$');
    text.split(move |it: char| it.is_ascii() && !is_in_word(it)).filter(|word| !word.is_empty())
}

/// Where a docstring or a directive ends. It is one only if nothing comes before it.
fn end_of_first_string(root: Node) -> usize {
    let is_string = |node: Node| {
        let inner = node.named_child(0).filter(|_| node.kind() == "expression_statement");
        inner.unwrap_or(node).kind().ends_with("string")
    };
    root.children(&mut root.walk()).find(|it| is_string(*it)).map_or(0, |it| it.end_byte())
}

/// Whether `rule` takes a node, and all those that it then asks for.
fn holds_throughout<'t>(top: Node<'t>, rule: impl Fn(Node<'t>) -> Option<Vec<Node<'t>>>) -> bool {
    let mut rest = vec![top];
    while let Some(node) = rest.pop() {
        let Some(inner) = rule(node) else { return false };
        rest.extend(inner);
    }
    true
}
