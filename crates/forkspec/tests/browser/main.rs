//! The browser and terminals, through real forks. The suite is in `project/`, and runs once.

mod attachments;
mod outcomes;
mod pages;
#[path = "../project/mod.rs"]
mod project;

use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use project::{Project, Run};
use serde_json::Value;

struct Results {
    run: Run,
    /// Each attachment's path and content, since the project is gone once it has run.
    files: Vec<(String, Vec<u8>)>,
}

static RESULTS: LazyLock<Results> = LazyLock::new(|| {
    let project = Project::empty();
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/browser/project/.");
    assert!(
        Command::new("cp").arg("-r").arg(source).arg(project.path()).status().unwrap().success()
    );
    let run = project.test(&["--engine", "criu", "--jobs", "2"]).exits(1);
    let read = |attachment: &Value| {
        let path = attachment["path"].as_str().unwrap();
        (path.to_owned(), fs::read(project.path().join(path)).unwrap())
    };
    let files = run.tests().iter().flat_map(|test| list(test, "attachments")).map(read).collect();
    Results { run, files }
});

fn list<'a>(test: &'a Value, field: &str) -> &'a [Value] {
    test[field].as_array().unwrap()
}

#[track_caller]
fn assert_passed(names: &[&str]) {
    for name in names {
        let test = RESULTS.run.test(name);
        assert_eq!(test["status"], "passed", "{name}: {:#} {}", test["error"], test["reason"]);
    }
}
