//! Checks that some JSON is a run's record. Fields that this version doesn't know pass through.

use forkspec_host::text;
use forkspec_model::run::RECORD_VERSION;
use forkspec_model::{Problem, Result, problem};
use serde_json::Value;

const HELP: &str = "give a run's number, or a file that `forkspec test --json` wrote";

/// Reads what `--json` wrote.
pub fn parse(json: &[u8]) -> Result<Value> {
    let json = text::decode(json);
    if json.trim_ascii().is_empty() {
        return Err(Problem::new("it is empty").help("its run was killed, or is still under way"));
    }
    let record = serde_json::from_str(&json)
        .map_err(|error| problem!("it is not JSON: {error}").help(HELP))?;
    check(&record)?;
    Ok(record)
}

pub fn check(record: &Value) -> Result<()> {
    let refuse = |why: &str| Err(problem!("it is not a run's record: {why}").help(HELP));
    let Some(version) = record["version"].as_u64() else { return refuse("it has no \"version\"") };
    if version > RECORD_VERSION.into() {
        return Err(problem!(
            "it has format version {version}, and this forkspec reads up to {RECORD_VERSION}"
        )
        .help("update forkspec"));
    }
    let Some(tests) = record["tests"].as_array() else { return refuse("it has no \"tests\"") };
    for (index, test) in tests.iter().enumerate() {
        if let Some(field) = ["id", "name", "status"].iter().find(|key| !test[key].is_string()) {
            return refuse(&format!("tests[{index}] has no \"{field}\""));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn says_what_is_wrong_with_a_file() {
        let files = [
            "",
            "<testsuites/>",
            r#"{"version": 1, "tests": [{"id": "#,
            "[]",
            r#"{"version": 2}"#,
            r#"{"version": 1}"#,
            r#"{"version": 1, "tests": [{"id": "a", "name": "from list --json"}]}"#,
        ];
        let problems = files.map(|file| parse(file.as_bytes()).unwrap_err().to_string());
        insta::assert_snapshot!(problems.join("\n"), @r#"
        it is empty
          help: its run was killed, or is still under way
        it is not JSON: expected value at line 1 column 1
          help: give a run's number, or a file that `forkspec test --json` wrote
        it is not JSON: EOF while parsing a value at line 1 column 32
          help: give a run's number, or a file that `forkspec test --json` wrote
        it is not a run's record: it has no "version"
          help: give a run's number, or a file that `forkspec test --json` wrote
        it has format version 2, and this forkspec reads up to 1
          help: update forkspec
        it is not a run's record: it has no "tests"
          help: give a run's number, or a file that `forkspec test --json` wrote
        it is not a run's record: tests[0] has no "status"
          help: give a run's number, or a file that `forkspec test --json` wrote
        "#);
    }

    #[test]
    fn reads_a_byte_order_mark_and_invalid_utf8() {
        let json = b"\xef\xbb\xbf{\"version\": 1,\r\n\"environment\": \"a\xff\", \"tests\": []}";
        assert_eq!(parse(json).unwrap()["environment"], "a\u{fffd}");
    }
}
