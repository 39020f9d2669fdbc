//! `--affected` and `--changed-only`, once it is known what has changed.

use std::collections::HashMap;

use forkspec_model::tree::Tree;

use crate::choice::{Choice, Skip, narrow};

/// How many reasons a run names.
const SHOWN_REASONS: usize = 3;

pub struct Changes {
    /// For each test, the change that selects it.
    pub reasons: Vec<Option<String>>,
    /// Why the others are left out.
    pub others: Skip,
    /// Why the environment must boot, even if no test is to run.
    pub boot: Option<String>,
}

impl Changes {
    /// Keeps the tests that have a reason, and their ancestors.
    pub(crate) fn narrow(&self, tree: &Tree, choices: &mut [Choice]) {
        narrow(tree, choices, &self.others, |test| self.reasons[test].is_some());
        for (choice, reason) in choices.iter_mut().zip(&self.reasons) {
            choice.because = match choice.prerequisite {
                true => Some("a descendant needs it".into()),
                false => reason.clone().filter(|_| choice.runs()),
            };
        }
    }
}

/// The commonest reasons, in a line each.
pub(crate) fn explain(choices: &[Choice], boot: Option<&str>) -> Vec<String> {
    let mut counts = HashMap::<&str, usize>::new();
    for test in choices.iter().filter(|test| test.is_wanted()) {
        *counts.entry(test.because.as_deref().unwrap_or_default()).or_default() += 1;
    }
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|&(reason, count)| (std::cmp::Reverse(count), reason));
    let tests = |count: usize| format!("{count} test{}", if count == 1 { "" } else { "s" });
    let (shown, rest) = counts.split_at(counts.len().min(SHOWN_REASONS));
    let mut notes: Vec<_> = shown
        .iter()
        .map(|(reason, count)| format!("{} selected: {reason}", tests(*count)))
        .collect();
    match (rest.iter().map(|(_, count)| count).sum(), boot) {
        (0, Some(why)) if shown.is_empty() => {
            notes.push(format!("no test is selected, so this run only boots: {why}"))
        }
        (0, None) if shown.is_empty() => notes.push("no test is selected".into()),
        (0, _) => {}
        (count, _) => notes.push(format!("{} selected for other reasons", tests(count))),
    }
    match choices.iter().filter(|test| test.runs() && test.prerequisite).count() {
        0 => {}
        1 => notes.push("1 more test is needed as an ancestor".into()),
        count => notes.push(format!("{count} more tests are needed as ancestors")),
    }
    notes
}
