use proptest::prelude::*;

use super::*;

/// What replacing `from` with `to` changes: `outside`, `unparsed`, or the functions' labels,
/// the public names and `imports`.
fn judge(name: &str, text: &str, from: &str, to: &str) -> String {
    assert!(text.contains(from), "{from}");
    let parse = |text: &str| Outline::parse(name.as_ref(), text.as_bytes());
    let Some(new) = parse(&text.replacen(from, to, 1)) else { return "unparsed".into() };
    let found = new.since(&parse(text).unwrap().shape, &BTreeSet::new());
    if found.on_load.is_some() {
        return "outside".into();
    }
    let functions = found.functions.iter().filter(|it| !it.old.is_empty());
    let labels = functions.map(|it| it.what.strip_suffix(" changed").unwrap_or(&it.what));
    let public =
        found.names.iter().filter(|it| it.is_public).map(|it| format!("public {}", it.name));
    let imports = found.in_imports.then(|| "imports".into());
    labels.map(String::from).chain(public).chain(imports).collect::<Vec<_>>().join(", ")
}

#[track_caller]
pub(super) fn check(name: &str, text: &str, cases: &[(&str, &str, &str)]) {
    let wrong = cases.iter().map(|case| (case, judge(name, text, case.0, case.1)));
    let wrong: Vec<_> = wrong.filter(|(case, found)| case.2 != found).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn typescript() {
    let text = r#"import { tax, load } from "./tax";
import { unused } from "./effects"; import { rounded } from "./round";
const RATE = 2;
export function total(items: Item[], start = 0): number {
  const sum = items.map((item) => item.price * RATE);
  return tax(sum) + 1;
}
function greet(name) { return `é ${name} !`; }
class Cart { size = 0; add() { return 10; } static empty() { return 11; } }
class Order { add() { return 12 + rounded(7); } }
const curried = (a) => (b) => a + b;
app.get("/x", async (request) => { return await load(13); });
"#;
    let greet = "function greet(name) { return `é ${name} !`; }\n";
    let moved = format!("{greet}{}", text.replace(greet, ""));
    check(
        "a.ts",
        text,
        &[
            ("+ 1;", "+ 2;", "total()"),
            ("item.price", "item.cost", "the function at line 5"),
            ("(item) =>", "(item, index) =>", "total()"),
            ("} !`", "}  !`", "greet()"),
            ("return 12", "return 0", "add()"),
            ("a + b", "a - b", "the function at line 11"),
            ("load(13)", "load(14)", "the function at line 12"),
            ("return 10", "return\n10", "add()"),
            ("const RATE", "\n\n// the rate\nconst  RATE", ""),
            ("  return tax", "  /* with tax */\n\n  return tax", ""),
            (text, &moved, ""),
            ("RATE = 2", "RATE = 3", "RATE changed, and the function at line 5 uses it"),
            ("start = 0", "start = 1", "total, public total"),
            ("size = 0", "size = 1", "outside"),
            ("\"/x\"", "\"/y\"", "outside"),
            ("class Order {", "class Order { more() {}", "outside"),
            ("class Order", "@sealed class Order", "outside"),
            ("function greet", "async function greet", "greet"),
            ("const RATE", "/** @jsx h */ const RATE", "outside"),
            // The compiler now keeps an import that it dropped, or drops one.
            ("return 11", "return unused()", "empty(), imports"),
            ("load(13)", "13", "the function at line 12"),
            ("rounded(7)", "7", "add(), imports"),
            ("return 11", "return import('./more')", "empty(), imports"),
            ("return 11", "return require('./more')", "outside"),
            // The parser takes these, and a runtime doesn't.
            ("return 11", "return await x", "outside"),
            ("return 11", "yield 1", "outside"),
            ("return 11", "break", "outside"),
            ("return 11", "let a; const { a } = b", "outside"),
            ("const sum", "const items", "outside"),
            ("return 11", "for (;;) { let a; { let a; break } }", "empty()"),
            ("return 11", "return (", "unparsed"),
        ],
    );
}

#[test]
fn the_order_of_functions_counts_where_code_can_list_them() {
    let (one, two) = ("function one() {}\n", "function two() {}\n");
    let swapped = |before: &str, head: &str| {
        let (old, new) =
            (format!("{before}{one}{before}{two}"), format!("{before}{two}{before}{one}"));
        judge("a.ts", &format!("{head}{old}"), &old, &new)
    };
    assert_eq!(swapped("", "import 'a';\n"), "");
    assert_eq!([swapped("export ", ""), swapped("", "")], ["outside"; 2]);
}

#[test]
fn a_definition_in_javascript_matters_to_the_code_that_spells_its_name() {
    let text = r#""use strict";
import { tax } from "./tax";
const LIMIT = 3 * 60;
const SIZES = { small: [1, -2], "large": `big` } as const;
const PORT = 80;
const NOW = Date.now();
function clamp(size, most = LIMIT) { return min(size, most); }
const pick = (name) => SIZES[name] + tax(1);
function idle() { return "LIMIT"; }
listen(PORT, idle);
"#;
    check(
        "a.ts",
        text,
        &[
            ("* 60", "* 61", "LIMIT changed, and clamp() uses it"),
            ("-2", "-3", "SIZES changed, and pick() uses it"),
            ("const LIMIT = 3 * 60;", "", "LIMIT was removed, and clamp() uses it"),
            ("const PORT", "/** @param a */ function added(a) {}\nconst MORE = 1;\nconst PORT", ""),
            ("const PORT", "export const added = () => 1;\nconst PORT", "public added"),
            ("const PORT", "function min() {}\nconst PORT", "min was added, and clamp() uses it"),
            ("{ tax }", "{ min, tax }", "min was added, and clamp() uses it"),
            ("(name) =>", "(name, more) =>", "pick"),
            ("= 80", "= 81", "outside"),
            ("idle()", "idle(error)", "outside"),
            ("const PORT", "function listen() {}\nconst PORT", "outside"),
            ("Date.now()", "Date.then()", "outside"),
            ("3 * 60", "3 * PORT", "outside"),
            ("3 * 60", "3n * 60", "outside"),
            ("`big`", "`${big}`", "outside"),
            ("const LIMIT", "let LIMIT", "outside"),
            ("{ tax }", "{ tax, unused }", ""),
            ("{ tax }", "{ tax, least as min }", "outside"),
            ("\"use", "const A = 1;\n\"use", "outside"),
        ],
    );
    let late = "export {};\nconst A = 1;\nrun(() => A);\n";
    check(
        "a.js",
        late,
        &[(
            late,
            "export {};\nrun(() => A);\nconst A = 1;\n",
            "A changed, and the function at line 2 uses it",
        )],
    );
    check("a.js", "export {};\nconst A = 1;\nrun((b) => eval(b));", &[("1", "2", "outside")]);
    check("a.js", "const A = 1; // exports\n", &[("1", "2", "outside")]);
}

#[test]
fn a_definition_in_python_matters_to_the_code_that_spells_its_name() {
    let text = r#""""Rates."""
from typing import Optional
DAYS = {"home": 2, "world": (12, -1.5)}
STEP: int = 5 * 100
WIDTH = 30
log = getLogger(__name__)
def days(zone: Optional[str]): return DAYS[zone]
def label(): return f"{STEP} g"
class Form:
    width = WIDTH
"#;
    let added = |head| format!("def added({head}): pass\nclass Form");
    check(
        "a.py",
        text,
        &[
            ("12", "13", "DAYS changed, and days() uses it, public DAYS"),
            ("100", "101", "STEP changed, and label() uses it, public STEP"),
            ("class Form", &added("a: int, b: Optional[str] = None"), "public added"),
            ("class Form", &added("a: Missing"), "outside"),
            ("class Form", &added("a=STEP"), "outside"),
            ("class Form", "def __getattr__(name): pass\nclass Form", "outside"),
            ("def label", "@cache\ndef label", "outside"),
            ("30", "31", "outside"),
            ("5 * 100", "5 / 0", "outside"),
            ("\"home\"", "[1]", "outside"),
        ],
    );
    for reflection in ["config.from_object(__name__)", "def f(): return globals()"] {
        check("a.py", &format!("A = 1\n{reflection}\n"), &[("1", "2", "outside")]);
    }
}

#[test]
fn jsx() {
    let text = "const Row = () => <p>{a} {b}</p>;\nfunction Cell() { return <b>x</b>; }\n";
    for name in ["a.jsx", "a.tsx", "a.js"] {
        check(name, text, &[("} {", "}{", "Row()"), (">x<", ">x <", "Cell()")]);
        // The compiler may turn each element into a call of it.
        let importing = format!("import {{ a }} from 'view';\n{text}");
        check(name, &importing, &[("{ a }", "{ a, element }", "outside")]);
    }
}

#[test]
fn python() {
    let text = r#"import os
RATE = 2
@app.route("/a")
def total(items, start=0):
    """Sums."""
    def price(item):
        return item * 3
    if items:
        log(f"{start = }")
    return sorted(items, key=lambda item: item + 4)
def one(a): return 5
def two(a):
    return 6
class Cart:
    size = 7
    async def add(self):
        return await save(8)
"#;
    let (one, two) = ("def one(a): return 5\n", "def two(a):\n    return 6\n");
    check(
        "a.py",
        text,
        &[
            ("* 3", "* 4", "price()"),
            ("+ 4", "+ 5", "total()"),
            ("start = }", "start=}", "total()"),
            ("    return sorted", "        return sorted", "total()"),
            ("save(8)", "save(9)", "add()"),
            ("return 5", "return 0", "one()"),
            ("    if items", "    # why\n\n    if items", ""),
            ("def two(a):\n", "def two(a):  # why\n    # first\n", ""),
            (&format!("{one}{two}"), &format!("{two}{one}"), "outside"),
            ("RATE = 2", "RATE = 3", "public RATE"),
            ("start=0", "start=1", "outside"),
            ("\"/a\"", "\"/b\"", "outside"),
            ("size = 7", "size = 8", "outside"),
            ("Sums.", "Adds.", "outside"),
            ("    return 6", "    'Six.'\n    return 6", "two, public two"),
            ("return 6", "yield 6", "two, public two"),
            ("return item * 3", "yield item * 3", "total()"),
            ("return 6", "return await a", "outside"),
            ("    return 6", "    global a\n    return 6", "outside"),
            ("return 6", "continue", "outside"),
            ("return 6", "print 6", "outside"),
            ("return 6", "f(a=1, a=2)", "outside"),
            ("return 6", "f(a=1, 2)", "outside"),
            ("    return 6", "    a = 1\n      return 6", "outside"),
            ("    return 6\n", "", "outside"),
            ("return 6", "while a: break", "two()"),
            ("return 6", "return (", "unparsed"),
        ],
    );
}

const RUBY: &str = r#"# frozen_string_literal: true
class Cart < Base
  RATE = 2
  before_save { audit 3 }
  def total(start = 0)
    items.map do |item|
      item.price * 4
    end
    log "a #{start} b"
  end
  def self.query
    run(<<~SQL).first
      select 5
    SQL
    done -6
  end
  def one = seven(7)
  def never
    if false
      eight
    end
  end
  scope :open, -> { where %w[a b] }
  def letter
    <<~TEXT
      Dear #{name}
    TEXT
  end
  def both
    run(<<~A, <<~B)
      first text
    A
      second text
    B
  end
  wrap(<<~OUTER) { inner
    not the block's
  OUTER
  }
end
__END__
data
"#;

#[test]
fn ruby() {
    check(
        "a.rb",
        RUBY,
        &[
            ("* 4", "* 5", "the function at line 6"),
            ("|item|", "|item, index|", "total()"),
            ("} b", "}  b", "total()"),
            ("select 5", "select 6", "query()"),
            ("~TEXT\n      Dear", "~TEXT # why\n      Hello", "letter()"),
            ("Dear", "Hello", "letter()"),
            ("second text", "other text", "both()"),
            ("not the block's", "still not", "outside"),
            ("done -6", "done - 6", "query()"),
            ("seven(7)", "seven(8)", "one()"),
            ("audit 3", "audit 4", "the function at line 4"),
            ("[a b]", "[ab]", "the function at line 23"),
            ("    log", "    # why @start\n\n      log", ""),
            ("  def total(start = 0)", "  # Sums.\n  def total(start = 0) # all", ""),
            ("literal: true", "literal: false", "outside"),
            ("RATE = 2", "RATE = 3", "outside"),
            ("start = 0", "start = 1", "outside"),
            ("  def one", "  private\n  def one", "outside"),
            ("data", "date", "outside"),
            ("audit 3", "audit _1", "outside"),
            // No line of it is counted when it runs.
            ("eight", "nine", "outside"),
            // The parser takes these, and Ruby doesn't.
            ("done -6", "DONE = 6", "outside"),
            ("done -6", "class A; end", "outside"),
            ("done -6", "break", "outside"),
            ("done -6", "retry", "outside"),
            ("audit 3", "yield", "outside"),
            ("item.price * 4", "next", "the function at line 6"),
            ("done -6", "done(", "unparsed"),
        ],
    );
}

const PHP: &str = r#"<?php
namespace Shop;
const RATE = 2;
final class Cart {
    /** Sums. */
    public function total($start = 0): int {
        $each = function ($item) use ($start) {
            return $item * 3;
        };
        return sum(fn($item) => $item + 4, "a $start b");
    }
    function show(): void { ?> <b>five</b> <?php log(6); }
}
function query() {
    return <<<SQL
      select 7
      SQL;
}
?>
"#;

#[test]
fn php() {
    check(
        "a.php",
        PHP,
        &[
            ("* 3", "* 4", "$each()"),
            ("+ 4", "+ 5", "total()"),
            ("$start b", "$start  b", "total()"),
            ("five", "six", "show()"),
            ("select 7", "select  7", "query()"),
            ("        return sum", "        // why\n\n   return  sum", ""),
            ("Sums.", "Adds.", "outside"),
            ("RATE = 2", "RATE = 3", "outside"),
            ("$start = 0", "$start = 1", "outside"),
            ("<?php\n", "\n<?php\n", "outside"),
            ("}\n?>\n", "}\n?>\n\n", "outside"),
            ("return <<<", "yield <<<", "outside"),
            // The parser takes these, and PHP doesn't.
            ("log(6)", "return 6", "outside"),
            ("log(6)", "break", "outside"),
            ("log(6)", "while (a()) break 2", "outside"),
            ("log(6)", "$this = 6", "outside"),
            ("log(6)", "while (a()) break", "show()"),
            ("log(6)", "log(", "unparsed"),
        ],
    );
}

#[test]
fn a_function_owns_its_body_but_not_the_functions_in_it() {
    let own = |name: &str, text: &'static str| -> Vec<Vec<&str>> {
        let outline = Outline::parse(name.as_ref(), text.as_bytes()).unwrap();
        let texts =
            |it: &Function| it.own.iter().map(|&(a, b)| &text[a as usize..b as usize]).collect();
        outline.functions.iter().map(texts).collect()
    };
    assert_eq!(own("a.js", "function é(a) { b((c) => d); }"), [vec!["{ b(", "); }"], vec!["d"]]);
    assert_eq!(own("a.js", "f = (a) => (b) => c"), [vec![], vec!["c"]]);
    assert_eq!(own("a.py", "def f():\n  def g(): h\n  i"), [vec!["def g(): ", "\n  i"], vec!["h"]]);
    assert_eq!(Outline::parse("a.lua".as_ref(), b"function f() end"), None);
}

#[test]
fn a_deep_tree_needs_no_stack() {
    let text = format!("function f() {{ return {}1 }}", "1 + ".repeat(20_000));
    assert_eq!(judge("a.js", &text, "1 }", "2 }"), "f()");
}

proptest! {
    #[test]
    fn no_edit_to_ruby_or_php_code_goes_unnoticed(
        (name, text) in prop::sample::select(&[("a.rb", RUBY), ("a.php", PHP)][..]),
        place in any::<prop::sample::Index>(),
        added in "[a-z0-9_.,:!?@$&*({\"'-]",
    ) {
        let at = place.index(text.len());
        let edited = format!("{}{added}{}", &text[..at], &text[at..]);
        prop_assert_ne!(judge(name, text, text, &edited), "", "{}", edited);
    }

    #[test]
    fn any_text_is_parsed_or_refused(
        words in prop::collection::vec(prop::sample::select(&[
            "function f", "def f", "(a)", "()", "=>", "{", "}", ":", "\n", "\n  ", " ", "a", "é", ";",
            "`${", "`", "break", "yield", "async ", "class A", "# b", "// b", "<a>", "</a>", "'c'",
            "\nend", " do ", "<<A\n", "\nA\n", "?>", "<?php ", "$a", "if ", "nil",
        ][..]), 0..14),
    ) {
        for name in ["a.js", "a.ts", "a.tsx", "a.py", "a.rb", "a.php"] {
            let text = format!("{}{}", if name == "a.php" { "<?php " } else { "" }, words.concat());
            if let Some(outline) = Outline::parse(name.as_ref(), text.as_bytes()) {
                prop_assert!(outline.since(&outline.shape, &BTreeSet::new()).is_empty());
                prop_assert_eq!(outline.shape.parts.len(), outline.functions.len() + 1);
            }
        }
    }
}
