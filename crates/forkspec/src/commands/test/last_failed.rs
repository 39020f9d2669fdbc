//! `--last-failed`

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use forkspec_host::{Caller, History};
use forkspec_model::run::PlannedTest;
use forkspec_model::{Problem, Result, tree};

pub struct LastFailed {
    ids: BTreeSet<String>,
    is_unfinished: bool,
}

impl LastFailed {
    pub fn find(root: &Path, caller: Caller) -> Result<Self> {
        let history = History::new(root, caller);
        let ids = history.failed().ok_or_else(|| {
            Problem::new("--last-failed: this project has no earlier run")
                .help("run `forkspec test` first")
        })?;
        Ok(Self { ids, is_unfinished: history.is_unfinished() })
    }

    /// Leaves the other tests out. Where that could hide a failure it leaves none out, and says why.
    /// It also speaks up when no failed test is left to run.
    pub fn narrow(&self, plan: &mut [PlannedTest]) -> Option<&'static str> {
        let known: HashSet<_> = plan.iter().map(|test| &test.id).collect();
        if self.ids.iter().any(|id| !known.contains(id)) {
            return Some("--last-failed leaves no test out: one that failed is renamed or gone");
        }
        let has_failed = |test: &PlannedTest| self.ids.contains(&test.id);
        let mut wanted = plan.iter().filter(|test| test.skip.is_none() && !test.prerequisite);
        let is_idle = !wanted.any(has_failed);
        if self.is_unfinished && is_idle {
            return Some("--last-failed leaves no test out: the last run ended without a verdict");
        }
        tree::narrow(plan, "left out by --last-failed", has_failed);
        (is_idle && !self.ids.is_empty())
            .then_some("a failure still stands, but `only`, `skip` or a flag leaves its test out")
    }
}
