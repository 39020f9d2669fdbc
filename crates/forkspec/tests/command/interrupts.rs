//! Runs that are stopped or killed, and runs that overlap.

use std::fs;
use std::process::Command;

use rustix::process::Signal;
use serde_json::Value;

use crate::background::{Background, HOLD, wait_for};
use crate::project::{Project, Run};
use crate::stack::{bare, stack};

fn held_in(service: &str, body: &str) -> Project {
    stack(&format!(
        "export const env = defineEnvironment({{ name: 'held', services: {{ app: {service} }} }});
        const parent = env.test('parent', () => {{}});
        env.test('heir', {{ dependsOn: parent }}, () => {{}});
        env.test('held', {{ dependsOn: parent }}, (ctx) => {body});"
    ))
}

/// In a restored fork, with a snapshot still kept.
pub fn held_in_a_test() -> Project {
    held_in("idle", &format!("ctx.exec('app', {HOLD})"))
}

fn start(project: &Project) -> Background {
    let args = ["test", "--engine", "criu", "--jobs", "1", "--json", ".forkspec/out.json"];
    let mut running =
        Background::start(project.command(&[&args[..], &["--no-cache=snapshots"]].concat()));
    running.held(1);
    running
}

/// Sends Ctrl-C to the process alone, and in a second run to its group, as a terminal does.
fn interrupt(project: &Project, after: &str) -> [Run; 2] {
    [Background::signal, Background::signal_group].map(|send| {
        let mut running = start(project);
        running.wait_for_output(after);
        let footprint = running.footprint();
        send(&running, Signal::INT);
        let mut run = running.finish().exits(130);
        footprint.assert_gone();
        assert_eq!(run.stderr, "");
        let record = fs::read(project.path().join(".forkspec/out.json")).unwrap();
        run.record = serde_json::from_slice(&record).unwrap();
        assert_eq!((&run.record["exitCode"], &run.record["error"]), (&130.into(), &Value::Null));
        run
    })
}

#[test]
fn ctrl_c_during_a_build() {
    // The label keeps this build from waiting for the same one in another run of these tests.
    let dockerfile = format!("FROM forkspec/debian\nRUN {HOLD}\nLABEL run={}", std::process::id());
    interrupt(
        &held_in(&format!("{{ image: {{ type: 'dockerfile', content: `{dockerfile}` }} }}"), "{}"),
        "",
    );
}

#[test]
fn ctrl_c_during_a_boot() {
    interrupt(&held_in(&format!("{{ image: debian, command: {HOLD}, ports: [80] }}"), "{}"), "");
}

#[test]
fn ctrl_c_during_a_test() {
    let [alone, group] = interrupt(&held_in_a_test(), "heir");
    assert_eq!(alone.statuses(), [("parent", "passed"), ("heir", "passed"), ("held", "skipped")]);
    assert_eq!(alone.screen(), group.screen());
    insta::assert_snapshot!(alone.screen());
}

#[test]
fn sigterm_is_like_ctrl_c() {
    let project = held_in_a_test();
    let running = start(&project);
    let footprint = running.footprint();
    running.signal(Signal::TERM);
    running.finish().exits(130);
    footprint.assert_gone();
}

#[test]
fn after_sigterm_the_index_has_no_pass_that_the_record_lacks() {
    let project = bare(
        "let last;
        for (let n = 0; n < 400; n++) last = env.test(`link ${n}`, last ? { dependsOn: last } : {}, () => Bun.sleep(2));",
    );
    let mut running = Background::start(project.command(&["test", "--json", ".forkspec/out.json"]));
    running.wait_for_output("link 0");
    running.signal(Signal::TERM);
    running.finish().exits(130);
    let read = |json: &[u8], field: &str, value: Value| -> Vec<Value> {
        let tests = serde_json::from_slice::<Value>(json).unwrap()["tests"].take();
        let tests = tests.as_array().unwrap().iter().filter(|test| test[field] == value);
        tests.map(|test| test["id"].clone()).collect()
    };
    let record = fs::read(project.path().join(".forkspec/out.json")).unwrap();
    let list = project.run(&["list", "--affected", "--json"]).exits(0).stdout;
    let (skipped, due) = (
        read(&record, "status", "skipped".into()),
        read(list.as_bytes(), "prerequisite", false.into()),
    );
    assert!(!skipped.is_empty() && skipped.iter().all(|id| due.contains(id)));
}

#[test]
fn after_kill_9_nothing_runs_and_the_next_run_clears_the_rest() {
    let project = held_in_a_test().file(".forkspec/out.json", "an earlier verdict");
    let running = start(&project);
    let footprint = running.footprint();
    running.signal(Signal::KILL);
    assert_eq!(running.finish().code, None);
    wait_for("the run's processes to end", || (!footprint.has_processes()).then_some(()));
    assert_eq!(fs::read_to_string(project.path().join(".forkspec/out.json")).unwrap(), "");

    bare("env.test('next', () => {});").test(&[]).passes(1);
    footprint.assert_gone();
}

#[test]
fn a_killed_worker_is_no_verdict_and_says_so() {
    let project = held_in_a_test();
    let running = start(&project);
    let footprint = running.footprint();
    // After the supervisor and the namespace's PID 1.
    footprint.processes[2].end(Signal::KILL);
    assert_eq!(running.finish().exits(2).stderr, "x forkspec was killed by signal 9\n");
    footprint.assert_gone();
}

#[test]
fn a_worker_can_end_while_the_suite_waits_to_open_a_file() {
    let reads = "for (;;) require('node:fs').readFileSync('data')";
    let body =
        format!("{{ ctx.exec('app', {HOLD}); return Bun.sleep(100).then(() => {{ {reads} }}); }}");
    let project = held_in("idle", &body).file("data", "text");
    for _ in 0..3 {
        let running = start(&project);
        let footprint = running.footprint();
        std::thread::sleep(std::time::Duration::from_millis(300));
        footprint.processes[2].end(Signal::KILL);
        running.finish().exits(2);
        footprint.assert_gone();
    }
}

#[test]
fn no_mount_reaches_a_host_that_shares_its_mounts() {
    let project = bare("env.test('one', () => {}); env.test('two', () => {});");
    // This mounts the cache's disk for all, so that the namespace below finds it.
    project.run(&["list"]).exits(0);
    let script = r#"mount --make-rshared / && "$0" test --no-check && cat /proc/self/mounts"#;
    let mut shared = Command::new("unshare");
    shared.args(["--mount", "sh", "-c", script, env!("CARGO_BIN_EXE_forkspec")]);
    let run = Run::from(shared.current_dir(project.path()).output().unwrap()).exits(0);
    assert!(run.stdout.contains("/disk btrfs") && !run.stdout.contains("/disk/"), "{}", run.stdout);
}

#[test]
fn two_runs_of_one_project_keep_apart() {
    let body = format!(
        "ctx.exec('app', {HOLD}).then(async () => expect(await ctx.readFile('version')).toBe(process.env.VERSION))"
    );
    let project = held_in("idle", &body);
    let runs = ["one", "two"].map(|version| {
        project.write("version", version);
        let mut running =
            Background::start(project.command(&["test", "--env", &format!("VERSION={version}")]));
        let held = running.held(1).remove(0);
        (held, running.footprint(), running)
    });
    assert_ne!(runs[0].1.folder, runs[1].1.folder);
    for (number, (held, footprint, running)) in (1..).zip(runs) {
        held.end(Signal::TERM);
        assert!(running.finish().exits(0).stdout.contains("3 passed"));
        footprint.assert_gone();
        assert!(project.path().join(format!(".forkspec/runs/{number}/run.json")).is_file());
    }
}
