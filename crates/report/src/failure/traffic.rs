//! The calls inside the stack that failed during a test, each under the requests that led to it.

use std::cmp::Reverse;

use forkspec_model::event::{Detail, Event, Failure};
use forkspec_model::run::Outcome;
use forkspec_model::traffic::{Call, Exchange};

use crate::line::{self, BOLD, DIM, Line, PLAIN, RED};
use crate::op::Card;
use crate::units;

const FAULTS: usize = 3;
const CAUSES: usize = 4;
/// Postgres gives this for each query that follows a failed one in its transaction.
const ABORTED: &str = "(25P02)";

pub fn faults(outcome: &Outcome, columns: usize) -> Vec<Line> {
    let (Some(failure), all) = (&outcome.error, &outcome.traffic.exchanges) else {
        return Vec::new();
    };
    let parent =
        |child: &Exchange| all.iter().find(|it| Some(it.id) == child.parent && it.id < child.id);
    let mut faults = Vec::from_iter(all.iter().filter(|it| it.is_fault));
    // A 500 that a failed query explains is shown above that query.
    let explained = Vec::from_iter(faults.iter().filter_map(|it| it.parent));
    faults.retain(|it| !explained.contains(&it.id));
    // Those of the failure's own op come first, and then the latest: the stack got over the others.
    let own = source(failure, &outcome.events);
    let is_effect = |it: &Exchange| it.error.as_ref().is_some_and(|error| error.ends_with(ABORTED));
    faults.sort_by_key(|it| (is_effect(it), own.is_none() || it.op != own, Reverse(it.id)));
    let mut distinct = Vec::<(&Exchange, usize)>::new();
    for fault in faults {
        let is_same = |it: &Exchange| {
            (it.question(), &it.error, it.answer())
                == (fault.question(), &fault.error, fault.answer())
        };
        match distinct.iter_mut().take(FAULTS).find(|(it, _)| is_same(it)) {
            Some((_, count)) => *count += 1,
            None => distinct.push((fault, 1)),
        }
    }
    let mut lines = Vec::new();
    for &(fault, count) in distinct.iter().take(FAULTS) {
        let mut chain =
            Vec::from_iter(std::iter::successors(Some(fault), |it| parent(it)).take(CAUSES));
        chain.reverse();
        let last = 2 * (chain.len() - 1);
        for (depth, exchange) in chain.iter().enumerate() {
            let repeats = if exchange.id == fault.id { count } else { 1 };
            lines.push(title(exchange, repeats).indent(2 * depth));
        }
        let card = Card::new(failure, columns.saturating_sub(last + 2));
        lines.extend(line::indent(details(fault, &card), last + 2));
    }
    let more = distinct.len().checked_sub(FAULTS).filter(|more| *more > 0);
    lines.extend(more.map(|more| Line::new(DIM, format!("… and {more} more, in the timeline"))));
    if lines.is_empty() {
        return lines;
    }
    [vec![Line::new(BOLD, "Inside the stack, this failed")], line::indent(lines, 2)].concat()
}

/// The op that failed, or whose value did.
fn source(failure: &Failure, events: &[Event]) -> Option<u32> {
    match events.iter().find(|event| Some(event.seq) == failure.seq)? {
        Event { detail: Detail::Assertion { source_seq, .. }, .. } => *source_seq,
        op => Some(op.seq),
    }
}

fn title(exchange: &Exchange, count: usize) -> Line {
    let question = match exchange.call {
        Call::Sql { .. } => "sql".into(),
        _ => exchange.question(),
    };
    let mut title = Line::new(DIM, exchange.route()).add(PLAIN, format!("  {question}")).clip(200);
    if let Some(answer) = exchange.answer().filter(|_| matches!(exchange.call, Call::Http { .. })) {
        title =
            title.add(DIM, " → ").add(if exchange.is_fault { RED.bold() } else { BOLD }, answer);
    }
    if count > 1 { title.add(DIM, format!("  {}", units::count(count, "time"))) } else { title }
}

fn details(fault: &Exchange, card: &Card) -> Vec<Line> {
    let own = match &fault.call {
        Call::Http { request_body, response_body, .. } => {
            [card.text("request", request_body), card.text("response", response_body)]
        }
        Call::Sql { query, params, .. } => {
            let params = params.iter().map(|it| serde_json::Value::from(it.as_deref()).to_string());
            [card.field("query", query), card.field("params", &Vec::from_iter(params).join(", "))]
        }
        Call::Redis { .. } | Call::Connect { .. } => Default::default(),
    };
    [own.concat(), card.field("error", fault.error.as_deref().unwrap_or_default())].concat()
}
