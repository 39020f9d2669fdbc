//! What `--json` writes.

use forkspec_model::run::{PlannedTest, RunRecord};
use serde::Serialize;

const LIST_VERSION: u32 = 1;

/// The record of a run, with a final newline.
pub fn json(record: &RunRecord) -> String {
    pretty(record)
}

/// The selected tests, for `forkspec list --json`, with a final newline.
pub fn list_json(environment: &str, tests: &[PlannedTest]) -> String {
    #[derive(Serialize)]
    struct List<'a> {
        version: u32,
        environment: &'a str,
        tests: Vec<&'a PlannedTest>,
    }
    let tests = tests.iter().filter(|test| test.selected).collect();
    pretty(&List { version: LIST_VERSION, environment, tests })
}

fn pretty(value: &impl Serialize) -> String {
    serde_json::to_string_pretty(value).expect("the model has only string keys") + "\n"
}
