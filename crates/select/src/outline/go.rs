//! Go. The build proves that a file still compiles, so no body has an effect on loading.

use forkspec_coverage::Span;
use tree_sitter::Node;

use super::syntax::{Effect, Syntax, Way, span};

#[derive(Default)]
pub struct Go {
    /// In such a file, comments hold C.
    may_use_cgo: bool,
}

impl Syntax for Go {
    fn is_function(&self, node: Node) -> bool {
        matches!(node.kind(), "function_declaration" | "method_declaration" | "func_literal")
    }

    fn extent(&self, _function: Node, body: Node) -> Span {
        span(body)
    }

    fn keeps_spaces(&self, _node: Node) -> bool {
        false
    }

    fn is_opaque(&self, node: Node) -> bool {
        matches!(node.kind(), "interpreted_string_literal" | "raw_string_literal")
    }

    /// A directive has no space after its slashes, as in `//go:embed`. Generators read `@` and `+`.
    fn is_ignored(&self, node: Node, source: &str) -> bool {
        let is_prose = source == "//" || source.starts_with("// ") || source.starts_with("/* ");
        let is_marked = source.contains('@') || source.starts_with("// +");
        node.kind() == "comment" && is_prose && !is_marked && !self.may_use_cgo
    }

    fn effect(&mut self, way: &Way, text: &str) -> Option<Effect> {
        if way.above.is_empty() {
            let imports = way.node.children(&mut way.node.walk()).collect::<Vec<_>>();
            let mut imports = imports.into_iter().filter(|it| it.kind() == "import_declaration");
            self.may_use_cgo = imports.any(|import| text[import.byte_range()].contains("\"C\""));
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::super::tests::check;

    #[test]
    fn edits_are_told_apart() {
        let text = r#"package shop

import "fmt"

//go:embed page.html
var page string

// Rate is in percent.
const Rate = 2

var rules = map[string]func() int{"a": func() int { return 10 }}

func (c *Cart[T]) Total(start int) int {
	each(func(item Item) { start += item.Price })
	fmt.Println(`a  b`, "c  d")
	return start
}
"#;
        let cases = [
            ("return start", "return start + 1", "Total()"),
            ("item.Price", "item.Cost", "the function at line 14"),
            ("return 10", "return 11", "the function at line 11"),
            ("a  b", "a b", "Total()"),
            ("c  d", "c d", "Total()"),
            ("return start", "return\n\tstart", "Total()"),
            ("in percent", "a share", ""),
            ("\treturn start", "\n\t// At last.\n\treturn  start", ""),
            ("page.html", "other.html", "outside"),
            ("Rate = 2", "Rate = 3", "outside"),
            ("c *Cart", "c Cart", "outside"),
            ("\"fmt\"", "\"log\"", "outside"),
            ("return start", "return start)", "unparsed"),
        ];
        check("a.go", text, &cases);
        check("a.go", "package a\n// int n = 1;\nimport \"C\"\n", &[("= 1", "= 2", "outside")]);
    }
}
