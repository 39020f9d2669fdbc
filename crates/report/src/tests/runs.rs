//! Events to feed the reports with. A test's id is its name.

use forkspec_model::event::{Event, Failure};
use forkspec_model::run::{
    End, EngineKind, Outcome, PlannedTest, RunEvent, RunRecord, ServiceLog, Status, Step, Timing,
};
use forkspec_model::{Location, Problem};
use serde_json::{Value, json};

use crate::RecordBuilder;

pub fn record(events: &[RunEvent]) -> RunRecord {
    let mut recorder = RecordBuilder::default();
    events.iter().for_each(|event| recorder.event(event));
    recorder.finish()
}

pub fn at(line: u32, column: u32, text: &str) -> Option<Location> {
    Some(Location { file: "forkspec/feeds.ts".into(), line, column, text: Some(text.into()) })
}

pub fn test(name: &str, parent: Option<&str>) -> PlannedTest {
    PlannedTest {
        id: name.into(),
        name: name.into(),
        group: vec![],
        parent: parent.map(Into::into),
        location: at(7, 1, "env.test("),
        tags: vec![],
        selected: true,
        skip: None,
        prerequisite: false,
        because: None,
    }
}

pub fn planned(tests: Vec<PlannedTest>) -> RunEvent {
    RunEvent::Planned { environment: "reader".into(), tests, jobs: 2 }
}

pub fn task(name: &str) -> RunEvent {
    RunEvent::TaskStarted { task: name.into() }
}

pub fn output(name: &str, line: &str) -> RunEvent {
    RunEvent::TaskOutput { task: name.into(), line: line.into() }
}

pub fn done(name: &str, duration_ms: u64) -> RunEvent {
    RunEvent::TaskFinished { task: name.into(), duration_ms }
}

pub fn started(id: &str) -> RunEvent {
    RunEvent::TestStarted { id: id.into() }
}

pub fn finished(id: &str, outcome: Outcome) -> RunEvent {
    RunEvent::TestFinished { id: id.into(), outcome: Box::new(outcome) }
}

pub fn end(end: End) -> RunEvent {
    RunEvent::Finished { end, duration_ms: 4_250 }
}

pub fn passed(duration_ms: u64, fork_ms: Option<u64>) -> Outcome {
    Outcome { reason: None, duration_ms, fork_ms, ..Outcome::not_run(Status::Passed, "") }
}

pub fn failed(error: Failure, events: Vec<Event>) -> Outcome {
    Outcome { status: Status::Failed, error: Some(error), events, ..passed(48, Some(96)) }
}

/// An event as the harness sends it; `fields` may leave out what is usual.
pub fn event(seq: u32, fields: Value) -> Event {
    let mut event = json!({ "seq": seq, "startMs": 0, "durationMs": 12 });
    event.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    serde_json::from_value(event).unwrap()
}

pub fn text(text: &str) -> Value {
    json!({ "text": text, "truncated": false })
}

pub fn assertion(seq: u32, source: u32, path: &[&str]) -> Event {
    let fields = json!({
        "kind": "assertion", "matcher": "toEqual", "passed": false, "sourceSeq": source, "path": path,
    });
    event(seq, fields)
}

pub fn log(service: Option<&str>, lines: &[&str], omitted: usize) -> ServiceLog {
    ServiceLog {
        service: service.map(Into::into),
        lines: lines.iter().map(|&line| line.into()).collect(),
        omitted,
        errors: Vec::new(),
        path: service.map(|service| format!(".forkspec/runs/1/3fa9/{service}.log")),
    }
}

pub fn not_ready() -> Problem {
    Problem::new("service \"app\" was not ready after 30 s")
        .detail("GET http://app:3000/health was refused 58 times")
        .detail("last output:\n  \x1b[32mlistening\x1b[0m on 127.0.0.1:3000")
        .help("listen on 0.0.0.0")
}

fn wrong_entry() -> Outcome {
    let request = json!({
        "kind": "http", "method": "PUT", "url": "http://app:8080/v1/entries", "status": 200,
        "requestHeaders": [["authorization", "Bearer hunter2"]], "responseHeaders": [],
        "requestBody": text(r#"{"ids":[4],"status":"read"}"#),
        "responseBody": text(r#"{"entries":[{"id":4,"status":"unread"}]}"#),
        "location": at(29, 21, "const res = await ctx.fetch(url, init);"),
    });
    let error = Failure {
        message: "expect(actual).toEqual(expected)".into(),
        location: at(31, 27, "  expect(body.entries[0]).toEqual({ id: 4, status: \"read\" });"),
        stack: Some("at isRead (forkspec/feeds.ts:31:27)\nat forkspec/feeds.ts:52:9".into()),
        callers: None,
        others: Vec::new(),
        expected: Some("{\n  id: 4,\n  status: \"read\",\n}".into()),
        actual: Some("{\n  id: 4,\n  status: \"unread\",\n}".into()),
        seq: Some(2),
    };
    let logs = vec![
        log(Some("app"), &["INFO PUT /v1/entries", "\x1b[33mWARN\x1b[0m unknown field ids"], 12),
        log(None, &["entry 4"], 0),
    ];
    let events = vec![event(1, request), assertion(2, 1, &["body", "entries", "0"])];
    Outcome { logs, ..failed(error, events) }
}

pub fn suite() -> Vec<PlannedTest> {
    vec![
        test("signs up", None),
        PlannedTest { tags: vec!["smoke".into()], ..test("adds a feed", Some("signs up")) },
        test("marks an entry read", Some("adds a feed")),
        test("hides read entries", Some("marks an entry read")),
        test("refreshes", Some("adds a feed")),
        PlannedTest { selected: false, ..test("exports", Some("adds a feed")) },
        PlannedTest { group: vec!["account".into()], ..test("logs out", Some("signs up")) },
        PlannedTest { skip: Some("needs mail".into()), ..test("resets a password", None) },
    ]
}

/// A run with every status, up to the moment when two tests are running.
pub fn first_half() -> Vec<RunEvent> {
    vec![
        planned(suite()),
        task("build app"),
        output("build app", "STEP 1/4: FROM forkspec/debian"),
        done("build app", 12_340),
        RunEvent::Engine(EngineKind::Criu),
        task("start app"),
        done("start app", 840),
        finished("exports", Outcome::not_run(Status::Skipped, "not selected")),
        finished("resets a password", Outcome::not_run(Status::Skipped, "needs mail")),
        started("signs up"),
        finished("signs up", passed(112, None)),
        started("adds a feed"),
        finished("adds a feed", passed(1_480, None)),
        started("marks an entry read"),
        started("refreshes"),
    ]
}

pub fn second_half() -> Vec<RunEvent> {
    let timed = |step, duration_ms| RunEvent::Timed(Timing { step, duration_ms });
    let timeout =
        Failure { location: at(60, 3, "  await refresh();"), ..Failure::new("timed out") };
    let flaky =
        Outcome { status: Status::Flaky, earlier_errors: vec![timeout], ..passed(7, Some(301)) };
    vec![
        RunEvent::Warning(
            Problem::new("the cache is nearly full").help("run forkspec cache prune"),
        ),
        timed(Step::Boot, 1_200),
        timed(Step::Dump, 300),
        timed(Step::Dump, 200),
        timed(Step::Restore, 900),
        timed(Step::Restore, 80),
        timed(Step::Restore, 90),
        finished("refreshes", flaky),
        finished("marks an entry read", wrong_entry()),
        finished("hides read entries", Outcome::not_run(Status::Blocked, "its parent failed")),
        started("logs out"),
        finished("logs out", passed(9, Some(88))),
        end(End::Completed),
    ]
}

pub fn whole_run() -> Vec<RunEvent> {
    [first_half(), second_half()].concat()
}

/// A test that fails on its parent's stored state, beside one that no change affects.
pub fn partial_run() -> Vec<RunEvent> {
    let stale = Outcome { state_age_ms: Some(754_000), ..failed(Failure::new("no"), vec![]) };
    vec![
        planned(vec![
            PlannedTest { prerequisite: true, ..test("signs up", None) },
            test("adds a feed", Some("signs up")),
            PlannedTest { selected: false, ..test("logs out", Some("signs up")) },
        ]),
        RunEvent::Note("building app again: src/feed.ts changed".into()),
        finished("logs out", Outcome::not_run(Status::Unaffected, "")),
        finished("signs up", Outcome::not_run(Status::Reused, "")),
        started("adds a feed"),
        finished("adds a feed", stale),
        RunEvent::Reach(vec!["src/feed.ts".into()]),
        RunEvent::Reach(vec!["src/feed.ts".into(), "db/1.sql".into()]),
        end(End::Completed),
    ]
}
