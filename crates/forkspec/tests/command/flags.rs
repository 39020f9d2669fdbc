//! The flags of `forkspec test`.

use std::fs;
use std::time::Duration;

use regex::Regex;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::background::{Background, HOLD};
use crate::stack::{bare, stack};

#[test]
fn filter_matches_names_and_groups_and_adds_ancestors() {
    let project = bare(
        "const root = env.test('signs up', () => {});
        const add = env.test('adds a Feed', { dependsOn: root }, () => {});
        env.test('reads', { dependsOn: add }, () => assert.fail());
        env.group('feeds', () => env.test('exports', () => {}));
        env.test('logs out', () => assert.fail());",
    );
    let run = project.test(&["--filter", "fe+D"]).exits(0);
    let expected = [
        ("signs up", "passed"),
        ("adds a Feed", "passed"),
        ("reads", "skipped"),
        ("exports", "passed"),
        ("logs out", "skipped"),
    ];
    assert_eq!(run.statuses(), expected);
}

#[test]
fn tags_select_in_lists_shards_and_affected_runs() {
    let project = bare(
        "const root = env.test('signs up', () => {});
        env.test('pays', { dependsOn: root, tags: ['smoke'] }, () => {});
        env.test('exports', { tags: ['slow'] }, () => {});
        env.test('logs out', { dependsOn: root }, () => assert.fail());",
    );
    let listed = project.run(&["list", "--tag", "smoke"]).exits(0).stdout;
    assert!(listed.contains("pays") && !listed.contains("exports"), "{listed}");
    let refusal = project.run(&["test", "--tag", "smok"]).exits(2).output();
    assert!(refusal.contains(r#"no test has the tag "smok""#), "{refusal}");

    let reports = tempfile::tempdir().unwrap();
    let shard = |number: &str, tags: &[&str]| {
        let file = reports.path().join(format!("{}-{}.json", &number[..1], tags.len()));
        let file = file.to_str().unwrap().to_owned();
        let flags = ["test", "--no-check", "--shard", number, "--json", &file];
        project.run(&[&flags, tags].concat()).exits(0);
        file
    };
    let both = ["--tag", "smoke", "--tag", "slow"];
    let first = shard("1/2", &both);
    project.run(&["merge", &first, &shard("2/2", &both)]).exits(0);
    let mixed = project.run(&["merge", &first, &shard("2/2", &both[..2])]).exits(2).output();
    assert!(mixed.contains("they chose or split the tests differently"), "{mixed}");

    // A test that a tag left out has not passed, so it is still affected.
    let run = project.test(&["--affected"]).exits(1);
    assert_eq!(
        [&run.test("pays")["status"], &run.test("logs out")["status"]],
        ["unaffected", "failed"]
    );
    assert_eq!(project.test(&["--affected", "--tag", "slow"]).exits(0).record["full"], false);
}

#[test]
fn json_and_junit_describe_the_run() {
    let project = stack(
        r#"
        export const env = defineEnvironment({ name: "shop", services: { app: { ports: [80],
          ...node(`require("http").createServer((_, response) => response.end('{"items":["tea"]}')).listen(80)`) } } });
        const parent = env.test("lists", async (ctx) => {
          const body = await (await ctx.fetch("http://app/")).json();
          expect(body.items[0]).toBe("tea");
        });
        env.test("heir", { dependsOn: parent }, () => {});
        const broken = env.group("cart", () => env.test("<breaks>", { dependsOn: parent }, () => {
          throw new Error("a & b");
        }));
        env.test("blocked", { dependsOn: broken }, () => {});
        "#,
    );
    let run =
        project.test(&["--engine", "criu", "--jobs", "1", "--junit", "out/junit.xml"]).exits(1);
    let pick = |value: &Value, fields: &[&str]| {
        Value::from_iter(fields.iter().map(|&field| value.get(field).unwrap().clone()))
    };
    assert_eq!(pick(&run.record, &["version", "engine", "exitCode"]), json!([1, "criu", 1]));
    let (lists, broken) = (run.test("lists"), run.test("<breaks>"));
    assert_eq!(
        pick(lists, &["parent", "status", "forkMs", "error"]),
        json!([null, "passed", null, null])
    );
    assert_eq!(pick(&lists["events"][0], &["seq", "kind", "status"]), json!([1, "http", 200]));
    assert_eq!(
        pick(&lists["events"][1], &["seq", "kind", "passed", "sourceSeq", "path"]),
        json!([2, "assertion", true, 1, ["body", "items", "0"]])
    );
    assert_eq!(broken["parent"], lists["id"]);
    assert!(broken["forkMs"].is_u64() && broken["durationMs"].is_u64());
    assert!(run.message("<breaks>").contains("a & b"));

    let read = |path| fs::read_to_string(project.path().join(path)).unwrap();
    assert_eq!(
        serde_json::from_str::<Value>(&read(".forkspec/runs/1/run.json")).unwrap(),
        run.record
    );
    let times = Regex::new(r#" time="[\d.]+""#).unwrap();
    insta::assert_snapshot!(times.replace_all(&read("out/junit.xml"), r#" time="[time]""#));
}

#[test]
fn fail_fast_starts_no_test_after_a_failure() {
    let project = bare(
        "env.test('first', () => {});
        const broken = env.test('broken', () => assert.fail());
        env.test('child', { dependsOn: broken }, () => {});
        env.test('last', () => {});",
    );
    let run = project.test(&["--fail-fast", "--jobs", "1"]).exits(1);
    assert_eq!(
        run.statuses(),
        [("first", "passed"), ("broken", "failed"), ("child", "blocked"), ("last", "skipped")]
    );
    assert_eq!(run.test("last")["reason"], "--fail-fast stopped the run");
}

#[test]
fn jobs_is_how_many_tests_run_at_once() {
    let project = stack(&format!(
        "export const env = defineEnvironment({{ name: 'jobs', services: {{ app: idle }} }});
        for (const name of 'abcd') env.test(name, (ctx) => ctx.exec('app', {HOLD}));"
    ));
    let mut running = Background::start(project.command(&["test", "--jobs", "3"]));
    let three = running.held(3);
    // Room for a fourth to begin, which it must not.
    std::thread::sleep(Duration::from_millis(500));
    assert_eq!(running.held(3).len(), 3);
    three[0].end(Signal::TERM);
    for process in running.held(3) {
        process.end(Signal::TERM);
    }
    assert!(running.finish().exits(0).stdout.contains("4 passed"));
}

#[test]
fn the_suite_sees_only_the_variables_that_are_named() {
    let project = stack(
        r#"
        import { readFileSync } from "node:fs";
        const atLoad = JSON.stringify(process.env);
        export const env = defineEnvironment({ name: atLoad.includes("leak") ? "leaked" : "clean", services: { app: idle } });
        env.test("variables", async (ctx) => {
          expectRaw("named", [process.env.PASSED, process.env.GIVEN]).toEqual(["from the host", "a=b"]);
          expectRaw("preload", globalThis.preloaded).toBeUndefined();
          expectRaw("the harness", atLoad + readFileSync("/proc/1/environ")).not.toContain("leak");
          expect(await sh(ctx, "app", "env; cat /proc/[0-9]*/environ; true")).not.toMatch(/leak|PASSED|GIVEN/);
        });
        "#,
    )
    .file(".env", "DOTENV=leak")
    .file(".env.local", "LOCAL=leak")
    .file("forkspec/.env", "INNER=leak")
    .file("bunfig.toml", r#"preload = ["./preload.ts"]"#)
    .file("preload.ts", "globalThis.preloaded = true;");
    let mut command = project.command(&["test", "--env", "PASSED", "--env", "GIVEN=a=b"]);
    command.env("PASSED", "from the host").env("SECRET", "leak");
    assert_eq!(project.record(command).passes(1).record["environment"], "clean");
}
