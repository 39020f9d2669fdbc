//! Real compilers' maps, and V8's real counts.

use std::fs;
use std::path::Path;
use std::process::Command;

use forkspec_coverage::{FileCoverage, Origins, Script, v8};

const CART: &str = r#"const SIGN: string = "😀é";
export function total(prices: number[]): string {
  return prices.map((price) => { return price * 2; }).join(SIGN);
}
export function idle(text: string): string {
  return text.repeat(3);
}
export const arrow = (text: string): string => { return text.trim(); };
export function dropped(text: string): number {
  return text.length + 1;
}
"#;
const MAIN: &str = r#"import { arrow, idle, total } from "./cart";
console.log(total([1]), [idle, arrow].map(String).length);
"#;
const BODIES: [&str; 5] = [
    "return prices.map(",
    "return price * 2",
    "return text.repeat(3)",
    "return text.trim()",
    "return text.length + 1",
];
const TRANSPILE: &str = r#"const ts = require(process.argv[1]), fs = require("fs");
fs.mkdirSync("out");
for (const name of ["cart", "main"]) {
  const compilerOptions = { module: "commonjs", target: "es2020", sourceMap: true };
  const made = ts.transpileModule(fs.readFileSync(`src/${name}.ts`, "utf8"), { compilerOptions, fileName: `${name}.ts` });
  fs.writeFileSync(`out/${name}.js`, made.outputText);
  fs.writeFileSync(`out/${name}.js.map`, made.sourceMapText.replace(`"${name}.ts"`, `"../src/${name}.ts"`));
}"#;

/// Builds `out/main.js` and runs it. The container has only `out`.
fn run(build: &[&str], tamper: fn(String) -> String) -> (FileCoverage, usize) {
    let folder = tempfile::tempdir().unwrap();
    let at = |path: &str| folder.path().join(path);
    fs::create_dir(at("src")).unwrap();
    fs::write(at("src/cart.ts"), CART).unwrap();
    fs::write(at("src/main.ts"), MAIN).unwrap();
    let origins = Origins::new(folder.path());
    let succeed = |command: &mut Command| {
        let output = command.current_dir(folder.path()).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    };
    succeed(Command::new(build[0]).args(&build[1..]));
    fs::write(at("out/main.js"), tamper(fs::read_to_string(at("out/main.js")).unwrap())).unwrap();
    succeed(Command::new("node").arg("out/main.js").env("NODE_V8_COVERAGE", at("v8")));

    let report = fs::read(fs::read_dir(at("v8")).unwrap().next().unwrap().unwrap().path()).unwrap();
    let read = |path: &Path| fs::read(path).ok().filter(|_| path.starts_with(at("out")));
    let (mut files, mut outputs) = (Vec::new(), 0);
    for script in v8::read(&report).unwrap().into_iter().filter(|one| one.url.contains("/out/")) {
        let path = forkspec_coverage::path_of_url(&script.url);
        let mapped = Script::new(&path, &read(&path).unwrap(), &origins, &read);
        files.extend(mapped.cover(&script.functions, false));
        outputs += mapped.outputs().len();
    }
    (files.into_iter().find(|file| file.path == Path::new("src/cart.ts")).unwrap(), outputs)
}

fn used(file: &FileCoverage) -> [bool; 5] {
    BODIES.map(|body| {
        let start = CART.find(body).unwrap() as u32;
        file.uses(&[(start - 2, start + body.len() as u32)])
    })
}

fn tool(path: &str) -> String {
    format!("{}/../../node_modules/{path}", env!("CARGO_MANIFEST_DIR"))
}

fn bundle(map: &str, tamper: fn(String) -> String) -> (FileCoverage, usize) {
    run(&[&tool(".bin/bun"), "build", "src/main.ts", "--outdir=out", "--minify", map], tamper)
}

#[test]
fn typescript_maps_back_without_its_sources() {
    let (file, outputs) = run(&["node", "-e", TRANSPILE, &tool("typescript")], |text| text);
    assert_eq!((used(&file), outputs), ([true, true, false, false, false], 4));
    assert!(file.lines.contains(&(3, 1)) && file.lines.contains(&(6, 0)), "{:?}", file.lines);
    let functions: Vec<_> = file.functions.iter().map(|f| (&*f.name, f.line, f.hits)).collect();
    assert!(functions.contains(&("total", 2, 1)) && functions.contains(&("idle", 5, 0)));
}

#[test]
fn a_function_that_a_bundler_dropped_counts_as_used() {
    for (map, files) in [("--sourcemap=linked", 2), ("--sourcemap=inline", 1)] {
        let (file, outputs) = bundle(map, |text| text);
        assert_eq!((used(&file), outputs), ([true, true, false, false, true], files));
    }
}

#[test]
fn a_map_that_no_longer_fits_means_the_whole_file() {
    assert!(bundle("--sourcemap=linked", |text| format!("// banner\n{text}")).0.whole);
    assert!(bundle("--sourcemap=linked", |text| format!("void 0;{text}")).0.whole);
}
