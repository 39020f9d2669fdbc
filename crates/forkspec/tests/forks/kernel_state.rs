//! The tables of kernel state in docs/forks.md, row by row. The probes are in probes/.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use crate::project::{Project, Run};

const MANUAL: &str = include_str!("../../../../docs/forks.md");
const PYTHON: &str = r#"
    const content = "FROM forkspec/debian\nRUN apt-get update && apt-get install -y --no-install-recommends python3\n";
    const python = (program, ...volumes) => ({
      image: { type: "dockerfile", content },
      command: ["python3", "-B", `/probes/${program}.py`],
      volumes: [{ source: "probes", target: "/probes" }, ...volumes],
      readyCheck: { type: "log", pattern: "up" },
    });"#;

/// Each row of what is refused, and words of each reason that it stands for.
const REFUSALS: [(&str, &[&str]); 11] = [
    ("An unaccepted Unix connection", &["whose user a fork would take for root"]),
    ("An unread error on a socket", &["doesn't read the error on a socket"]),
    ("A silent timer on the wall clock", &["has a wall-clock timer that sends no signal"]),
    ("A child that shares its parent's memory", &["stays between vfork and exec"]),
    ("A one-shot watch that a dump sets off", &["has set off a one-shot watch"]),
    (
        "A lock that only a mapping holds",
        &[
            "locked /tmp/whole, mapped it and closed it",
            "locked /tmp/part, mapped it and closed it",
        ],
    ),
    ("An open POSIX message queue", &["has the POSIX message queue /jobs open"]),
    ("A watch on a deleted file", &["watches /tmp/log, which is deleted"]),
    ("Unread inotify events", &["doesn't read its inotify events"]),
    ("Unread Unix datagrams", &["read an empty message", "a datagram from a named Unix socket"]),
    (
        "Other unread packets",
        &["urgent data", "on a raw socket", "netlink messages", "multicast or broadcast datagram"],
    ),
];

fn project(suite: &str) -> Project {
    let project = Project::suite(&format!("{PYTHON}{suite}"));
    for file in
        fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/forks/probes")).unwrap()
    {
        let file = file.unwrap();
        let name = format!("probes/{}", file.file_name().display());
        project.write(&name, &fs::read_to_string(file.path()).unwrap());
    }
    project
}

/// The first cells of the table under a heading.
fn rows(heading: &str) -> BTreeSet<&'static str> {
    let (_, section) = MANUAL.split_once(&format!("# {heading}\n")).expect("the heading");
    let table = section.lines().skip_while(|line| !line.starts_with('|'));
    table.map_while(|line| line.split('|').nth(1)).skip(2).map(str::trim).collect()
}

/// Runs a suite on one job, and compares what /proc shows around each dump and restore.
pub fn compared(project: &Project) -> Run {
    let arguments =
        ["--no-check", "--no-cache=snapshots", "--engine=criu", "--jobs=1", "--verbose"];
    let mut command = project.command(&[&["test"], &arguments[..]].concat());
    command.env("FORKSPEC_CRIU_COMPARE", "1");
    project.record(command)
}

#[test]
fn every_row_of_the_manual_holds_in_a_live_fork_a_restored_one_and_a_restore_of_that() {
    let suite = r#"
        const volume = { name: "shared", target: "/volume" };
        export const env = defineEnvironment({
          name: "kernel state",
          services: {
            rival: python("rival", volume),
            probes: { ...python("main", volume), dependsOn: ["rival"], readyCheck: { type: "http", port: 80, path: "/" } },
          },
        });
        // A check uses its state up, so only leaves check. A first child goes on live.
        for (const name of ["live", "restored"]) {
          const parent = env.test(name, () => {});
          for (const then of ["live", "restored"]) {
            env.test(`${name}, then ${then}`, { dependsOn: parent, timeout: 300_000 }, async () => {
              expectRaw(await (await fetch("http://probes/check")).text(), true).toBe(true);
            });
          }
        }"#;
    let run = compared(&project(suite)).passes(6);
    assert_eq!(run.count("restore"), 3);
    let (kept, changed) = (rows("What is kept"), rows("What differs"));
    let mut wrong = Vec::new();
    for name in
        ["live, then live", "live, then restored", "restored, then live", "restored, then restored"]
    {
        let events = run.test(name)["events"].as_array().unwrap();
        let report = events.iter().find_map(|event| event["message"].as_str()).unwrap();
        let outcomes: Vec<(String, String)> = serde_json::from_str(report).unwrap();
        let is_restored = name.contains("restored");
        for (row, outcome) in &outcomes {
            if (outcome == "holds") == (is_restored && changed.contains(&**row)) {
                wrong.push(format!("{name}: {row}: {outcome}"));
            }
        }
        assert_eq!(BTreeSet::from_iter(outcomes.iter().map(|(row, _)| &**row)), &kept | &changed);
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn a_timer_that_fires_during_a_dump_is_kept_though_its_signal_was_pending() {
    let suite = r#"
        export const env = defineEnvironment({ name: "timers", services: { app: python("shared_signal") } });
        for (const name of ["live", "restored"]) {
          env.test(name, async () => expectRaw("lost signals", await (await fetch("http://app")).text()).toBe("0"));
        }"#;
    assert_eq!(compared(&project(suite)).passes(2).count("restore"), 1);
}

#[test]
fn what_a_snapshot_would_lose_is_named_and_replayed() {
    let warnings = ["refused", "one_shot"].map(|program| {
        let suite = format!(
            r#"
            export const env = defineEnvironment({{ name: "refused", services: {{ app: python("{program}") }} }});
            for (const name of ["a", "b"]) env.test(name, () => {{}});"#
        );
        let run = project(&suite).test(&[]).passes(2);
        assert_eq!(run.record["engine"], "replay");
        run.record["warnings"][0].to_string()
    });
    let warning = warnings.concat();
    assert!(warning.contains(r#"service \"app\" can't be snapshotted: process \"python3\": "#));
    for reason in REFUSALS.iter().flat_map(|(_, reasons)| *reasons) {
        assert!(warning.contains(reason), "{reason:?} is not in {warning}");
    }
    assert_eq!(rows("What is refused"), REFUSALS.map(|(row, _)| row).into());
}

#[test]
fn the_comparison_fails_on_a_difference() {
    // CRIU disconnects a Unix datagram socket whose peer has gone.
    let suite = r#"
        const script = "import socket, time; near = socket.socketpair(type=socket.SOCK_DGRAM)[0]; print('up', flush=True); time.sleep(600)";
        const app = { ...python(), command: ["python3", "-Bc", script] };
        export const env = defineEnvironment({ name: "changed", services: { app } });
        for (const name of ["a", "b"]) env.test(name, () => {});"#;
    let run = compared(&project(suite)).exits(2);
    let error = run.record["error"].to_string();
    assert!(
        error.contains("can't be restored: FORKSPEC_CRIU_COMPARE finds that it has"),
        "{error}"
    );
    assert!(error.contains("(python3) descriptor 3 is connected: true became false"), "{error}");
}
