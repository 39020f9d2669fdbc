//! The explanation of a failure, for each kind of op and value.

use forkspec_model::event::{Event, Failure};
use forkspec_model::run::Outcome;
use insta::assert_snapshot;
use serde_json::{Value, json};

use super::runs::*;
use crate::{diff, failure, line};

fn explain(outcome: &Outcome) -> String {
    line::render(&failure::attempts(outcome, 80), false)
}

fn failing_at(seq: Option<u32>, message: &str, events: Vec<Event>) -> String {
    explain(&failed(Failure { seq, ..Failure::new(message) }, events))
}

fn query() -> Value {
    json!({
        "kind": "sql", "service": "db", "params": [4, "read"], "rowCount": 40,
        "query": "\n    SELECT id FROM entries\n      WHERE feed = $1 AND status = $2\n  ",
        "rows": (1..=10).map(|id| json!({ "id": id })).collect::<Vec<_>>(),
    })
}

#[test]
fn the_op_that_produced_the_value() {
    let exec = json!({
        "kind": "exec", "service": "app", "command": "reader -refresh", "exitCode": 3,
        "stdout": text(""), "stderr": text("\x1b[31mno such feed\x1b[0m\n"),
    });
    let helper = json!({
        "kind": "helper", "service": "cache", "name": "get", "args": ["k"], "value": text("null"),
    });
    let logs = json!({ "kind": "logs", "service": "app", "output": text("a\nb") });
    let content = json!({ "text": "x".repeat(5_000), "truncated": true });
    let file = json!({ "kind": "readFile", "path": "feed.xml", "content": content });
    let ops: [(_, &[_]); 5] = [
        (query(), &["<find>", "content-type", "0"]),
        (exec, &["exitCode"]),
        (helper, &[]),
        (logs, &[]),
        (file, &[]),
    ];
    let screens = ops.map(|(op, path)| {
        let unrelated = event(2, json!({ "kind": "logs", "service": "unrelated" }));
        failing_at(Some(3), "wrong", vec![event(1, op), unrelated, assertion(3, 1, path)])
    });
    assert_snapshot!(screens.join("\n===\n"));
}

#[test]
fn an_op_that_threw_or_never_ended() {
    let hung = json!({
        "kind": "http", "method": "GET", "url": "http://app/slow", "durationMs": null,
        "requestHeaders": [], "responseHeaders": [],
    });
    let poll =
        json!({ "kind": "poll", "label": "entries arrive", "attempts": 31, "error": "gave up" });
    let attempt = Event { parent_seq: Some(1), ..event(2, query()) };
    let step = event(1, json!({ "kind": "step", "label": "log in" }));
    let words = json!({
        "kind": "assertion", "matcher": "toBe", "passed": false, "path": [], "parentSeq": 1,
        "message": "the session has a token",
    });
    let screens = [
        failing_at(Some(1), "timed out after 30 s", vec![event(1, hung)]),
        failing_at(Some(1), "no value after 5 s", vec![event(1, poll), attempt]),
        failing_at(None, "TypeError: x is undefined", vec![event(1, query())]),
        failing_at(Some(2), "expected true", vec![step, event(2, words)]),
    ];
    assert_snapshot!(screens.join("\n===\n"));
}

#[test]
fn moves_of_the_clock() {
    let (first, later) = ("2026-01-15T09:00:00.120Z", "2026-01-29T09:00:00.120Z");
    let advance = json!({
        "kind": "clock", "action": "advance", "argument": "14d", "sleptMs": 1_209_600_000,
        "from": first, "to": later,
    });
    let refused = json!({
        "kind": "clock", "action": "set", "argument": "1999-12-31T23:00-01:00", "sleptMs": 0,
        "from": later, "to": "2000-01-01T00:00:00.000Z", "error": "no",
    });
    assert_snapshot!(failing_at(Some(2), "no", vec![event(1, advance), event(2, refused)]));
}

#[test]
fn earlier_attempts_are_not_linked_to_the_last_attempts_ops() {
    let last = Failure { seq: Some(1), ..Failure::new("deadlock") };
    let other = Failure { seq: Some(1), ..Failure::new("connection refused") };
    let earlier_errors = vec![other, last.clone()];
    let text = explain(&Outcome { earlier_errors, ..failed(last, vec![event(1, query())]) });
    assert_eq!(text.matches("sql on db").count(), 1);
    let attempts = "Attempt 1 failed\n  connection refused\n\nAttempt 2 failed in the same way\n";
    assert!(text.ends_with(attempts), "{text}");
}

#[test]
fn diffs() {
    let list = |changed: &[u32]| {
        let item = |n| if changed.contains(&n) { format!("{n}!") } else { n.to_string() };
        (1..=100).map(item).collect::<Vec<_>>().join("\n")
    };
    let long = |middle| format!("{}{middle}{}", "a".repeat(900), "z".repeat(900));
    let pairs = [
        ("201".into(), "500".into()),
        ("same".into(), "same".into()),
        (list(&[]), list(&[20, 70])),
        (long("X"), long("Y")),
        ("a\nb".into(), "a\r\nb\n".into()),
        ("ok".into(), "\x1b[1mok\u{200b}".into()),
        (list(&[]), "null".into()),
    ];
    let screens = pairs.map(|(expected, actual): (String, String)| {
        line::render(&diff::compare(Some(&expected), Some(&actual)), false)
    });
    assert_snapshot!(screens.join("===\n"));
}

#[test]
fn a_log_s_errors_stand_before_its_end() {
    let mut log = log(Some("app"), &["last"], 30);
    log.errors = vec![(3, "FATAL: no pool".into()), (4, "  at a".into())];
    let text = explain(&Outcome { logs: vec![log], ..failed(Failure::new("no"), vec![]) });
    let end = "│ … 2 earlier lines\n│ FATAL: no pool\n│   at a\n│ … 26 more lines\n│ last\n";
    assert!(text.ends_with(end), "{text}");
}

#[test]
fn a_long_log_shows_its_end_and_counts_the_rest() {
    let lines: Vec<_> = (1..=50).map(|n| format!("line {n}")).collect();
    let lines: Vec<_> = lines.iter().map(String::as_str).collect();
    let logs = vec![log(Some("app"), &lines, 100)];
    let text = explain(&Outcome { logs, ..failed(Failure::new("no"), vec![]) });
    assert!(text.contains("app.log\n│ … 130 earlier lines\n│ line 31\n"), "{text}");
    assert!(text.ends_with("│ line 50\n"), "{text}");
}
