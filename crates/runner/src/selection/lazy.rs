//! A runtime may refuse an edited file that the parser takes, and a service may go on without it.
//! If only tests load the file, that shows when they run: one that called into it passes without it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use forkspec_model::run::PlannedTest;
use forkspec_select::LazyFile;

use super::{Recorder, UNAFFECTED, keep};

#[derive(Default)]
pub struct LazyFiles {
    pub(super) files: BTreeMap<PathBuf, LazyFile>,
    /// Before any test was left out as unaffected.
    pub(super) whole_plan: Vec<PlannedTest>,
}

impl LazyFiles {
    /// A plan of the tests that `first` left out and that must run after all, if there are any.
    pub fn second_plan(self, first: &[PlannedTest], ran: &Recorder) -> Option<Vec<PlannedTest>> {
        let mut reasons = vec![None; first.len()];
        for (path, LazyFile { callers, left_out }) in &self.files {
            if callers.iter().any(|&test| ran.has_passed(test)) && !ran.has_loaded(path) {
                let why = format!("{} changed, and a test no longer loads it", path.display());
                let waiting = left_out.iter().filter(|&&test| first[test].skip.is_some());
                waiting.for_each(|&test| reasons[test] = Some(why.clone()));
            }
        }
        reasons.iter().any(Option::is_some).then(|| {
            let mut plan = self.whole_plan;
            keep(&mut plan, reasons, UNAFFECTED);
            plan
        })
    }
}

/// All that a run has planned, for its record.
pub fn join_plans(first: &[PlannedTest], second: &[PlannedTest]) -> Vec<PlannedTest> {
    let pick = |(first, second): (&PlannedTest, &PlannedTest)| {
        if first.skip.is_some() && second.skip.is_none() { second.clone() } else { first.clone() }
    };
    first.iter().zip(second).map(pick).collect()
}
