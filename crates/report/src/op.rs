//! The op behind a failure: what was asked, and what came back.

use forkspec_model::event::{Detail, Event, Failure, Text};
use serde_json::Value;

use crate::line::{self, BOLD, CYAN, DIM, Line, PLAIN};
use crate::{text, units};

const PAYLOAD_LINES: usize = 5;
const MOVE_LINES: usize = 10;
const LABEL_WIDTH: usize = 10;

/// Follows `failure` back through the `events` of the same attempt.
pub fn behind(failure: &Failure, events: &[Event], columns: usize) -> Vec<Line> {
    let find = |seq: Option<u32>| events.iter().find(|event| Some(event.seq) == seq);
    let (heading, op) = match find(failure.seq) {
        Some(Event { detail: Detail::Assertion { source_seq, path, .. }, .. }) => {
            let heading = match path.as_slice() {
                [] => Line::new(BOLD, "The value came from"),
                _ => Line::new(BOLD, "The value is ").add(CYAN, access(path)).add(BOLD, " of"),
            };
            (heading, find(*source_seq))
        }
        Some(op) if op.duration_ms.is_none() => (Line::new(BOLD, "This op never ended"), Some(op)),
        Some(op) => (Line::new(BOLD, "This op threw"), Some(op)),
        None => (Line::new(BOLD, "The last op was"), events.iter().rfind(|event| is_op(event))),
    };
    let Some(op) = op else { return Vec::new() };

    let card = Card::new(failure, columns);
    let mut lines = card.describe(op);
    if matches!(op.detail, Detail::Poll { .. } | Detail::Step { .. }) {
        let inner = events.iter().rfind(|event| event.parent_seq == Some(op.seq) && is_op(event));
        if let Some(inner) = inner {
            lines.push(Line::new(DIM, "the last op in it was"));
            lines.extend(line::indent(card.describe(inner), 2));
        }
    }
    [vec![heading], line::indent(lines, 2)].concat()
}

/// The test's moves of the clock, which explain the times in all else that is shown.
pub fn clock_moves(events: &[Event]) -> Vec<Line> {
    let moved = events.iter().filter(|event| event.duration_ms.is_some() && event.error.is_none());
    let moves = Vec::from_iter(moved.filter_map(|event| {
        let Detail::Clock { action, argument, from, to, .. } = &event.detail else { return None };
        let times = Line::new(PLAIN, units::time(from)).add(DIM, " → ").add(BOLD, units::time(to));
        Some(times.add(DIM, format!("  {action}({argument})")).clip(200))
    }));
    if moves.is_empty() {
        return moves;
    }
    let heading = Line::new(BOLD, "The clock was moved");
    [vec![heading], line::indent(line::first(moves, MOVE_LINES), 2)].concat()
}

fn is_op(event: &Event) -> bool {
    !matches!(event.detail, Detail::Assertion { .. } | Detail::Step { .. })
}

/// A path as JavaScript would read it: `body.items[0]`.
fn access(path: &[String]) -> String {
    let mut access = String::new();
    for key in path {
        let is_name = key.chars().all(|c| c.is_alphanumeric() || "_$<>".contains(c));
        access += &match key {
            _ if key.parse::<i64>().is_ok() => format!("[{key}]"),
            _ if key.is_empty() || !is_name => format!("[{}]", Value::from(key.as_str())),
            _ if access.is_empty() => key.clone(),
            _ => format!(".{key}"),
        };
    }
    access
}

pub struct Card<'a> {
    failure: &'a Failure,
    /// The room for a payload, beside its label.
    columns: usize,
}

impl<'a> Card<'a> {
    pub fn new(failure: &'a Failure, columns: usize) -> Self {
        Self { failure, columns: columns.saturating_sub(LABEL_WIDTH + 4).clamp(20, 120) }
    }

    // Headers are left out: they are where credentials travel, and CI logs are widely read.
    fn describe(&self, op: &Event) -> Vec<Line> {
        let (title, result, fields) = match &op.detail {
            Detail::Http { method, url, request_body, status, response_body, .. } => (
                format!("{method} {url}"),
                status.map(|status| status.to_string()),
                vec![self.text("request", request_body), self.text("response", response_body)],
            ),
            Detail::Fake {
                fake, caller, method, url, request_body, status, response_body, ..
            } => (
                format!(
                    "{method} {url}, from {} to the fake {fake}",
                    caller.as_deref().unwrap_or("the test")
                ),
                status.map(|status| status.to_string()),
                vec![self.text("request", request_body), self.text("response", response_body)],
            ),
            Detail::Control { action, services } => {
                (format!("{action}({})", services.join(", ")), None, vec![])
            }
            Detail::Clock { action, argument, from, to, .. } => (
                format!("clock.{action}({argument})"),
                None,
                vec![self.field("from", &units::time(from)), self.field("to", &units::time(to))],
            ),
            Detail::Browser { session, action, target, args, url, value } => (
                format!("{}.{action}({})", target.as_ref().unwrap_or(session), values(args, ", ")),
                None,
                vec![self.optional("page", url), self.text("value", value)],
            ),
            Detail::Terminal { service, action, input, screen, exit_code, .. } => (
                format!("terminal in {service}: {action}"),
                exit_code.map(|code| format!("exit {code}")),
                vec![self.optional("input", input), self.text("screen", screen)],
            ),
            Detail::Sql { service, query, params, rows, row_count } => (
                format!("sql on {service}"),
                row_count.map(|rows| units::count(rows as usize, "row")),
                vec![
                    self.field("query", query),
                    self.field("params", &values(params, ", ")),
                    self.field("rows", &values(rows, "\n")),
                ],
            ),
            Detail::Exec { service, command, exit_code, stdout, stderr } => (
                format!("exec in {service}"),
                exit_code.map(|code| format!("exit {code}")),
                vec![
                    self.field("command", command),
                    self.text("stdout", stdout),
                    self.text("stderr", stderr),
                ],
            ),
            Detail::Poll { label, attempts, value } => (
                format!("poll \"{label}\""),
                Some(units::count(*attempts as usize, "attempt")),
                vec![self.text("value", value)],
            ),
            Detail::Step { label } => (format!("step \"{label}\""), None, vec![]),
            Detail::Traffic { counts, summary } => {
                let lines = summary.iter().flat_map(|it| it.text.lines());
                let lines =
                    lines.map(|line| Line::new(PLAIN, line).clip(self.columns + LABEL_WIDTH));
                (
                    "traffic".into(),
                    counts.clone(),
                    vec![line::first(lines.collect(), PAYLOAD_LINES)],
                )
            }
            Detail::Logs { service, output } => {
                (format!("logs of {service}"), None, vec![self.text("output", output)])
            }
            Detail::ReadFile { path, content } => {
                (format!("readFile {path}"), None, vec![self.text("content", content)])
            }
            Detail::Helper { service, name, args, value } => (
                format!("{service}.{name}({})", values(args, ", ")),
                None,
                vec![self.text("value", value)],
            ),
            Detail::Assertion { matcher, .. } => (matcher.clone(), None, vec![]),
        };

        let mut title = Line::new(PLAIN, title).clip(200);
        if let Some(result) = result {
            title = title.add(DIM, " → ").add(BOLD, result);
        }
        if let Some(ms) = op.duration_ms {
            title = title.add(DIM, format!("  {}", units::duration(ms.round() as u64)));
        }
        let mut lines = [vec![title], fields.concat()].concat();
        if let Some(error) = op.error.as_ref().filter(|e| !self.failure.message.contains(*e)) {
            lines.extend(self.field("error", error));
        }
        let place = op.location.as_ref().filter(|&at| Some(at) != self.failure.location.as_ref());
        lines.extend(
            place.map(|at| Line::new(DIM, "at").pad(LABEL_WIDTH).add(CYAN, at.to_string())),
        );
        lines
    }

    pub fn text(&self, label: &str, payload: &Option<Text>) -> Vec<Line> {
        match payload {
            Some(Text { text, truncated: true }) => self.field(label, &format!("{text}…")),
            Some(Text { text, .. }) => self.field(label, text),
            None => Vec::new(),
        }
    }

    fn optional(&self, label: &str, payload: &Option<String>) -> Vec<Line> {
        self.field(label, payload.as_deref().unwrap_or_default())
    }

    pub fn field(&self, label: &str, payload: &str) -> Vec<Line> {
        let mut source = text::output_lines(payload);
        source.retain(|line| !line.trim().is_empty());
        // A query in a template literal carries the indentation of the code around it.
        let margin = |line: &String| line.len() - line.trim_start_matches(' ').len();
        let margin = source.iter().map(margin).min().unwrap_or(0);
        let mut lines = Vec::new();
        for line in &source {
            let line = text::escape(&line[margin..]);
            lines.extend(text::wrap(&line, self.columns).map(|piece| Line::new(PLAIN, piece)));
        }
        line::labelled(Line::new(DIM, label).pad(LABEL_WIDTH), line::first(lines, PAYLOAD_LINES))
    }
}

fn values(values: &[Value], separator: &str) -> String {
    values.iter().map(Value::to_string).collect::<Vec<_>>().join(separator)
}
