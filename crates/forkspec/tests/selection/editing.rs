//! Changing a project, and asking what that selects.

use std::fs;

use serde_json::Value;

use crate::project::{Project, Run};

impl Project {
    #[track_caller]
    pub fn edit(&self, path: &str, from: &str, to: &str) {
        let text = fs::read_to_string(self.path().join(path)).unwrap();
        assert!(text.contains(from), "{path} has no {from}");
        self.write(path, &text.replacen(from, to, 1));
    }

    /// Gives it a real bundler, which its build then needn't download.
    pub fn add_esbuild(&self, path: &str) {
        let esbuild = concat!(env!("CARGO_MANIFEST_DIR"), "/../../ui/node_modules/.bin/esbuild");
        fs::copy(esbuild, self.path().join(path)).expect("`npm ci` in ui/ installs it");
    }

    /// What `list` selects, a test and its reason on each line.
    #[track_caller]
    pub fn listed(&self, flags: &[&str]) -> String {
        let run = self.run(&[&["list", "--json"], flags].concat()).exits(0);
        let list: Value = serde_json::from_str(&run.stdout).unwrap();
        reasons(list["tests"].as_array().unwrap())
    }

    /// What an edit would select. It is then undone.
    #[track_caller]
    pub fn trying(&self, path: &str, from: &str, to: &str) -> String {
        let before = fs::read(self.path().join(path)).unwrap();
        self.edit(path, from, to);
        let listed = self.listed(&["--affected"]);
        fs::write(self.path().join(path), before).unwrap();
        listed
    }
}

impl Run {
    pub fn selected(&self) -> String {
        reasons(self.tests())
    }

    pub fn has_booted(&self) -> bool {
        self.count("boot") + self.count("restore") > 0
    }
}

fn reasons(tests: &[Value]) -> String {
    let line =
        |test: &Value| Some(format!("{}: {}", test["name"].as_str()?, test["because"].as_str()?));
    tests.iter().filter_map(line).collect::<Vec<_>>().join("\n")
}

/// What [`Project::listed`] gives when these tests are selected for one reason.
pub fn each(names: &str, reason: &str) -> String {
    names.split(' ').map(|name| format!("{name}: {reason}")).collect::<Vec<_>>().join("\n")
}
