//! What `--json` writes.

use std::io::{self, BufWriter, Write};

use forkspec_model::run::{PlannedTest, RunRecord};
use serde::Serialize;

const LIST_VERSION: u32 = 1;

/// The record of a run, with a final newline. That of a large suite is too long to hold twice.
pub fn write_json(record: &RunRecord, out: impl Write) -> io::Result<()> {
    let mut out = BufWriter::new(out);
    serde_json::to_writer_pretty(&mut out, record)?;
    out.write_all(b"\n")?;
    out.flush()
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
    let list = List { version: LIST_VERSION, environment, tests };
    serde_json::to_string_pretty(&list).expect("the model has only string keys") + "\n"
}
