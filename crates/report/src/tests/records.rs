//! The exit code, and the files that machines read.

use forkspec_model::Problem;
use forkspec_model::event::Failure;
use forkspec_model::run::{End, EngineKind, Outcome, PlannedTest, RunEvent, RunRecord, Status};
use insta::assert_snapshot;
use serde_json::{Value, json};

use super::runs::*;
use crate::{RecordBuilder, junit, list_json, write_json};

fn json_text(record: &RunRecord) -> String {
    let mut text = Vec::new();
    write_json(record, &mut text).unwrap();
    String::from_utf8(text).unwrap()
}

/// How many test cases a CI server would show as red, after checking the totals against them.
fn red_cases(xml: &str) -> usize {
    let document = roxmltree::Document::parse(xml).unwrap();
    let named = |name: &str| document.descendants().filter(|n| n.has_tag_name(name)).count();
    let suite = document.descendants().find(|node| node.has_tag_name("testsuite")).unwrap();
    for (total, element) in [
        ("tests", "testcase"),
        ("failures", "failure"),
        ("errors", "error"),
        ("skipped", "skipped"),
    ] {
        assert_eq!(suite.attribute(total), Some(&*named(element).to_string()), "{total}");
    }
    named("failure") + named("error")
}

#[test]
fn only_a_complete_run_without_a_failure_is_green() {
    let pass = |id| finished(id, passed(1, None));
    let fail = |id| finished(id, failed(Failure::new("no"), vec![]));
    let other = |status| finished("b", Outcome::not_run(status, "why"));
    let completed = || end(End::Completed);
    let cases: [(&str, Vec<RunEvent>, u8); 13] = [
        ("all passed", vec![pass("a"), pass("b"), completed()], 0),
        ("flaky", vec![pass("a"), other(Status::Flaky), completed()], 0),
        ("skipped", vec![pass("a"), other(Status::Skipped), completed()], 0),
        ("failed", vec![fail("a"), other(Status::Blocked), completed()], 1),
        ("failed fast", vec![fail("a"), completed()], 1),
        ("failed, then passed", vec![fail("a"), pass("a"), pass("b"), completed()], 1),
        ("never started", vec![pass("a"), completed()], 2),
        ("never finished", vec![pass("a"), started("b"), completed()], 2),
        ("no end", vec![pass("a"), pass("b")], 2),
        ("unplanned", vec![pass("a"), pass("b"), fail("stranger"), completed()], 2),
        ("aborted", vec![pass("a"), pass("b"), end(End::Aborted(not_ready()))], 2),
        ("interrupted", vec![pass("a"), pass("b"), end(End::Interrupted)], 130),
        ("failed, then interrupted", vec![fail("a"), end(End::Interrupted)], 130),
    ];
    for (case, events, exit_code) in cases {
        let unselected = PlannedTest { selected: false, ..test("c", None) };
        let plan = planned(vec![test("a", None), test("b", Some("a")), unselected]);
        let record = record(&[vec![plan], events].concat());
        assert_eq!(record.exit_code, exit_code, "{case}");
        assert_eq!(record.error.is_some(), exit_code == 2, "{case}");
        assert_eq!(red_cases(&junit(&record)) == 0, exit_code == 0, "{case}");
    }
    assert_eq!(record(&[]).exit_code, 2);
    assert_eq!(red_cases(&junit(&record(&[]))), 1);
}

#[test]
fn unfinished_tests_are_skipped_with_a_reason_in_planned_order() {
    let events = [
        planned(suite()),
        finished("logs out", passed(1, None)),
        started("signs up"),
        end(End::Interrupted),
    ];
    let tests = record(&events).tests;
    assert_eq!(tests.iter().map(|test| test.test.clone()).collect::<Vec<_>>(), suite());
    let skipped = |reason| Outcome::not_run(Status::Skipped, reason);
    assert_eq!(tests[0].outcome, skipped("the run was interrupted"));
    assert_eq!(tests[5].outcome, skipped("not selected"));
    assert_eq!(tests[6].outcome, passed(1, None));
    assert_eq!(tests[7].outcome, skipped("needs mail"));
}

#[test]
fn json_has_the_promised_fields_and_reads_back() {
    let record = record(&whole_run());
    let text = json_text(&record);
    assert_eq!(serde_json::from_str::<RunRecord>(&text).unwrap(), record);
    let value: Value = serde_json::from_str(&text).unwrap();
    for (pointer, expected) in [
        ("/version", json!(1)),
        ("/engine", json!("criu")),
        ("/exitCode", json!(1)),
        ("/tests/0/parent", json!(null)),
        ("/tests/0/forkMs", json!(null)),
        ("/tests/0/error", json!(null)),
        ("/tests/2/parent", json!("adds a feed")),
        ("/tests/2/status", json!("failed")),
        ("/tests/2/durationMs", json!(48)),
        ("/tests/2/error/message", json!("expect(actual).toEqual(expected)")),
        ("/tests/2/events/0/kind", json!("http")),
        ("/tests/2/events/1/sourceSeq", json!(1)),
        ("/tests/2/events/1/path", json!(["body", "entries", "0"])),
    ] {
        assert_eq!(value.pointer(pointer), Some(&expected), "{pointer}");
    }
}

#[test]
fn json_that_does_not_fit_is_an_error() {
    let record = record(&whole_run());
    let mut room = vec![0; json_text(&record).len() - 1];
    assert!(write_json(&record, &mut room[..]).is_err());
}

#[test]
fn a_brief_recorder_keeps_only_the_timelines_of_failures() {
    let failure = record(&whole_run()).tests.swap_remove(2).outcome;
    let pass = Outcome { status: Status::Passed, error: None, ..failure.clone() };
    let mut recorder = RecordBuilder::brief();
    recorder.event(&finished("failed", failure.clone()));
    recorder.event(&finished("passed", pass.clone()));
    assert!(!pass.events.is_empty());
    assert_eq!(recorder.outcome("failed"), Some(&failure));
    assert_eq!(
        recorder.outcome("passed"),
        Some(&Outcome { events: vec![], lines: vec![], ..pass })
    );
}

#[test]
fn junit_says_that_a_run_fell_back_and_why() {
    let why = RunEvent::Warning(Problem::new("service \"db\" could not be snapshotted"));
    let xml = junit(&record(&[why, RunEvent::Engine(EngineKind::Replay), end(End::Completed)]));
    assert!(xml.contains(r#"<property name="engine" value="replay"/>"#), "{xml}");
    let document = roxmltree::Document::parse(&xml).unwrap();
    let errors = document.descendants().find(|node| node.has_tag_name("system-err")).unwrap();
    assert_eq!(errors.text(), Some("! service \"db\" could not be snapshotted\n"));
}

#[test]
fn a_record_of_the_first_release_opens() {
    let record: RunRecord = serde_json::from_str(include_str!("first-record.json")).unwrap();
    assert!(record.notes.is_empty() && record.reach.is_none());
    assert_eq!(red_cases(&junit(&record)), 1);
}

#[test]
fn tests_that_did_not_run_are_never_passed() {
    let record = record(&partial_run());
    let value: Value = serde_json::from_str(&json_text(&record)).unwrap();
    let statuses: Vec<_> = (0..3).map(|test| value["tests"][test]["status"].clone()).collect();
    assert_eq!(statuses, ["reused", "failed", "unaffected"]);
    assert_eq!(value["notes"], json!(["building app again: src/feed.ts changed"]));
    assert_eq!(value["reach"], json!({ "paths": ["db/1.sql", "src/feed.ts"] }));
    assert_eq!(red_cases(&junit(&record)), 1);
    assert_snapshot!("junit_partial", junit(&record));
}

#[test]
fn the_json_list_has_only_selected_tests() {
    assert_snapshot!(list_json("reader", &suite()[5..7]));
}

#[test]
fn junit_documents() {
    assert_snapshot!("junit", junit(&record(&whole_run())));
    let aborted = [planned(vec![test("signs up", None)]), end(End::Aborted(not_ready()))];
    assert_snapshot!("junit_aborted", junit(&record(&aborted)));
}
