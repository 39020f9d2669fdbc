//! A throwaway project, and the real command run in it.
// Each test program uses a part of this.
#![allow(dead_code)]

use std::fs;
use std::path::Path;
use std::process::{Command, Output, Stdio};

use serde_json::Value;
use tempfile::TempDir;

/// What [`Project::suite`] puts before an index.ts.
const IMPORTS: &str = r#"import { assert, defineEnvironment, expect, expectRaw } from "forkspec"; import { postgres, redis } from "forkspec/components";"#;

pub struct Project {
    folder: TempDir,
}

pub struct Run {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    /// What `--json` wrote, after [`Project::test`].
    pub record: Value,
}

impl Project {
    pub fn empty() -> Self {
        Self { folder: tempfile::tempdir().unwrap() }
    }

    /// A suite in one file. `source` defines `env` and its tests; imports and the default export
    /// are added, and its lines keep their numbers.
    pub fn suite(source: &str) -> Self {
        Self::empty().file(
            "forkspec/index.ts",
            &format!("{IMPORTS}{source}\nexport default env.project();\n"),
        )
    }

    pub fn file(self, path: &str, content: &str) -> Self {
        self.write(path, content);
        self
    }

    pub fn write(&self, path: &str, content: &str) {
        let path = self.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_forkspec"));
        command.args(args).current_dir(self.path()).env_remove("CI").stdin(Stdio::null());
        command
    }

    pub fn run(&self, args: &[&str]) -> Run {
        self.command(args).output().unwrap().into()
    }

    /// `forkspec test`, with its record. The check and a failure's changes have tests of their own,
    /// and would slow all others.
    pub fn test(&self, args: &[&str]) -> Run {
        let changes =
            if args.contains(&"--changes-time") { &[][..] } else { &["--changes-time=0"] };
        self.record(self.command(&[&["test", "--no-check"], changes, args].concat()))
    }

    /// Runs a `forkspec test` command, and reads its record.
    pub fn record(&self, mut command: Command) -> Run {
        let file = tempfile::NamedTempFile::new().unwrap();
        let run = Run::from(command.arg("--json").arg(file.path()).output().unwrap());
        let record = serde_json::from_slice(&fs::read(file.path()).unwrap());
        Run { record: record.unwrap_or_else(|_| panic!("no record\n{}", run.output())), ..run }
    }
}

impl From<Output> for Run {
    fn from(output: Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let (stdout, stderr) = (text(&output.stdout), text(&output.stderr));
        Self { code: output.status.code(), stdout, stderr, record: Value::Null }
    }
}

impl Run {
    pub fn output(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "\n{}", self.output());
        self
    }

    /// Exit 0, with exactly this many tests, all passed.
    #[track_caller]
    pub fn passes(self, count: usize) -> Self {
        let run = self.exits(0);
        let statuses: Vec<_> = run.statuses().into_iter().map(|(_, status)| status).collect();
        assert_eq!(statuses, vec!["passed"; count], "\n{}", run.output());
        run
    }

    pub fn tests(&self) -> &[Value] {
        self.record["tests"].as_array().unwrap()
    }

    #[track_caller]
    pub fn test(&self, name: &str) -> &Value {
        self.tests().iter().find(|test| test["name"] == name).expect("a test of that name")
    }

    /// Each test's name and status, in the tree's order.
    pub fn statuses(&self) -> Vec<(&str, &str)> {
        let text = |test, field| Value::as_str(Value::get(test, field).unwrap()).unwrap();
        self.tests().iter().map(|test| (text(test, "name"), text(test, "status"))).collect()
    }

    /// How often the engine did a step: `boot`, `dump`, `restore` or `replay`.
    pub fn count(&self, step: &str) -> usize {
        self.record["timings"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|timing| timing["step"] == step)
            .count()
    }
}
