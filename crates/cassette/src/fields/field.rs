//! A place where a text may hold a credential.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::names::Rank;

#[derive(Clone)]
pub struct Field {
    pub name: String,
    pub rank: Rank,
    /// With its escapes undone.
    pub value: String,
    /// Where the value is written.
    pub range: Range<usize>,
    pub form: Form,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Named,
    /// In JSON, without quotes.
    Number,
    /// On a line of its own, as in YAML or an INI file, or in prose or code that looks like one.
    Line,
    /// Between the `:` and the `@` of a URL.
    UrlPassword,
    /// It is a credential by its shape.
    Shaped,
    /// Inside base64 or gzip, all of which is its range.
    Encoded,
}

/// Gives the rank of a name.
pub type Ranking<'a> = &'a dyn Fn(&str) -> Rank;

/// Ranges that don't overlap.
#[derive(Default)]
pub struct ClaimedRanges(BTreeMap<usize, usize>);

impl ClaimedRanges {
    pub fn is_free(&self, range: &Range<usize>) -> bool {
        self.0.range(..range.end).next_back().is_none_or(|(_, end)| *end <= range.start)
    }

    /// False if a part of it is taken.
    pub fn claim(&mut self, range: &Range<usize>) -> bool {
        self.is_free(range) && self.0.insert(range.start, range.end).is_none()
    }
}
