//! `forkspec check`, and its warnings under `forkspec test`.

#[path = "../project/mod.rs"]
mod project;

use std::fs;

use project::{Project, Run};
use serde_json::{Value, json};

const INDEX: &str = r#"import { defineEnvironment } from "@specific.dev/spectest";
export const env = defineEnvironment({ name: "shop", services: {} });
export default env.project();
"#;

fn suite(test: &str) -> Project {
    Project::empty().file("forkspec/index.ts", INDEX).file("forkspec/tests/a.ts", test)
}

/// The place of each warning in a run's record.
fn warned(run: &Run) -> Vec<String> {
    let place = |warning: &Value| {
        let at = &warning["location"];
        format!("{}:{}", at["file"].as_str().unwrap_or("nowhere"), at["line"])
    };
    run.record["warnings"].as_array().unwrap().iter().map(place).collect()
}

#[test]
fn type_errors_and_misuses_are_reported_with_their_fixes() {
    let project = suite(
        r#"import assert from "node:assert";
import { expect } from "forkspec";
import { postgres } from "@specific.dev/spectest/components";
import pc from "picocolors";
import missing from "left-out";
import { env } from "../index";

env.test("pays", async (ctx) => {
  const res = await ctx.fetch(new URL("http://app/"), { signal: AbortSignal.timeout(5) });
  const order = await res.json<{ paid: boolean; note: string | null; total: number }>();
  if (!order.paid) console.log(Buffer.from("unpaid"), postgres, missing);
  if (order.note) pc.red(1, 2);
  if (res.status === 200) assert(res.ok);
  switch (order.total) { case 0: }
  const total: number = order.total;
  expect(total).toBe(1);
  const page = await ctx.browser();
  page.getByRole("button").click();
  expect(page.getByText("Paid")).toBeVisible();
});
"#,
    )
    .file("forkspec/package.json", r#"{ "dependencies": { "picocolors": "1.1.1" } }"#);
    insta::assert_snapshot!(project.run(&["check"]).exits(1).stdout);

    let report: Value =
        serde_json::from_str(&project.run(&["check", "--json"]).exits(1).stdout).unwrap();
    assert_eq!((&report["version"], &report["files"]), (&json!(1), &json!(2)));
    let text = "  page.getByRole(\"button\").click();";
    let expected = json!({
        "rule": "await",
        "message": "click is not awaited",
        "location": { "file": "forkspec/tests/a.ts", "line": 18, "column": 3, "text": text },
        "details": [],
        "help": "put await before it",
    });
    assert_eq!(report["findings"][4], expected);
}

#[test]
fn a_sound_suite_is_clean_and_a_missing_one_can_not_be_checked() {
    let run = suite("export {};").run(&["check"]).exits(0);
    assert_eq!(run.stdout, "Checked 2 files: nothing is wrong\n");

    let run = Project::empty().run(&["check", "--json"]).exits(2);
    assert!(run.stdout.is_empty() && run.stderr.contains("forkspec/"), "{}", run.output());
}

#[test]
fn test_warns_of_misuses_as_the_files_are_now() {
    let project = suite(
        r#"import { env } from "../index";
import { read } from "../../shared/read";
env.test("reads", async (ctx) => {
  const wrong: number = "a type error is no warning";
  if (!wrong) read(ctx);
});
"#,
    );
    let helper = |before: &str| {
        let imports = r#"import type { Context } from "forkspec";"#;
        let read = r#"ctx.readFile("forkspec/index.ts")"#;
        format!("{imports} export const read = (ctx: Context<{{}}>) => {before}{read};")
    };
    project.write("shared/read.ts", &helper(""));
    for _first_and_stored in 0..2 {
        let run = project.record(project.command(&["test"])).passes(1);
        assert_eq!(warned(&run), ["forkspec/tests/a.ts:5"]);
        assert!(run.stderr.contains("read is not awaited"), "{}", run.stderr);
    }
    assert_eq!(
        warned(&project.record(project.command(&["test", "--no-check"])).passes(1)),
        [""; 0]
    );

    project.write("shared/read.ts", &helper("void "));
    assert_eq!(warned(&project.record(project.command(&["test"])).passes(1)), [""; 0]);

    let added =
        r#"export const late = (ctx: import("forkspec").Context<{}>) => { ctx.logs("a"); };"#;
    project.write("forkspec/tests/b.ts", added);
    assert_eq!(
        warned(&project.record(project.command(&["test"])).passes(1)),
        ["forkspec/tests/b.ts:1"]
    );
}

#[test]
fn a_check_that_fails_is_only_a_warning_under_test() {
    // Bun never reads a declaration file, and this one is too deep for TypeScript's parser.
    let deep = format!("type Deep = {}1{};", "[".repeat(200_000), "]".repeat(200_000));
    let project = suite(r#"import { env } from "../index"; env.test("passes", () => {});"#)
        .file("forkspec/deep.d.ts", &deep);
    let run = project.record(project.command(&["test"])).passes(1);
    assert!(run.stderr.contains("the suite was not checked"), "{}", run.stderr);
    let run = project.run(&["check"]).exits(2);
    assert!(run.stderr.contains("forkspec/deep.d.ts"), "{}", run.stderr);
}

#[test]
fn a_report_does_not_replace_a_file_of_another_kind() {
    let project = suite("export {};").file("earlier.json", "{}");
    let run = project.run(&["test", "--json", "earlier.json", "--junit", "forkspec/tests/a.ts"]);
    let expected = "x --junit: forkspec/tests/a.ts exists, and is not a report\n  \
        help: give --junit the file to write; to choose tests, use --filter\n";
    assert_eq!(run.exits(2).stderr, expected);
    let read = |path| fs::read_to_string(project.path().join(path)).unwrap();
    assert_eq!([read("earlier.json"), read("forkspec/tests/a.ts")], ["{}", "export {};"]);
}
