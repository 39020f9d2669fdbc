//! An Alchemy project on the file-backed provider in fixtures/stack, and scenarios to play in it.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{SystemTime, UNIX_EPOCH};

use serde::Deserialize;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::command::{self, Run, offline, tool};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scenario {
    pub name: String,
    pub exit: i32,
    pub deploy: Deploy,
    /// Live objects, by name.
    cloud: Value,
    /// A stack that was deployed earlier.
    before: Option<Value>,
    /// Objects edited by hand since then.
    drift: Option<Value>,
    stack: Value,
}

/// What a real deploy did to the live objects.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Deploy {
    Nothing,
    /// It wrote the values that were already there.
    Rewrites,
    /// It changed, created or deleted an object, or ran a task.
    Changes,
    Fails,
}

fn fixture(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(path)
}

pub fn scenarios(file: &str) -> Vec<Scenario> {
    serde_json::from_slice(&fs::read(fixture(file)).unwrap()).unwrap()
}

pub struct Project {
    scratch: TempDir,
    pub folder: PathBuf,
}

impl Project {
    /// `set` is `beta79` or `beta87`.
    pub fn new(set: &str, cloud: &Value, stack: &Value) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let project = Self { folder: scratch.path().join("project"), scratch };
        fs::create_dir_all(project.folder.join("cloud")).unwrap();
        symlink(tool(set).join("node_modules"), project.folder.join("node_modules")).unwrap();
        for name in ["alchemy.run.ts", "provider.ts"] {
            fs::copy(fixture("stack").join(name), project.folder.join(name)).unwrap();
        }
        project.put(cloud);
        project.write("stack.json", stack);
        project
    }

    pub fn playing(set: &str, scenario: &Scenario) -> Self {
        let first = scenario.before.as_ref().unwrap_or(&scenario.stack);
        let project = Self::new(set, &scenario.cloud, first);
        if scenario.before.is_some() {
            let (outcome, run) = project.deploy();
            let meant_to_fail = first["provider"]["reconcileFails"] == true;
            assert_eq!(outcome == Deploy::Fails, meant_to_fail, "{}", run.text());
            project.put(scenario.drift.as_ref().unwrap_or(&json!({})));
            project.write("stack.json", &scenario.stack);
        }
        project
    }

    pub fn write(&self, file: &str, text: impl ToString) {
        let path = self.folder.join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text.to_string()).unwrap();
    }

    fn put(&self, objects: &Value) {
        for (name, object) in objects.as_object().unwrap() {
            self.write(&format!("cloud/{name}.json"), object);
        }
    }

    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        offline(program, &self.folder, self.scratch.path())
    }

    /// Runs a verifier, and checks that it wrote nothing to the provider, the state or the project.
    pub fn untouched_by(&self, verify: impl FnOnce() -> Run) -> Run {
        let before = files(&self.folder);
        let run = verify();
        assert_eq!(before, files(&self.folder), "verifying wrote something:\n{}", run.text());
        run
    }

    /// Deploys with Alchemy's own command.
    pub fn deploy(&self) -> (Deploy, Run) {
        // A fresh record of a check keeps the command from looking for a newer version.
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis();
        self.write(".alchemy/version-check.json", format!(r#"{{"checkedAt":{now}}}"#));
        self.write("writes.log", "");
        let objects = || -> BTreeMap<_, Value> {
            let parsed = |(path, (text, _)): (_, (String, _))| (path, text.parse().unwrap());
            files(&self.folder.join("cloud")).into_iter().map(parsed).collect()
        };
        let before = objects();
        let mut alchemy = self.command("bun");
        alchemy.args(["--no-install", "node_modules/alchemy/bin/cli.js", "deploy"]);
        let run = command::run(alchemy.args(["--stage", "test", "--adopt", "--yes"]), b"");
        let writes = fs::read_to_string(self.folder.join("writes.log")).unwrap();
        let outcome = if objects() != before || writes.contains("task") {
            Deploy::Changes
        } else if !writes.is_empty() {
            Deploy::Rewrites
        } else if run.exit == 0 {
            Deploy::Nothing
        } else {
            Deploy::Fails
        };
        (outcome, run)
    }
}

/// Every file below a folder, with its text and the time of its last write.
fn files(folder: &Path) -> BTreeMap<PathBuf, (String, SystemTime)> {
    let mut found = BTreeMap::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let metadata = entry.metadata().unwrap();
        // beta.79 opens its own log whenever it plans.
        if metadata.is_dir() && !entry.path().ends_with(".alchemy/log") {
            found.extend(files(&entry.path()));
        } else if metadata.is_file() {
            let text = fs::read_to_string(entry.path()).unwrap();
            found.insert(entry.path(), (text, metadata.modified().unwrap()));
        }
    }
    found
}
