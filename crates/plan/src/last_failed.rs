//! `--last-failed`

use std::collections::{BTreeSet, HashSet};

use forkspec_model::tree::Tree;

use crate::choice::{Choice, Skip, narrow};

pub struct LastFailed {
    /// The tests that have not passed since they failed.
    pub ids: BTreeSet<String>,
    /// Whether the last run ended without a verdict.
    pub is_unfinished: bool,
}

impl LastFailed {
    /// Leaves the other tests out. Where that could hide a failure it leaves none out, and says why.
    /// It also speaks up when no failed test is left to run.
    pub(crate) fn narrow(&self, tree: &Tree, choices: &mut [Choice]) -> Option<&'static str> {
        let known: HashSet<_> = (0..choices.len()).map(|test| tree.id(test)).collect();
        if self.ids.iter().any(|id| !known.contains(id.as_str())) {
            return Some("--last-failed leaves no test out: one that failed is renamed or gone");
        }
        let has_failed = |test: usize| self.ids.contains(tree.id(test));
        let is_idle = !(0..choices.len()).any(|test| choices[test].is_wanted() && has_failed(test));
        if self.is_unfinished && is_idle {
            return Some("--last-failed leaves no test out: the last run ended without a verdict");
        }
        narrow(tree, choices, &Skip::LastFailed, has_failed);
        is_idle.then_some(match self.ids.is_empty() {
            true => "no test failed when it last ran",
            false => "a failure still stands, but `only`, `skip` or a flag leaves its test out",
        })
    }
}
