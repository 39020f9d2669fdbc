//! Selection for `forkspec run`, whose tests are another runner's. They are known only by their ids.

use std::collections::{BTreeSet, HashSet};
use std::sync::{Arc, Mutex, OnceLock};

use forkspec_model::run::Status;
use forkspec_observe::Footprint;

use super::selection::Selection;
use crate::baseline::{Baseline, Known, LastResult, Step, StepChain};
use crate::decide::Candidate;
use crate::digest::Digest;
use crate::host::HostRead;

/// `forkspec test` drops the tests that its suite lacks from its own.
pub const HOST_INDEX: &str = ".forkspec/run-index.sqlite";

pub struct HostSelection<'a> {
    selection: Selection<'a>,
    boot: Arc<Footprint>,
    /// As at the start, so that each worker of a runner gets the same answer.
    known: OnceLock<Result<Known, String>>,
    failed: Mutex<HashSet<String>>,
    passed: Mutex<Vec<String>>,
}

/// What a test has used on the host.
#[derive(Debug, Clone, Default)]
pub struct HostUse {
    pub reads: BTreeSet<HostRead>,
    /// Why there may be more.
    pub unknown: Option<String>,
}

impl<'a> HostSelection<'a> {
    pub fn new(selection: Selection<'a>, boot: Arc<Footprint>) -> Self {
        selection.record(None, Status::Passed, std::slice::from_ref(&boot));
        Self {
            selection,
            boot,
            known: OnceLock::new(),
            failed: Mutex::default(),
            passed: Mutex::default(),
        }
    }

    /// Says what a [`HostRead::Given`] stands for from now on.
    pub fn give(&self, read: HostRead, digest: Digest) {
        self.selection.present.give(read, digest);
    }

    /// For each test, why it must run.
    pub fn decide(&self, ids: &[String]) -> Vec<Option<String>> {
        let known = match self.known.get_or_init(|| self.selection.known()) {
            Ok(known) => known,
            Err(why) => return vec![Some(why.clone()); ids.len()],
        };
        let candidate = |id: &String| Candidate {
            id: id.clone(),
            name: id.clone(),
            parent: None,
            lineage: Digest::default(),
            always: false,
            skipped: false,
        };
        let candidates = Vec::from_iter(ids.iter().map(candidate));
        let boot = || Some(self.boot.clone());
        let mut decision = self.selection.decide_about(&candidates, Ok(known), boot);
        // There is no second round, in which these could run after all.
        for (path, file) in decision.lazy {
            let why = format!("{} changed, and must still load", path.display());
            file.left_out.into_iter().for_each(|test| decision.reasons[test] = Some(why.clone()));
        }
        decision.reasons
    }

    pub fn record_failure(&self, id: &str) {
        self.failed.lock().unwrap().insert(id.into());
        self.write(id, LastResult::Failed, None);
    }

    /// The trail begins with the boot's footprint.
    pub fn record_pass(&self, id: &str, trail: &[Arc<Footprint>], used: &HostUse) {
        if self.failed.lock().unwrap().contains(id) {
            return self.write(id, LastResult::Flaky, None);
        }
        let Selection { present, world_digest, .. } = &self.selection;
        // In two steps, since most tests have the same tools and packages.
        let (own, others): (Vec<_>, Vec<_>) = used.reads.iter().partition(|read| read.is_own());
        let on_host = [
            Step::on_host(others, None, present),
            Step::on_host(own, used.unknown.clone(), present),
        ];
        let mut gathered = self.selection.gathered();
        let mut steps =
            Vec::from_iter(trail.iter().map(|it| self.selection.step(&mut gathered, None, it)));
        steps.extend(on_host.iter().map(|step| gathered.blobs.put(step, &[])));
        let chain = |above, step| Some(StepChain { above, step }.store(&mut gathered.blobs));
        let baseline = steps.into_iter().fold(None, chain).map(|trail| {
            let baseline = Baseline { world: *world_digest, lineage: Digest::default(), trail };
            baseline.store(&mut gathered.blobs)
        });
        drop(gathered);
        self.passed.lock().unwrap().push(id.into());
        self.write(id, LastResult::Passed, baseline);
    }

    /// For a runner that has failed. If no test has, any may be to blame, as through a teardown.
    pub fn doubt_passes(&self) {
        if self.failed.lock().unwrap().is_empty() {
            self.passed
                .lock()
                .unwrap()
                .iter()
                .for_each(|id| self.write(id, LastResult::Failed, None));
        }
    }

    /// Drops what no baseline needs any more.
    pub fn finish(&self) {
        self.selection.index.write(|index| index.tidy(&|_| true));
    }

    fn write(&self, id: &str, result: LastResult, baseline: Option<Digest>) {
        let blobs = &self.selection.gathered().blobs;
        self.selection.index.write(|index| index.record(&[(id, result, baseline)], blobs));
    }
}
