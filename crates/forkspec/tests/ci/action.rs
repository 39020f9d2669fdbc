//! The GitHub Action. Its scripts run for real, and copying stands in for caches and artifacts.

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};

use crate::project::{Project, Run};
use crate::{repository, shop, tool};

#[test]
fn actionlint_accepts_the_workflow_and_the_action_s_steps() {
    let read = |path| fs::read_to_string(repository().join(path)).unwrap();
    let (action, workflow) = (read("action.yml"), read("deploy/github/workflow.yml"));
    // It looks only at the steps of a workflow, so the action's are put in one.
    let between = |from, to| action.split_once(from).unwrap().1.split(to).next().unwrap();
    let inputs = between("\ninputs:", "\noutputs:").replace('\n', "\n    ");
    let steps = action.split_once("\n  steps:").unwrap().1;
    let steps = format!(
        "on:\n  workflow_dispatch:\n    inputs:{inputs}\njobs:\n  steps:\n    runs-on: ubuntu-24.04\n    steps:{steps}"
    );
    let project = Project::empty()
        .file(".git/HEAD", "")
        .file("action.yml", &action)
        .file(".github/workflows/sample.yml", &workflow.replace("OWNER/forkspec@REF", "./"))
        .file(".github/workflows/steps.yml", &steps);
    let mut lint = Command::new(tool("ci/bin/actionlint"));
    lint.arg("-shellcheck").arg(tool("ci/bin/shellcheck")).current_dir(project.path());
    Run::from(lint.output().unwrap()).exits(0);

    let mut lint = Command::new(tool("ci/bin/shellcheck"));
    lint.args(["prepare", "images", "run"]).current_dir(repository().join("deploy/github"));
    Run::from(lint.output().unwrap()).exits(0);
}

/// A job on a runner of its own, with a fresh checkout.
struct Job {
    project: Project,
    temp: Project,
    inputs: HashMap<&'static str, String>,
}

impl Job {
    fn new(inputs: &[(&'static str, &str)]) -> Self {
        let usual = [
            ("COMMAND", "test"),
            ("PROJECT", "."),
            ("ARGS", "--no-check"),
            ("SHARD", ""),
            ("HISTORY", "none"),
            ("NAME", "suite"),
            ("BINARY", env!("CARGO_BIN_EXE_forkspec")),
        ];
        let inputs = usual.iter().chain(inputs).map(|&(name, value)| (name, value.into()));
        Self { project: shop(), temp: Project::empty(), inputs: inputs.collect() }
    }

    fn command(&self, script: &str) -> Command {
        let mut command = Command::new(repository().join("deploy/github").join(script));
        command.current_dir(self.project.path()).env("GITHUB_WORKSPACE", self.project.path());
        command.env("GITHUB_ACTION_PATH", repository()).env("RUNNER_TEMP", self.temp.path());
        command.env("GITHUB_OUTPUT", self.temp.path().join("output"));
        command.env("GITHUB_STEP_SUMMARY", self.temp.path().join("summary"));
        command.env("WORK", self.output("work")).env("BINARY", self.output("binary"));
        command.envs(self.inputs.iter().map(|(name, value)| (format!("INPUT_{name}"), value)));
        command
    }

    fn step(&self, script: &str) -> Run {
        self.command(script).output().unwrap().into()
    }

    fn prepared(self) -> Self {
        self.step("prepare").exits(0);
        self
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.temp.path().join(name)).unwrap_or_default()
    }

    fn output(&self, name: &str) -> String {
        let (outputs, prefix) = (self.read("output"), format!("{name}="));
        outputs.lines().find_map(|line| line.strip_prefix(&prefix)).unwrap_or_default().into()
    }

    fn work(&self, path: &str) -> PathBuf {
        PathBuf::from(self.output("work")).join(path)
    }

    fn take(&self, from: PathBuf, into: &str) {
        assert!(
            Command::new("cp").arg("-a").args([from, self.work(into)]).status().unwrap().success()
        );
    }

    fn record(&self) -> Value {
        serde_json::from_slice(&fs::read(self.work("reports/run.json")).unwrap()).unwrap()
    }
}

/// What the runner acts on.
fn annotations(run: &Run) -> Vec<&str> {
    let token = run.stdout.lines().find_map(|line| line.strip_prefix("::stop-commands::")).unwrap();
    run.stdout.split_once(&format!("::{token}::\n")).unwrap().1.lines().collect()
}

fn merged(shards: &[Job], code: i32) -> (Job, Run) {
    let merge = Job::new(&[("COMMAND", "merge")]).prepared();
    shards.iter().for_each(|shard| merge.take(shard.output("path").into(), "shards"));
    let run = merge.step("run").exits(code);
    (merge, run)
}

#[test]
fn shards_are_run_merged_and_reported() {
    let shards = [("1/2", 0), ("2/2", 1)].map(|(shard, code)| {
        let job = Job::new(&[("SHARD", shard)]).prepared();
        assert_eq!(annotations(&job.step("run").exits(code)), [""; 0]);
        job
    });
    let (merge, run) = merged(&shards, 1);
    let time = regex::Regex::new(r"in [\d.]+ s").unwrap();
    let summary = time.replace(&merge.read("summary"), "in [time]").into_owned();
    insta::assert_snapshot!(format!("{}\n\n{summary}", annotations(&run).join("\n")));
    let record = merge.record();
    let log = record["tests"][4]["logs"][0]["path"].as_str().unwrap();
    assert_eq!(fs::read_to_string(merge.project.path().join(log)).unwrap(), "sorted by hand\n");
    assert_eq!(record["full"], true);
    let report = |file| fs::read_to_string(merge.work("reports").join(file)).unwrap();
    assert!(report("junit.xml").contains("fills a cart"));
    assert!(report("timeline.html").contains(r#"id="block-0""#));
    assert!(!fs::read_to_string(merge.work("history/times.json")).unwrap().contains("wrong"));

    let (incomplete, run) = merged(&shards[..1], 2);
    assert!(annotations(&run)[0].contains("there is no record of shard 2/2"), "{}", run.stdout);
    assert_eq!(incomplete.output("history"), "");

    // The merged index knows the passes of both shards, so only the failure is left to run.
    let shards = ["1/2", "2/2"].map(|shard| {
        let job = Job::new(&[("SHARD", shard), ("ARGS", "--no-check '--affected'")]).prepared();
        job.take(merge.work("history"), ".");
        job.step("run");
        job
    });
    let record = merged(&shards, 1).0.record();
    let statuses: Vec<_> = (0..5).map(|test| record["tests"][test]["status"].clone()).collect();
    assert_eq!(statuses, ["passed", "unaffected", "unaffected", "passed", "failed"]);
}

#[test]
fn a_cache_that_was_packed_is_taken_on_another_runner() {
    let saving = Job::new(&[]).prepared();
    let home = saving.temp.path().join("home");
    for part in ["toolbox", "images"] {
        saving.temp.write(&format!("home/{part}/file"), part);
        fs::set_permissions(home.join(part), fs::Permissions::from_mode(0o700)).unwrap();
    }
    saving.temp.write("home/cache.lock", "");
    let images = |job: &Job, verb| {
        let mut command = job.command("images");
        command.arg(verb).env("FORKSPEC_HOME", job.temp.path().join("home"));
        Run::from(command.output().unwrap()).exits(0);
    };
    images(&saving, "pack");

    let restoring = Job::new(&[]).prepared();
    restoring.take(saving.work("images.tar"), ".");
    images(&restoring, "unpack");
    assert_eq!(restoring.read("home/images/file"), "images");
    let mut sizes = restoring.project.command(&["cache"]);
    sizes.env("FORKSPEC_HOME", restoring.temp.path().join("home"));
    Run::from(sizes.output().unwrap()).exits(0);
}

impl Job {
    /// Makes a script, in a folder of programs that it gives.
    fn stand_in(&self, name: &str, script: &str) -> PathBuf {
        let (source, folder) = (self.temp.path().join("script"), self.temp.path().join("bin"));
        fs::write(&source, format!("#!/bin/sh\n{script}\n")).unwrap();
        let mut install = Command::new("install");
        Run::from(install.arg("-D").args([source, folder.join(name)]).output().unwrap()).exits(0);
        folder
    }
}

/// Each `key` and `restore-keys` of the action up to its last part that `prepare` gives.
fn cache_keys(processor: &str, history: &str) -> (Vec<String>, Run) {
    let job = Job::new(&[("HISTORY", history), ("BINARY", "true")]);
    let programs = job.stand_in("uname", &format!("echo {processor}"));
    let path = format!("{}:{}", programs.display(), std::env::var("PATH").unwrap());
    let run = Run::from(job.command("prepare").env("PATH", path).output().unwrap()).exits(0);

    let action = fs::read_to_string(repository().join("action.yml")).unwrap();
    let keys = regex::Regex::new(r"(?m)^ +(?:key|restore-keys): (.*)").unwrap();
    let keys = keys.captures_iter(&action).map(|line| line[1].to_owned());
    // Such a key is that of the step that restored.
    let keys = keys.filter(|key| !key.ends_with(".cache-primary-key }}")).map(|key| {
        let output = key.strip_prefix("${{ steps.prepare.outputs.").expect(&key);
        job.output(output.split(' ').next().unwrap())
    });
    (keys.collect(), run)
}

#[test]
fn no_cache_of_another_processor_is_restored() {
    let (x86, _) = cache_keys("x86_64", "");
    let planned = format!("{}7-1", x86.iter().find(|key| key.contains("history")).unwrap());
    assert!(cache_keys("x86_64", &planned).0.contains(&planned));

    for history in ["", "none", &planned] {
        let (arm, run) = cache_keys("aarch64", history);
        assert_eq!(arm.len(), 5);
        for key in arm {
            // GitHub matches a key by its beginning.
            assert!(
                key.contains("aarch64") && !x86.iter().any(|old| old.starts_with(&key)),
                "{key}"
            );
        }
        assert_eq!(run.stdout.contains("give all jobs the same runs-on"), history == planned);
    }
}

/// The summary and the run of a job in which `count` tests fail with `message`.
fn failing(count: usize, message: &str) -> (String, Run) {
    let test = |number| {
        let (name, error) = (format!("test {number}."), json!({ "message": message }));
        json!({ "id": name, "name": name, "group": [], "selected": true, "status": "failed", "error": error })
    };
    let tests: Vec<_> = (0..count).map(test).collect();
    let job = Job::new(&[]).prepared();
    let record = json!({ "exitCode": 1, "durationMs": 1, "tests": tests });
    fs::write(job.work("reports/run.json"), record.to_string()).unwrap();
    let run = Run::from(job.command("run").env("BINARY", "false").output().unwrap()).exits(1);
    let summary = job.read("summary");
    assert!(summary.len() <= 1 << 20, "{}", summary.len());
    (summary, run)
}

#[test]
fn the_summary_has_the_failures_that_github_does_not_annotate() {
    let (summary, run) = failing(60, "wrong");
    assert_eq!(summary.matches("<pre>wrong</pre>").count(), 60);
    let annotations = annotations(&run);
    assert!(annotations[..10].iter().all(|line| line.starts_with("::error ")));
    assert_eq!(
        annotations[10..],
        ["::notice title=forkspec::The job's summary has 50 more than GitHub annotates."]
    );
}

#[test]
fn a_summary_that_is_too_long_loses_details_before_names() {
    let names = |summary: &str| summary.matches(">test ").count();
    // Each of these characters takes several bytes.
    let (shortened, _) = failing(400, &"<é".repeat(500));
    assert_eq!((names(&shortened), shortened.matches("…</pre>").count()), (400, 400));

    let (bare, _) = failing(5000, &"\"".repeat(40));
    assert_eq!((names(&bare), bare.contains("<pre>")), (5000, false));
}

#[test]
fn bad_inputs_are_named() {
    let inputs: [&[_]; 5] = [
        &[("COMMAND", "run")],
        &[("NAME", "../a")],
        &[("SHARD", "2")],
        &[("SHARD", "1/2"), ("HISTORY", "")],
        &[("BINARY", "missing")],
    ];
    let refusals = inputs.map(|inputs| Job::new(inputs).step("prepare").exits(2).stdout);
    let no_shards = Job::new(&[("COMMAND", "merge")]).prepared().step("run").exits(2).stdout;
    insta::assert_snapshot!(refusals.concat() + &no_shards);
}
