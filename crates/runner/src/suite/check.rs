//! Checks a suite's types and that it awaits its ops, in a container that is then thrown away.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::time::Duration;

use forkspec_host::{Events, digest};
use forkspec_model::check::CheckReport;
use forkspec_model::{Context, Logged, Problem, Result, problem};
use forkspec_sandbox::{Fork, Host};
use serde::{Deserialize, Serialize};

use super::harness::{self, Harness};
use super::workspace::{SuiteSource, Workspace};
use crate::logs::tail;
use crate::machine::Machine;

pub(crate) const MANIFEST: &str = include_str!("../../../../sdk/src/check/package.json");
const SCRIPT: &str = "check/main.ts";
const REPORT_FILE: &str = "/tmp/check.json";
const LIMIT: Duration = Duration::from_secs(600);
/// A part of the key, so that a result in another form is never read.
const STORED_VERSION: &str = "2";
/// How far the check gives way to a run.
const NICENESS: &str = "15";
const HURRY_INTERVAL: Duration = Duration::from_millis(5);
/// Under `test`, more than this many would bury the run's own output.
const MOST_WARNINGS: usize = 20;

#[derive(Serialize, Deserialize)]
struct Stored {
    checked: CheckReport,
    fingerprints: BTreeMap<String, String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Scope {
    All,
    /// No type errors, and at a low priority.
    Misuse,
}

/// None of the suite is run, so one that can't load is checked too.
pub fn check(host: &Host, source: &SuiteSource, events: &Events) -> Result<CheckReport> {
    alone(host, source, events, Scope::All)
}

/// The warnings that a run would give.
pub fn misuses(host: &Host, source: &SuiteSource, events: &Events) -> Vec<Problem> {
    warnings(alone(host, source, events, Scope::Misuse))
}

fn alone(host: &Host, source: &SuiteSource, events: &Events, scope: Scope) -> Result<CheckReport> {
    let workspace = Workspace::open(Machine::prepare(host, events)?.into(), source, events)?;
    recall_or_run(&workspace, &Harness::prepare(&workspace)?, scope)
}

/// Does `work` while the suite is searched for misuses, which are sent as warnings.
pub fn check_beside<T>(workspace: &Workspace, harness: &Harness, work: impl FnOnce() -> T) -> T {
    std::thread::scope(|scope| {
        let checking = scope.spawn(|| {
            let checked = recall_or_run(workspace, harness, Scope::Misuse);
            let warnings = warnings(checked.map_err(|why| workspace.machine.disk.explain(why)));
            warnings.into_iter().for_each(|one| workspace.events.warn(one));
        });
        let value = work();
        while !checking.is_finished() && !hurry(&workspace.machine) {
            std::thread::sleep(HURRY_INTERVAL);
        }
        value
    })
}

fn warnings(checked: Result<CheckReport>) -> Vec<Problem> {
    let mut warnings: Vec<_> = match checked {
        Ok(checked) => checked.findings.into_iter().map(|finding| finding.problem).collect(),
        Err(problem) => {
            let help = problem.help.iter().map(|help| format!("{help}; or "));
            let help = help.collect::<String>() + "pass --no-check";
            let problem = problem.within("the suite was not checked for ops that it doesn't await");
            vec![problem.help(help)]
        }
    };
    if warnings.len() > MOST_WARNINGS + 1 {
        let more = warnings.drain(MOST_WARNINGS..).count();
        let rest = problem!("the suite has {more} more misuses");
        warnings.push(rest.help("run `forkspec check` to see them all"));
    }
    warnings
}

/// Gives the check its priority back, if it has started: on a busy machine it would keep a finished
/// run waiting. The worker has a PID namespace of its own, so /proc lists only this run.
fn hurry(machine: &Machine) -> bool {
    let script = harness::sdk_path(SCRIPT);
    let is_check = |process: &fs::DirEntry| {
        let command = fs::read(process.path().join("cmdline")).unwrap_or_default();
        command.starts_with(b"bun\0")
            && command.split(|&byte| byte == 0).any(|arg| arg == script.as_bytes())
    };
    let Some(process) = fs::read_dir("/proc").into_iter().flatten().flatten().find(is_check) else {
        return false;
    };
    // It leads a process group, by which all its threads are named. Failing only costs time.
    let mut renice = machine.toolbox.command("renice");
    renice.args(["--relative", &format!("-{NICENESS}"), "--pgrp"]).arg(process.file_name());
    renice.output().or_log("the check keeps its low priority");
    true
}

fn recall_or_run(workspace: &Workspace, harness: &Harness, scope: Scope) -> Result<CheckReport> {
    let root = workspace.project.files();
    // By content and not by place, so that a fresh checkout finds the result too.
    let index = fingerprint(root, &format!("{}/index.ts", harness.suite));
    let key = digest::of_list([STORED_VERSION, scope.name(), &harness.identity(), &index]);
    let key = format!("check-{key:.16}");
    let (folder, _claim) = workspace.machine.disk.project_folder(&key)?;
    let file = folder.join("result.json");

    let stored = fs::read(&file).ok().and_then(|json| serde_json::from_slice::<Stored>(&json).ok());
    let holds = |stored: &Stored| {
        stored.fingerprints.iter().all(|(path, earlier)| fingerprint(root, path) == *earlier)
    };
    if let Some(stored) = stored.filter(holds) {
        tracing::info!("reused the result of the last check");
        return Ok(stored.checked);
    }
    let checked = run(workspace, harness, scope)?;
    let fingerprints =
        checked.read.iter().map(|path| (path.clone(), fingerprint(root, path))).collect();
    let stored = Stored { checked, fingerprints };
    // A result that is lost or cut short is made again.
    let json = serde_json::to_vec(&stored).map_err(std::io::Error::from);
    json.and_then(|json| fs::write(&file, json)).or_log("the check's result is not kept");
    Ok(stored.checked)
}

fn run(workspace: &Workspace, harness: &Harness, scope: Scope) -> Result<CheckReport> {
    let Workspace { machine, events, .. } = workspace;
    let packages = events
        .task("install TypeScript", |progress| machine.toolbox.packages(MANIFEST, progress))
        .map_err(|problem| {
            Problem { message: "TypeScript can't be installed".into(), ..problem }
                .help("check the network, and `registry` in your .npmrc")
        })?;
    let mut plan = harness.plan.clone();
    plan.mounts.push(harness::read_only(packages, "/node_modules"));

    let mut process = harness.sdk_script(SCRIPT, &[scope.name(), REPORT_FILE]);
    // The optimizing compilers take more time than they save in so short a life.
    process.env.insert("BUN_JSC_useFTLJIT".into(), "0".into());
    if scope == Scope::Misuse {
        process.env.insert("BUN_JSC_useDFGJIT".into(), "0".into());
        process.command.splice(..0, ["nice", "-n", NICENESS].map(String::from));
    }
    let fork = Fork::of_one(&machine.sandbox, plan)?;
    let container = &fork.containers()[0];
    let done = container.agent.exec(process, None, Some(LIMIT))?;
    let Ok(report) = fs::read(fork.root(container).join(&REPORT_FILE[1..])) else {
        let how = match done.timed_out {
            true => format!("did not finish within {} s", LIMIT.as_secs()),
            false => done.exit.to_string(),
        };
        return Err(problem!("TypeScript {how}").details(tail(&(done.stdout + &done.stderr))));
    };
    serde_json::from_slice(&report).context("could not read the check's result")
}

impl Scope {
    fn name(self) -> &'static str {
        match self {
            Self::All => "all",
            Self::Misuse => "misuse",
        }
    }
}

/// A file's content, or a folder's names. A link out of the project leads nowhere in a container.
fn fingerprint(root: &Path, path: &str) -> String {
    let real = root.canonicalize().and_then(|root| Ok((root.join(path).canonicalize()?, root)));
    let Some((path, _)) = real.ok().filter(|(path, root)| path.starts_with(root)) else {
        return "missing".into();
    };
    if let Ok(entries) = fs::read_dir(&path) {
        let describe = |entry: fs::DirEntry| (entry.file_name(), entry.path().is_dir());
        let names: BTreeMap<_, _> = entries.flatten().map(describe).collect();
        return format!("folder {}", digest::of_value(&Vec::from_iter(names)));
    }
    let content = path.is_file().then(|| fs::read(&path).ok()).flatten();
    content.map_or("unreadable".into(), digest::of)
}
