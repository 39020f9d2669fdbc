//! Leaves out the tests that no change can affect, and keeps what each pass depended on.

mod changed;
mod covered;
mod imports;
mod lazy;
mod ledger;
mod survey;
mod witness;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use forkspec_model::run::{PlannedTest, RunEvent};
use forkspec_model::tree;
use forkspec_select::{Candidate, Decision, Present, decide};

pub(crate) use changed::keep_changed;
pub(crate) use covered::write as write_coverage;
pub(crate) use lazy::{LazyFiles, join_plans};
pub(crate) use ledger::Ledger;
pub use ledger::{is_index, merge_indexes};
pub(crate) use survey::{Catalogue, Survey};
pub(crate) use witness::Recorder;

use crate::footprint::Footprint;
use crate::run::Loaded;

/// Why `--affected` and `--changed-only` leave a test out.
const UNAFFECTED: &str = "no change can affect it";
const UNCHANGED: &str = "its file and its imports are as in the branch's base";
/// How many reasons a run names.
const SHOWN_REASONS: usize = 3;

#[derive(Debug, Clone, Default)]
pub struct Options {
    pub affected: bool,
    pub changed_only: bool,
    /// The index, if it isn't the project's own.
    pub index: Option<PathBuf>,
    /// The folder for the merged coverage.
    pub coverage: Option<PathBuf>,
}

/// Whether it is the selection that left this test out.
pub(crate) fn is_unaffected(test: &PlannedTest) -> bool {
    matches!(test.skip.as_deref(), Some(UNAFFECTED | UNCHANGED))
}

/// Leaves the unaffected tests out of a plan. Gives why the environment must boot in any case,
/// and the files that the selected tests are trusted to load.
/// `boot` gives the footprint of a boot, and is called if the choice rests on what that loads.
pub(crate) fn keep_affected(
    loaded: &Loaded,
    plan: &mut [PlannedTest],
    ledger: &Ledger,
    survey: &Survey,
    present: &dyn Present,
    boot: impl FnOnce() -> Option<Arc<Footprint>>,
) -> (Option<String>, LazyFiles) {
    let decided = ledger.known().and_then(|mut known| {
        known.blobs.extend(survey.blobs.clone());
        decide(&candidates(loaded, plan), &known, &survey.world, present)
            .map_err(|_| ledger.discard())
    });
    let Decision { mut reasons, boot: why_boot, mut to_load, lazy } =
        decided.unwrap_or_else(|why| Decision {
            reasons: vec![Some(why); plan.len()],
            ..Decision::default()
        });
    // A runtime may refuse a file that the parser takes, and a service may go on without it.
    if let Some(booted) = (!to_load.is_empty()).then(boot).flatten() {
        to_load.retain(|path| booted.coverage.files().all(|file| file.path != *path));
        if let Some(path) = to_load.first() {
            let why = format!("{} changed, and the boot no longer loads it", path.display());
            reasons.iter_mut().filter(|it| it.is_none()).for_each(|it| *it = Some(why.clone()));
        }
    }
    let lazy = LazyFiles { files: lazy, whole_plan: plan.to_vec() };
    keep(plan, reasons, UNAFFECTED);
    (why_boot, lazy)
}

/// Keeps the tests that have a reason, and their ancestors.
fn keep(plan: &mut [PlannedTest], reasons: Vec<Option<String>>, others: &str) {
    for (test, reason) in plan.iter_mut().zip(reasons) {
        test.because = reason.filter(|_| test.skip.is_none());
    }
    tree::narrow(plan, others, |test| test.because.is_some());
    for test in plan.iter_mut().filter(|test| test.skip.is_some() || test.prerequisite) {
        test.because = test.prerequisite.then(|| "a descendant needs it".into());
    }
}

/// The commonest reasons, in a line each.
pub(crate) fn explain(plan: &[PlannedTest], boot: Option<&str>) -> Vec<RunEvent> {
    let mut counts = HashMap::<&str, usize>::new();
    for test in plan.iter().filter(|test| test.skip.is_none() && !test.prerequisite) {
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
            notes.push(format!("no test is selected, but the environment must boot: {why}"))
        }
        (0, None) if shown.is_empty() => notes.push("no test is selected".into()),
        (0, _) => {}
        (count, _) => notes.push(format!("{} selected for other reasons", tests(count))),
    }
    match plan.iter().filter(|test| test.skip.is_none() && test.prerequisite).count() {
        0 => {}
        1 => notes.push("1 more test is needed as an ancestor".into()),
        count => notes.push(format!("{count} more tests are needed as ancestors")),
    }
    notes.into_iter().map(RunEvent::Note).collect()
}

fn candidates(loaded: &Loaded, plan: &[PlannedTest]) -> Vec<Candidate> {
    let tests = loaded.tree.tests().iter().zip(plan).zip(imports::lineages(loaded, plan));
    let candidates = tests.map(|((test, planned), lineage)| Candidate {
        id: planned.id.clone(),
        name: test.name.clone(),
        parent: test.parent,
        lineage,
        always: test.always,
        skipped: planned.skip.is_some(),
    });
    candidates.collect()
}
