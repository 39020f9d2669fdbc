//! Puts each exchange under the request that caused it, and under an op of the test.

use std::collections::{BTreeSet, HashMap};

use forkspec_model::event::{Detail, Event};
use forkspec_model::traffic::{Call, Exchange, Traffic};

use crate::log::Found;
use crate::shape::{shape, target};

/// A record has the last of a test's exchanges, the first faults, and what led to those.
const RECORDED: usize = 2000;
const RECORDED_FAULTS: usize = 100;
/// Of more requests at once, none is taken for a cause.
const CANDIDATES: usize = 64;
/// How far an op's times and a packet's may disagree.
const SKEW_MS: f64 = 5.0;
/// A browser's op whose name begins like this only looks or waits.
const LOOKING: [&str; 14] = [
    "to",
    "not.",
    "wait",
    "is",
    "get",
    "all",
    "inner",
    "text",
    "count",
    "title",
    "url",
    "content",
    "inputValue",
    "screenshot",
];

/// The traffic as a record has it. `events` are those of the same attempt.
pub fn arrange(Found { mut traffic, clues }: Found, events: &[Event]) -> Traffic {
    let exchanges = &mut traffic.exchanges[..];
    let mut acting = Vec::from_iter(events.iter().filter(|event| acts(event)));
    acting.sort_by(|a, b| a.start_ms.total_cmp(&b.start_ms));
    let (mut open, mut claimed, mut first_of) =
        (Vec::<usize>::new(), BTreeSet::new(), HashMap::new());
    for index in 0..exchanges.len() {
        open.retain(|&it| clues[it].1 >= exchanges[index].start_ms);
        let parent =
            cause(index, &open, exchanges, &clues).map(|it| (exchanges[it].id, exchanges[it].op));
        let own = &mut exchanges[index];
        let begun = |slack: f64| {
            &acting[..acting.partition_point(|it| it.start_ms <= own.start_ms + slack)]
        };
        let mut fetches = begun(SKEW_MS).iter().filter(|op| is_fetch_of(op, own));
        let fetch = fetches.find(|op| claimed.insert(op.seq));
        let by_time = fetch.or(begun(0.0).last()).map(|op| op.seq);
        (own.is_op, own.parent) = (fetch.is_some(), parent.map(|(id, _)| id));
        own.op = parent.map_or(by_time, |(_, op)| op);
        // One with children, or one that failed, has more to say than its shape.
        if !matches!(own.call, Call::Http { .. }) {
            let kin = (own.op, own.parent, own.from.clone(), own.to.clone(), own.error.is_some());
            let first = *first_of.entry((kin, shape(&own.call))).or_insert(own.id);
            own.like = Some(first).filter(|first| *first != own.id);
        } else {
            open.push(index);
        }
    }
    trim(&mut traffic);
    traffic
}

/// Whether an op can set the stack going.
fn acts(event: &Event) -> bool {
    match &event.detail {
        Detail::Browser { action, .. } => !LOOKING.iter().any(|start| action.starts_with(start)),
        Detail::Http { .. }
        | Detail::Control { .. }
        | Detail::Clock { .. }
        | Detail::Terminal { .. }
        | Detail::Exec { .. }
        | Detail::Poll { .. }
        | Detail::Helper { .. } => true,
        _ => false,
    }
}

fn is_fetch_of(op: &Event, exchange: &Exchange) -> bool {
    let (Detail::Http { method, url, .. }, Call::Http { method: sent, url: asked, .. }, None) =
        (&op.detail, &exchange.call, &exchange.from)
    else {
        return false;
    };
    let is_running =
        op.duration_ms.is_none_or(|ms| exchange.start_ms <= op.start_ms + ms + SKEW_MS);
    is_running && method.eq_ignore_ascii_case(sent) && target(url) == target(asked)
}

/// The one `open` request that the sender of an exchange can have been working for.
fn cause(
    index: usize,
    open: &[usize],
    all: &[Exchange],
    clues: &[(Option<String>, f64)],
) -> Option<usize> {
    let own = &all[index];
    let to_sender = open.iter().copied().filter(|&it| Some(&all[it].to) == own.from.as_ref());
    let mut left = Vec::from_iter(to_sender.take(CANDIDATES + 1));
    if left.len() > CANDIDATES {
        return None;
    }
    let waiting: BTreeSet<_> = left.iter().filter_map(|&it| all[it].parent).collect();
    let end = own.start_ms + own.duration_ms.unwrap_or(0.0);
    let tests: [&dyn Fn(usize) -> bool; 4] = [
        &|it| clues[index].0.is_some() && clues[it].0 == clues[index].0,
        // A proxy in front of the application, in the same service.
        &|it| !waiting.contains(&all[it].id),
        &|it| match (&all[it].call, &own.call) {
            (Call::Http { url: outer, .. }, Call::Http { url, .. }) => target(outer) == target(url),
            _ => false,
        },
        &|it| clues[it].1 >= end,
    ];
    for test in tests {
        if left.iter().any(|&it| test(it)) {
            left.retain(|&it| test(it));
        }
    }
    if let [only] = left[..] { Some(only) } else { None }
}

/// Ids count from 1, in the order of the exchanges.
fn trim(Traffic { exchanges, gaps, .. }: &mut Traffic) {
    let Some(early) = exchanges.len().checked_sub(RECORDED) else { return };
    let faults = exchanges[..early].iter().filter(|it| it.is_fault).take(RECORDED_FAULTS);
    let mut kept: BTreeSet<_> = faults.chain(&exchanges[early..]).map(|it| it.id).collect();
    for exchange in exchanges.iter().rev() {
        if kept.contains(&exchange.id) {
            kept.extend(exchange.parent.into_iter().chain(exchange.like));
        }
    }
    let omitted = exchanges.len() - kept.len();
    exchanges.retain(|it| kept.contains(&it.id));
    gaps.extend((omitted > 0).then(|| {
        format!("{omitted} earlier calls are left out: a record has a test's last 2,000")
    }));
}
