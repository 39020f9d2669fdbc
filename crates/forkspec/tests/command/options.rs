//! A test's options.

use std::fs;

use rustix::process::Signal;

use crate::background::{Background, HOLD};
use crate::project::{Project, Run};
use crate::stack::{bare, stack};

#[test]
fn only_runs_a_test_with_its_ancestors_but_not_in_ci() {
    let project = bare(
        "
        const parent = env.test('parent', () => {});
        env.test('chosen', { dependsOn: parent, only: true }, () => {});
        env.test('other', () => assert.fail());",
    );
    let run = project.test(&[]).exits(0);
    assert_eq!(run.statuses(), [("parent", "passed"), ("chosen", "passed"), ("other", "skipped")]);

    let mut command = project.command(&["test"]);
    command.env("CI", "true");
    insta::assert_snapshot!(project.record(command).refusal());
}

#[test]
fn fails_turns_round_only_the_body_s_own_verdict() {
    let project = bare(
        "env.test('known bug', { fails: true }, () => assert.equal(1, 2));
        env.test('misused', { fails: true }, (ctx) => ctx.logs('nobody'));
        env.test('fixed', { fails: true }, () => {});
        env.test('hangs', { fails: true, timeout: 100 }, () => new Promise(() => {}));",
    );
    let run = project.test(&[]).exits(1);
    let expected =
        [("known bug", "passed"), ("misused", "failed"), ("fixed", "failed"), ("hangs", "failed")];
    assert_eq!(run.statuses(), expected);
    assert_eq!(run.message("fixed"), "the test is marked `fails`, but it passed");
}

/// No state outlives an attempt, so each asks the host for its verdict: see [`judge`].
fn judged_suite(tests: &str) -> Project {
    stack(&format!(
        r#"export const env = defineEnvironment({{ name: "retries", services: {{ app: idle }} }});
        async function judged(ctx) {{
          await sh(ctx, "app", "mkdir /attempt");
          expect((await ctx.exec("app", {HOLD})).exitCode).toBe(143);
        }}
        {tests}"#
    ))
}

/// Runs a suite from [`judged_suite`], and passes or fails each attempt in turn.
fn judge(project: &Project, engine: &str, verdicts: &[bool]) -> Run {
    judge_with(project, &["--engine", engine], verdicts)
}

fn judge_with(project: &Project, flags: &[&str], verdicts: &[bool]) -> Run {
    let args = [&["test", "--jobs", "1", "--json", "run.json"], flags].concat();
    let mut running = Background::start(project.command(&args));
    for &passes in verdicts {
        running.held(1)[0].end(if passes { Signal::TERM } else { Signal::KILL });
    }
    let mut run = running.finish();
    run.record =
        serde_json::from_slice(&fs::read(project.path().join("run.json")).unwrap()).unwrap();
    run
}

#[test]
fn a_retry_starts_afresh_and_a_late_pass_is_flaky() {
    let project = judged_suite(
        "const parent = env.test('shaky', { retries: 2 }, judged);
        for (const name of ['first', 'second']) env.test(name, { dependsOn: parent }, (ctx) => sh(ctx, 'app', 'rmdir /attempt'));",
    );
    let expected = [("shaky", "flaky"), ("first", "passed"), ("second", "passed")];
    let live = judge(&project, "criu", &[false, false, true]).exits(0);
    assert_eq!(live.statuses(), expected);
    assert_eq!(live.test("shaky")["earlierErrors"].as_array().unwrap().len(), 2);
    assert_eq!(live.count("boot"), 3);

    // Its retries also hold when it is replayed for the second child.
    assert_eq!(
        judge(&project, "replay", &[false, true, false, true]).exits(0).statuses(),
        expected
    );

    let spent = judge(&project, "criu", &[false; 3]).exits(1);
    assert_eq!(
        spent.statuses(),
        [("shaky", "failed"), ("first", "blocked"), ("second", "blocked")]
    );
}

#[test]
fn a_flaky_pass_hides_no_test_that_loads_a_broken_file() {
    let source = format!(
        r#"import {{ node }} from "forkspec/coverage";
        const image = {{ type: "registry", reference: "forkspec/node" }};
        const app = {{ image, command: "sleep infinity", coverage: node(), volumes: [{{ source: "app", target: "/app" }}] }};
        export const env = defineEnvironment({{ name: "lazy", services: {{ app }} }});
        env.test("calls", {{ retries: 1 }}, async (ctx) => {{
          await ctx.exec("app", ["node", "-e", "require('/app/plugin.js').greet()"]);
          expect((await ctx.exec("app", {HOLD})).exitCode).toBe(143);
        }});
        env.test("loads", async (ctx) => expect((await ctx.exec("app", ["node", "/app/plugin.js"])).exitCode).toBe(0));"#
    );
    let project =
        Project::suite(&source).file("app/plugin.js", "exports.greet = () => { return 1; };\n");
    judge_with(&project, &["--no-check"], &[true]).passes(2);

    // The parser takes this regular expression, and Node.js doesn't.
    project.write("app/plugin.js", "exports.greet = () => { return /(/; };\n");
    let run = judge_with(&project, &["--no-check", "--affected", "--fail-fast"], &[false, true]);
    assert_eq!(run.exits(1).statuses(), [("calls", "flaky"), ("loads", "failed")]);
}

#[test]
fn an_ancestor_that_fails_when_replayed_is_named() {
    let project = judged_suite(
        "const parent = env.test('shaky', judged);
        for (const name of ['first', 'second']) env.test(name, { dependsOn: parent, fails: name === 'second' }, () => {});",
    );
    let run = judge(&project, "replay", &[true, false]).exits(1);
    assert_eq!(run.statuses(), [("shaky", "passed"), ("first", "passed"), ("second", "failed")]);
    assert!(
        run.message("second").starts_with(r#"its ancestor "shaky" failed when it was replayed"#)
    );
}

#[test]
fn a_huge_body_and_a_long_loop_are_cut_in_the_record_but_not_for_the_test() {
    let project = bare(
        "env.test('huge', async (ctx) => {
          const server = Bun.serve({ hostname: '127.0.0.1', port: 0, fetch: () => new Response('x'.repeat(1e8)) });
          const text = await (await ctx.fetch(server.url)).text();
          expect(text.transform('length', (whole) => whole.length)).toBe(1e8);
          await server.stop(true);
        });
        env.test('long', async (ctx) => {
          let sum = 0;
          for (let n = 0; n < 1e5; n++) sum += await ctx.step('add', () => 1);
          expectRaw('the sum', sum).toBe(0);
        });",
    );
    let run = project.test(&[]).exits(1);
    assert_eq!(run.statuses(), [("huge", "passed"), ("long", "failed")]);
    assert_eq!(run.test("huge")["events"][0]["responseBody"]["truncated"], true);
    let events = run.test("long")["events"].as_array().unwrap();
    assert_eq!((events.len(), &events[2000]["actual"]), (2001, &"100000".into()));
    assert!(run.record.to_string().len() < 1 << 20);
}
