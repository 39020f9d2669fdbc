//! Whether a real bundler's output has changed beyond the code of the edited functions.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use forkspec_coverage::{Origins, Script};
use forkspec_select::{Compiled, Outline, Strays};

const SOURCES: [(&str, &str); 2] = [
    (
        "cart.ts",
        r#"// Prices.
        export function total(prices: number[]): string {
          const doubled = prices.map((price) => price * 2);
          return `${doubled.join("é")} in all`;
        }
        export function label(name: string): string {
          if (DEBUG) console.log("labelling");
          return `${name} of ${LIMIT}`;
        }"#,
    ),
    (
        "main.ts",
        "import { label, total } from './cart';\nObject.assign(globalThis, { label, total });\n",
    ),
];

fn compile(flags: &[&str], (from, to): (&str, &str)) -> Compiled {
    let folder = tempfile::tempdir().unwrap();
    let at = |path: &Path| folder.path().join(path);
    for (name, text) in SOURCES {
        fs::write(at(name.as_ref()), text.replace(from, to)).unwrap();
    }
    let origins = Origins::new(folder.path());
    let esbuild = concat!(env!("CARGO_MANIFEST_DIR"), "/../../ui/node_modules/.bin/esbuild");
    let defines = ["--define:LIMIT=\"en\"", "--define:DEBUG=false"];
    let built = Command::new(esbuild)
        .args(["main.ts", "--bundle", "--sourcemap", "--outfile=out.js", "--log-level=error"])
        .args(flags)
        .args(defines.map(|define| define.replace(from, to)))
        .current_dir(folder.path())
        .status();
    assert!(built.expect("esbuild, which `npm ci` in ui/ installs").success());
    let (out, read) = (at("out.js".as_ref()), |path: &Path| fs::read(path).ok());
    let script = Script::new(&out, &read(&out).unwrap(), &origins, &read);
    let outline = |path: &Path| Outline::parse(path, &read(&at(path))?).map(Arc::new);
    Compiled::new(&script, &outline, &<[u8]>::to_vec)
}

#[test]
fn a_value_that_a_build_puts_in_shows_and_an_edit_to_a_body_does_not() {
    let edits = [
        (("price * 2", "{ if (price > 3) { return [price, 'zzzzzzzz']; } return 1; }"), false),
        (
            (
                "const doubled",
                "// Twice.\nconst quux = { a: Date.now() };\nconsole.log(quux, quux);\nconst doubled",
            ),
            false,
        ),
        (("prices.map((price) => price * 2)", "prices"), false),
        (("doubled.join", "doubled.filter((amount, index = 1) => amount > index).join"), false),
        (("in all", "together"), false),
        (("// Prices.", "/* Sums\n * and names. */"), false),
        (("\"en\"", "\"de\""), true),
        (("=false", "=true"), true),
    ];
    for flags in [&[][..], &["--minify"]] {
        let old = compile(flags, ("nothing", ""));
        for (edit, strays) in edits {
            // Those that stray do so in `label` alone.
            let parts = match old.strays_in(&compile(flags, edit)) {
                Some(Strays::Bodies(files)) => files.into_values().flatten().count(),
                Some(Strays::Anywhere) => usize::MAX,
                None => 0,
            };
            assert_eq!(parts, usize::from(strays), "{flags:?} {edit:?}");
        }
    }
}
