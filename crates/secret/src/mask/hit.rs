//! Places in a text, and what to do where they overlap.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

/// What is left of a part of a secret, beside a whole one, may be alike by chance up to here.
const TELLING_REST: usize = 8;

/// A part of a text, and the mark that takes its place.
pub type Edit = (Range<usize>, String);

pub struct Hit<T> {
    pub range: Range<usize>,
    pub what: T,
}

impl<T> Hit<T> {
    pub fn with<U>(&self, what: U) -> Hit<U> {
        Hit { range: self.range.clone(), what }
    }
}

/// In order, without those that are within another. Of two that are alike, the first stays.
pub fn outermost<T>(mut hits: Vec<Hit<T>>) -> Vec<Hit<T>> {
    hits.sort_by_key(|hit| (hit.range.start, Reverse(hit.range.end)));
    let mut done = 0;
    hits.retain(|hit| {
        let is_outer = hit.range.end > done;
        done = done.max(hit.range.end);
        is_outer
    });
    hits
}

/// `hits` are what [`outermost`] gives.
pub fn is_within<T>(hits: &[Hit<T>], range: &Range<usize>) -> bool {
    let before = &hits[..hits.partition_point(|hit| hit.range.start <= range.start)];
    before.last().is_some_and(|hit| hit.range.end >= range.end)
}

/// `ranges` are in order, and apart.
pub fn touches(ranges: &[Range<usize>], range: &Range<usize>) -> bool {
    let next = ranges.get(ranges.partition_point(|other| other.end <= range.start));
    next.is_some_and(|next| next.start < range.end)
}

/// Covers every hit but for what is `kept`. Whole secrets go before parts, and long before short.
pub fn arrange(
    text: &str,
    kept: Vec<Range<usize>>,
    wholes: Vec<Hit<String>>,
    parts: Vec<Hit<String>>,
) -> Vec<Edit> {
    let mut taken: BTreeMap<usize, (usize, Option<String>)> =
        kept.into_iter().map(|range| (range.start, (range.end, None))).collect();
    for (mut hits, least) in [(wholes, 1), (parts, TELLING_REST)] {
        hits.sort_by_key(|hit| Reverse(hit.range.len()));
        for Hit { range, what } in hits {
            let Range { start, mut end } = whole_chars(text, range);
            let mut gaps = Vec::new();
            for (&from, &(to, _)) in taken.range(..end).rev().take_while(|(_, it)| it.0 > start) {
                gaps.push(to..end);
                end = from;
            }
            gaps.push(start..end);
            let gaps = gaps.into_iter().filter(|gap| gap.len() >= least);
            taken.extend(gaps.map(|gap| (gap.start, (gap.end, Some(what.clone())))));
        }
    }
    taken.into_iter().filter_map(|(start, (end, mark))| Some((start..end, mark?))).collect()
}

fn whole_chars(text: &str, mut range: Range<usize>) -> Range<usize> {
    while !text.is_char_boundary(range.start) {
        range.start -= 1;
    }
    while range.end < text.len() && !text.is_char_boundary(range.end) {
        range.end += 1;
    }
    range
}
