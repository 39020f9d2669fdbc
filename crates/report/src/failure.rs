//! Why a test failed, from the message down to the logs.

mod traffic;

use forkspec_model::event::{AttachmentKind, Detail, Event, Failure};
use forkspec_model::run::{Attachment, Outcome, ServiceLog, Status, UnknownHost};

use self::traffic::faults;
use crate::line::{self, BOLD, CYAN, DIM, EVIDENCE_WIDTH, Line, PLAIN, RED, YELLOW};
use crate::{diff, op, source, units};

const MESSAGE_LINES: usize = 30;
const STACK_LINES: usize = 8;
const LOG_LINES: usize = 20;

/// Every attempt of a failed or flaky test.
pub fn attempts(outcome: &Outcome, columns: usize) -> Vec<Line> {
    let mut blocks = vec![last_attempt(outcome, columns)];
    for (index, error) in outcome.earlier_errors.iter().enumerate() {
        let heading = Line::new(YELLOW.bold(), format!("Attempt {} failed", index + 1));
        let repeats = |last: &Failure| Failure { seq: error.seq, ..last.clone() } == *error;
        blocks.push(match &outcome.error {
            Some(last) if repeats(last) => vec![heading.add(YELLOW, " in the same way")],
            _ => {
                [vec![heading], line::indent(earlier_attempt(error, columns.saturating_sub(2)), 2)]
                    .concat()
            }
        });
    }
    line::paragraphs(blocks)
}

pub fn last_attempt(outcome: &Outcome, columns: usize) -> Vec<Line> {
    let cause = match (&outcome.error, &outcome.reason) {
        (Some(error), _) => explain(error, &outcome.events, columns),
        (None, Some(reason)) => line::block(PLAIN, reason),
        (None, None) => Vec::new(),
    };
    let logs = outcome.logs.iter().map(log);
    line::paragraphs(
        [faults(outcome, columns), cause, unknown_hosts(&outcome.unknown_hosts)]
            .into_iter()
            .chain(logs)
            .chain([files(outcome), stored_state(outcome)]),
    )
}

/// Time has passed outside a stored state, which may be the failure's whole cause. It may be
/// no more than one service that the boot kept.
fn stored_state(outcome: &Outcome) -> Vec<Line> {
    let age = outcome.state_age_ms.filter(|_| outcome.status == Status::Failed).map(units::age);
    let words =
        |age| format!("Some of its state was stored {age} ago. --no-cache=snapshots boots afresh.");
    age.map(|age| Line::new(YELLOW, words(age))).into_iter().collect()
}

/// Which names nothing answered to, and how to fake them.
pub fn unknown_hosts<'a>(hosts: impl IntoIterator<Item = &'a UnknownHost>) -> Vec<Line> {
    let hosts: Vec<_> = hosts.into_iter().collect();
    let asked = hosts.iter().map(|UnknownHost { service, hostname, apart }| {
        let who = service.as_ref().map_or("the test".into(), |name| format!("service {name:?}"));
        let which = if *apart { "is on none of its networks" } else { "nothing answers to" };
        Line::new(YELLOW, format!("{who} looked up {hostname}, which {which}"))
    });
    let help = match hosts.iter().min_by_key(|host| host.apart) {
        None => return Vec::new(),
        Some(UnknownHost { apart: true, .. }) => {
            "help: give the two a common network, or expect this in `blockedHosts`".into()
        }
        Some(UnknownHost { hostname, .. }) => format!(
            "help: fake it with defineFake({{ hostnames: [{hostname:?}], ... }}) in `fakes`, or list it in `allowedHosts` or `blockedHosts`"
        ),
    };
    [line::first(asked.collect(), STACK_LINES), vec![Line::new(DIM, help)]].concat()
}

/// Those that a person or a script can read as they are.
fn files(outcome: &Outcome) -> Vec<Line> {
    let file = |attachment: &Attachment| {
        let label = match attachment.kind {
            AttachmentKind::Replay | AttachmentKind::Cast => return None,
            AttachmentKind::Screenshot => "screenshot",
            AttachmentKind::Accessibility => "accessibility tree",
            AttachmentKind::Console => "console errors",
            AttachmentKind::Requests => "failed requests",
            AttachmentKind::Comparison => "picture",
            AttachmentKind::Attached => "attached",
        };
        Some(Line::new(DIM, label).pad(20).add(CYAN, &attachment.path))
    };
    outcome.attachments.iter().filter_map(file).collect()
}

/// An outcome has only the last attempt's events, where this error's `seq` would name the wrong op.
pub fn earlier_attempt(error: &Failure, columns: usize) -> Vec<Line> {
    explain(error, &[], columns)
}

fn explain(failure: &Failure, events: &[Event], columns: usize) -> Vec<Line> {
    let others = failure.others.iter().map(|other| {
        let inner = explain_one(other, events, columns.saturating_sub(2));
        [vec![Line::new(BOLD, "Also failed")], line::indent(inner, 2)].concat()
    });
    let own = explain_one(failure, events, columns);
    line::paragraphs([own].into_iter().chain(others).chain([op::clock_moves(events)]))
}

fn explain_one(failure: &Failure, events: &[Event], columns: usize) -> Vec<Line> {
    let mut message = line::first(line::block(RED, &failure.message), MESSAGE_LINES);
    message.extend(circumstances(failure, events));
    let mut place =
        failure.location.as_ref().map(|at| source::excerpt(at, columns)).unwrap_or_default();
    place.extend(callers(failure));
    line::paragraphs([
        message,
        place,
        diff::compare(failure.expected.as_deref(), failure.actual.as_deref()),
        op::behind(failure, events, columns),
    ])
}

/// The user's own words for a failed assertion, and the steps that it was in.
fn circumstances(failure: &Failure, events: &[Event]) -> Vec<Line> {
    let find = |seq: Option<u32>| events.iter().find(|event| Some(event.seq) == seq);
    let Some(event) = find(failure.seq) else { return Vec::new() };
    let mut lines = match &event.detail {
        Detail::Assertion { message: Some(words), .. } if !failure.message.contains(words) => {
            line::first(line::block(PLAIN, words), MESSAGE_LINES)
        }
        _ => Vec::new(),
    };
    let parent = |child: &Event| find(child.parent_seq).filter(|parent| parent.seq < child.seq);
    for outer in std::iter::successors(parent(event), |child| parent(child)).take(STACK_LINES) {
        match &outer.detail {
            Detail::Step { label } => lines.push(Line::new(DIM, format!("in step \"{label}\""))),
            Detail::Poll { label, .. } => {
                lines.push(Line::new(DIM, format!("in poll \"{label}\"")))
            }
            _ => {}
        }
    }
    lines
}

/// The stack, less the frame that the excerpt shows.
fn callers(failure: &Failure) -> Vec<Line> {
    let shown = failure.location.as_ref().map(ToString::to_string);
    let frames = failure.stack.iter().flat_map(|stack| stack.lines()).map(str::trim);
    let mut frames = frames.filter(|frame| !frame.is_empty()).peekable();
    frames.next_if(|frame| shown.as_ref().is_some_and(|shown| frame.contains(shown)));
    let frames = frames.map(|frame| format!("from {}", frame.trim_start_matches("at ")));
    line::first(frames.map(|frame| Line::new(DIM, frame)).collect(), STACK_LINES)
}

fn log(log: &ServiceLog) -> Vec<Line> {
    let mut heading = match &log.service {
        Some(service) => Line::new(BOLD, format!("{service} logged")),
        None => Line::new(BOLD, "The test logged"),
    };
    if let Some(path) = &log.path {
        heading = heading.add(PLAIN, "  ").add(CYAN, path);
    }
    let all = line::block(PLAIN, &log.lines.join("\n"));
    let cut = all.len().saturating_sub(LOG_LINES);
    let omitted = log.omitted.saturating_add(cut);
    let gap = |count, noun| {
        (count > 0).then(|| Line::new(DIM, format!("… {}", units::count(count, noun))))
    };
    let (mut shown, mut done, mut noun) = (Vec::new(), 0, "earlier line");
    for (number, error) in log.errors.iter().take(LOG_LINES) {
        shown.extend(gap(number.saturating_sub(done).saturating_sub(1), noun));
        shown.extend(line::block(PLAIN, error).into_iter().take(1));
        (done, noun) = (*number, "more line");
    }
    shown.extend(gap(omitted.saturating_sub(done), noun));
    let shown = shown.into_iter().chain(all.into_iter().skip(cut));
    let shown = shown.map(|line| Line::new(DIM, "│ ").join(line.clip(EVIDENCE_WIDTH)));
    [heading].into_iter().chain(shown).collect()
}
