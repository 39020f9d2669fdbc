//! `--affected`. A runtime may refuse an edited file that the parser takes, and a service may go on
//! without it. So a test is left out only on trust that such a file loads, and that is checked.

use std::sync::Arc;

use forkspec_observe::Footprint;

use super::selection::Selection;
use crate::baseline::Known;
use crate::decide::{Candidate, Decision, decide};
use crate::suspicion::{Suspicion, suspicions};

impl Selection<'_> {
    /// Decides about the tests that may run. `boot` gives the footprint of a boot, and is called if
    /// the decision rests on what that loads. It also gives how likely each test is to fail.
    pub fn decide(
        &self,
        may_run: impl Fn(usize) -> bool,
        boot: impl FnOnce() -> Option<Arc<Footprint>>,
    ) -> (Decision, Vec<Suspicion>) {
        let tree = self.suite.tree;
        let candidates =
            Vec::from_iter(tree.tests().iter().enumerate().map(|(index, test)| Candidate {
                id: tree.id(index).into(),
                name: test.name.clone(),
                parent: test.parent,
                lineage: self.lineages[index],
                always: test.always,
                skipped: !may_run(index),
            }));
        let known = self.known();
        // The decision deals with an index that is damaged.
        let judge = |known| suspicions(&candidates, known, &self.world, &self.present).ok();
        let suspicions = known.as_ref().ok().and_then(judge).unwrap_or_default();
        (self.decide_about(&candidates, known.as_ref(), boot), suspicions)
    }

    /// It is given once.
    pub(super) fn known(&self) -> Result<Known, String> {
        let mut known = self.index.known()?;
        known.blobs.extend(self.gathered().blobs.clone());
        Ok(known)
    }

    pub(super) fn decide_about(
        &self,
        candidates: &[Candidate],
        known: Result<&Known, &String>,
        boot: impl FnOnce() -> Option<Arc<Footprint>>,
    ) -> Decision {
        let decided = known.map_err(String::clone).and_then(|known| {
            decide(candidates, known, &self.world, &self.present).map_err(|_| self.index.discard())
        });
        let mut decision = decided.unwrap_or_else(|why| Decision {
            reasons: vec![Some(why); candidates.len()],
            ..Decision::default()
        });
        let rests_on_boot = !decision.to_load.is_empty() || !decision.unopened.is_empty();
        if let Some(booted) = rests_on_boot.then(boot).flatten() {
            decision.check_boot(&self.finder.opens(&booted.touched));
            let Decision { reasons, to_load, .. } = &mut decision;
            to_load.retain(|path| booted.coverage.files().all(|file| file.path != *path));
            if let Some(path) = to_load.first() {
                let why = format!("{} changed, and the boot no longer loads it", path.display());
                reasons.iter_mut().filter(|it| it.is_none()).for_each(|it| *it = Some(why.clone()));
            }
        }
        decision
    }

    /// After the selected tests: why each of those that `was_left_out` must run after all. A file
    /// that only tests load has failed to, if one that called into it has passed without it.
    pub fn reconsider(
        &self,
        decision: &Decision,
        was_left_out: impl Fn(usize) -> bool,
    ) -> Vec<Option<String>> {
        let (gathered, mut reasons) = (self.gathered(), vec![None; decision.reasons.len()]);
        let has_passed = |test: &usize| {
            gathered.takes.contains_key(&Some(*test)) && !gathered.failed.contains(test)
        };
        for (path, file) in &decision.lazy {
            let mut loaded = gathered.takes.values().flat_map(|take| take.coverage.files());
            if file.callers.iter().any(has_passed) && !loaded.any(|loaded| loaded.path == *path) {
                let why = format!("{} changed, and a test no longer loads it", path.display());
                let waiting = file.left_out.iter().filter(|&&test| was_left_out(test));
                waiting.for_each(|&test| reasons[test] = Some(why.clone()));
            }
        }
        reasons
    }
}
