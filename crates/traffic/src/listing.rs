//! Traffic as plain text.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use forkspec_model::traffic::{Exchange, Traffic};

use crate::shape::shape;

const SUMMARY_LINES: usize = 20;

/// A line for each exchange, set in as far as it has causes, and then what is missing.
pub fn listing(Traffic { exchanges, unread, gaps }: &Traffic) -> String {
    let mut depths = BTreeMap::new();
    let line = |exchange: &Exchange| {
        let depth = exchange.parent.and_then(|id| depths.get(&id)).map_or(0, |outer| outer + 2);
        depths.insert(exchange.id, depth);
        let answer = exchange.error.clone().or(exchange.answer()).unwrap_or_default();
        let what = format!("{}  {}  {answer}", exchange.route(), exchange.question());
        let words = Vec::from_iter(what.split_whitespace()).join(" ");
        format!("{:>9.1} ms  {:depth$}{words}\n", exchange.start_ms, "")
    };
    let notes = unread.iter().map(ToString::to_string).chain(gaps.iter().cloned());
    exchanges.iter().map(line).chain(notes.map(|note| note + "\n")).collect()
}

/// A line for each shape, the most frequent first.
pub fn summary(exchanges: &[Exchange]) -> String {
    let mut counts = BTreeMap::<_, (usize, u32)>::new();
    for exchange in exchanges {
        let what = format!("{}  {}", exchange.route(), shape(&exchange.call));
        counts.entry(what).or_insert((0, exchange.id)).0 += 1;
    }
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|&(_, (count, first))| (Reverse(count), first));
    let lines = counts.iter().map(|(what, (count, _))| format!("{count} × {what}"));
    let more = counts.len().checked_sub(SUMMARY_LINES).filter(|more| *more > 0);
    let more = more.map(|more| format!("… and {more} more"));
    Vec::from_iter(lines.take(SUMMARY_LINES).chain(more)).join("\n")
}
