//! The end of a run: each failure in full, then the totals.

use anstyle::Style;
use forkspec_model::exit_code;
use forkspec_model::run::{Outcome, RunRecord, Status, Step, TestRecord};

use crate::line::{self, BOLD, CYAN, DIM, GREEN, Line, PLAIN, RED, YELLOW};
use crate::stream::{self, PLAIN_COLUMNS, Sink};
use crate::tree::{Tree, title};
use crate::{failure, units};

const LABEL_WIDTH: usize = 9;
const RECAP_LINES: usize = 10;

/// How a status is shown. The marks differ in shape, so that none depends on colour.
pub struct Look {
    pub mark: &'static str,
    pub tag: &'static str,
    pub word: &'static str,
    pub style: Style,
}

pub fn look(status: Status) -> Look {
    let (mark, tag, word, style) = match status {
        Status::Passed => ("✓", "PASS", "passed", GREEN),
        Status::Failed => ("✗", "FAIL", "failed", RED.bold()),
        Status::Flaky => ("~", "FLAKY", "flaky", YELLOW),
        Status::Blocked => ("⊘", "BLOCKED", "blocked", YELLOW),
        Status::Skipped => ("-", "SKIP", "skipped", DIM),
        Status::Unaffected => ("=", "SKIP", "unaffected", DIM),
        Status::Reused => ("↺", "REUSED", "reused", DIM),
    };
    Look { mark, tag, word, style }
}

/// What there is to say about a result besides its times; often nothing.
pub fn note(outcome: &Outcome) -> String {
    let reason = outcome.reason.as_deref().unwrap_or_default();
    match outcome.status {
        Status::Blocked | Status::Skipped | Status::Unaffected | Status::Reused => {
            with_reason(look(outcome.status).word, reason)
        }
        Status::Flaky => format!("passed on attempt {}", outcome.earlier_errors.len().max(1) + 1),
        Status::Passed | Status::Failed => reason.to_owned(),
    }
}

pub fn with_reason(word: &str, reason: &str) -> String {
    if reason.is_empty() { word.to_owned() } else { format!("{word}: {reason}") }
}

/// How many tests have each status.
pub struct Counts(Vec<Status>);

impl Counts {
    pub fn new(statuses: impl Iterator<Item = Status>) -> Self {
        Self(statuses.collect())
    }

    pub fn of(&self, status: Status) -> usize {
        self.0.iter().filter(|&&other| other == status).count()
    }

    pub fn total(&self) -> usize {
        self.0.len()
    }

    pub fn not_run(&self) -> usize {
        self.0.iter().filter(|status| !status.ran()).count()
    }

    /// `1 failed, 9 passed`. Failures come first, where a narrow window still shows them.
    pub fn line(&self) -> Line {
        use Status::{Blocked, Failed, Flaky, Passed, Reused, Skipped, Unaffected};
        let order = [Failed, Passed, Flaky, Blocked, Skipped, Reused, Unaffected];
        let counts = order.map(|status| (self.of(status), status));
        let mut line = Line::default();
        for (number, status) in counts.into_iter().filter(|(number, _)| *number > 0) {
            let Look { word, style, .. } = look(status);
            let comma = if line.width() > 0 { ", " } else { "" };
            line = line.add(PLAIN, comma).add(style, format!("{number} {word}"));
        }
        line
    }
}

fn with_status(record: &RunRecord, status: Status) -> impl Iterator<Item = &TestRecord> {
    record.tests.iter().filter(move |test| test.outcome.status == status)
}

/// What passing tests looked up in vain, then flaky tests, then failed ones,
/// which thus end up nearest to the prompt.
pub fn failures(record: &RunRecord, tree: &Tree, columns: usize) -> Vec<Line> {
    let tests = with_status(record, Status::Flaky).chain(with_status(record, Status::Failed));
    let passed = with_status(record, Status::Passed).flat_map(|test| &test.outcome.unknown_hosts);
    let unknown = failure::unknown_hosts(passed.collect::<std::collections::BTreeSet<_>>());
    line::paragraphs([unknown].into_iter().chain(tests.map(|TestRecord { test, outcome }| {
        let Look { tag, style, .. } = look(outcome.status);
        let heading = Line::new(style.bold(), tag).add(PLAIN, " ").add(BOLD, title(test));
        let rule = "─".repeat(columns.min(PLAIN_COLUMNS).saturating_sub(heading.width() + 2));
        let mut lines = vec![heading.add(PLAIN, " ").add(DIM, rule)];
        let ancestors = tree.find(&test.id).and_then(|index| tree.ancestors(index));
        lines.extend(ancestors.map(|path| Line::new(DIM, format!("after {path}")).indent(2)));
        let attempts = failure::attempts(outcome, columns.saturating_sub(2));
        let shell = (outcome.status == Status::Failed).then(|| {
            let command = format!("forkspec shell {}", test.id);
            Line::new(DIM, "Look around where it ended: ").add(CYAN, command)
        });
        line::paragraphs([lines, line::indent(attempts, 2), line::indent(Vec::from_iter(shell), 2)])
    })))
}

/// The tests that the totals name by their status. The others are merely not selected.
pub fn counted(record: &RunRecord) -> impl Iterator<Item = &TestRecord> {
    record.tests.iter().filter(|one| one.test.selected || one.outcome.status == Status::Unaffected)
}

pub fn totals(record: &RunRecord) -> Vec<Line> {
    let counts = Counts::new(counted(record).map(|test| test.outcome.status));
    let mut tests = if counts.total() == 0 { Line::new(PLAIN, "none") } else { counts.line() };
    let unselected = record.tests.len() - counts.total();
    if unselected > 0 {
        tests = tests.add(DIM, format!(", {unselected} not selected"));
    }

    let recap = with_status(record, Status::Failed).map(|TestRecord { test, outcome }| {
        let place = outcome.error.as_ref().and_then(|error| error.location.as_ref());
        let place = place.or(test.location.as_ref()).map(ToString::to_string);
        Line::new(RED, title(test)).add(PLAIN, "  ").add(CYAN, place.unwrap_or_default())
    });
    let mut time = Line::new(PLAIN, units::duration(record.duration_ms));
    match record.exit_code {
        exit_code::INTERRUPTED => time = time.add(PLAIN, ", ").add(YELLOW.bold(), "interrupted"),
        exit_code::NOT_RUN => time = time.add(PLAIN, ", ").add(RED.bold(), "ended early"),
        _ => {}
    }
    let warnings = Line::new(YELLOW, format!("{}, above", record.warnings.len()));
    let rows = [
        ("Failed", line::first(recap.collect(), RECAP_LINES)),
        ("Tests", vec![tests]),
        ("Warnings", if record.warnings.is_empty() { vec![] } else { vec![warnings] }),
        ("Engine", vec![Line::new(PLAIN, record.engine.to_string()).add(DIM, medians(record))]),
        ("Time", vec![time]),
    ];
    let row = |(label, lines)| line::labelled(Line::new(DIM, label).pad(LABEL_WIDTH), lines);
    rows.into_iter().flat_map(row).collect()
}

/// One more row below the totals, on standard output.
pub fn print_total(label: &str, text: &str) {
    stream::stdout().print(&[Line::new(DIM, label).pad(LABEL_WIDTH).add(PLAIN, text)]);
}

fn medians(record: &RunRecord) -> String {
    let steps = [
        (Step::Boot, "boot"),
        (Step::Dump, "dump"),
        (Step::Restore, "restore"),
        (Step::Replay, "replay"),
    ];
    let medians = steps.into_iter().filter_map(|(step, name)| {
        let timings = record.timings.iter().filter(|timing| timing.step == step);
        let mut times: Vec<_> = timings.map(|timing| timing.duration_ms).collect();
        times.sort_unstable();
        let median = times.get(times.len() / 2)?.midpoint(times[(times.len() - 1) / 2]);
        let repeats = if times.len() > 1 { format!(" ×{}", times.len()) } else { String::new() };
        Some(format!("{name} {}{repeats}", units::duration(median)))
    });
    match medians.collect::<Vec<_>>().join(", ") {
        none if none.is_empty() => none,
        medians => format!(" (median {medians})"),
    }
}
