//! Java. A lambda without braces belongs to the code around it, and an initializer to its class.

use forkspec_coverage::Span;
use tree_sitter::Node;

use super::syntax::{Effect, Syntax, Way, parts, span};

pub struct Java;

impl Syntax for Java {
    fn is_function(&self, node: Node) -> bool {
        match node.kind() {
            "method_declaration"
            | "constructor_declaration"
            | "compact_constructor_declaration" => true,
            "lambda_expression" => {
                node.child_by_field_name("body").is_some_and(|body| body.kind() == "block")
            }
            _ => false,
        }
    }

    fn extent(&self, _function: Node, body: Node) -> Span {
        self.counted(body)
    }

    /// The line that opens a lambda runs when it is made. An empty body has only its last line.
    fn counted(&self, body: Node) -> Span {
        let (start, end) = span(body);
        (start + 1, end)
    }

    fn keeps_spaces(&self, _node: Node) -> bool {
        false
    }

    fn is_opaque(&self, node: Node) -> bool {
        node.kind() == "string_literal"
    }

    /// The compiler reads `\u000a` as the end of a line, and an annotation processor may read a
    /// doc comment.
    fn is_ignored(&self, node: Node, source: &str) -> bool {
        node.is_extra() && !source.starts_with("/**") && !source.contains("\\u")
    }

    /// What a lambda returns, and whether it ends in a `throw`, may decide which overload gets it.
    fn effect(&mut self, way: &Way, _text: &str) -> Option<Effect> {
        let (function, inside) = way.function?;
        let kind = way.node.kind();
        let decides = match kind {
            "return_statement" => !parts(way.node).is_empty(),
            "throw_statement" => inside.len() == 1,
            _ => false,
        };
        (decides && function.kind() == "lambda_expression")
            .then(|| Effect::OnDefinition(kind.into()))
    }
}

#[cfg(test)]
mod tests {
    use super::super::tests::check;

    #[test]
    fn edits_are_told_apart() {
        let text = r#"package shop;
import java.util.List;
class Cart {
  static final int RATE = 2;
  static { load(1); }
  Cart() { size = 3; }
  /** The sum. */
  @Get("/total") int total(List<Item> items) {
    pool.submit(() -> {
      log("a  b");
    });
    return sum(items, item -> item.price); // Before tax.
  }
  record Item(int price) { Item { check(4); } }
}
"#;
        let cases = [
            ("size = 3", "size = 4", "Cart()"),
            ("item.price", "item.cost", "total()"),
            ("a  b", "a b", "the function at line 9"),
            ("log(", "return log(", "total()"),
            ("check(4)", "check(5)", "Item()"),
            ("Before tax", "Net", ""),
            ("Before tax", "\\u000a", "total()"),
            ("The sum", "A sum", "outside"),
            ("RATE = 2", "RATE = 3", "outside"),
            ("load(1)", "load(2)", "outside"),
            ("/total", "/sum", "outside"),
            ("java.util", "java.awt", "outside"),
            ("size = 3;", "size = 3", "unparsed"),
        ];
        check("A.java", text, &cases);
    }
}
