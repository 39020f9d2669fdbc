//! Turns a plan, and the executor's progress, into a run's events and the index's baselines.

use std::sync::RwLock;
use std::thread::Scope;

use forkspec_model::run::{Outcome, PlannedTest, RunEvent, Shard, ShardFiles, Status};
use forkspec_plan::{Plan, ShardNumber};
use forkspec_sandbox::Interrupt;
use forkspec_select::Selection;

use super::options::Options;
use crate::execute::Update;
use crate::suite::LoadedSuite;

/// Held while a result is on its way from the index to the events.
static REPORTING: RwLock<()> = RwLock::new(());

/// After an interrupt: returns once every pass that the index has is among the events.
pub fn finish_reporting() {
    drop(REPORTING.write());
}

pub struct Reporter<'a> {
    pub suite: &'a LoadedSuite,
    pub options: &'a Options,
}

impl Reporter<'_> {
    /// Also reports the tests that it leaves out.
    pub fn planned(&self, plan: &Plan) {
        self.send_plan(plan, plan.tests());
        plan.remark.inspect(|&remark| self.send(RunEvent::Note(remark.into())));
        self.shard(plan, ShardFiles::default);
        for test in 0..self.suite.tree.tests().len() {
            if let Some(skip) = plan.skip(test) {
                self.finished(test, Outcome::not_run(skip.status(), skip.to_string()).into());
            }
        }
    }

    /// The record has all that either plan runs.
    pub fn planned_again(&self, first: &Plan, second: &Plan) {
        let pick = |(first, second): (PlannedTest, PlannedTest)| {
            if first.skip.is_some() && second.skip.is_none() { second } else { first }
        };
        self.send_plan(second, first.tests().into_iter().zip(second.tests()).map(pick).collect());
    }

    pub fn shard(&self, plan: &Plan, files: impl FnOnce() -> ShardFiles) {
        if let Some(ShardNumber { index, count }) =
            self.options.sharding.as_ref().map(|it| it.number)
        {
            self.send(RunEvent::Shard(Shard {
                index,
                count,
                plan: plan.shards.clone(),
                files: Some(files()),
            }));
        }
    }

    pub fn progress<'s>(&self, update: Update, selection: &'s Selection, scope: &'s Scope<'s, '_>) {
        let tree = &self.suite.tree;
        match update {
            // All that the boot loaded is parsed, which no test need wait for.
            Update::Booted(trail) => {
                let trail = trail.to_vec();
                scope.spawn(move || selection.record(None, Status::Passed, &trail));
            }
            Update::Started(test) => {
                tracing::info!("test {:?}: started", tree.name(test));
                self.send(RunEvent::TestStarted { id: tree.id(test).into() });
            }
            Update::Finished(test, outcome, trail) => {
                let word = format!("{:?}", outcome.status).to_lowercase();
                tracing::info!(
                    "test {:?}: {word}, after {} ms",
                    tree.name(test),
                    outcome.duration_ms
                );
                let _reporting = REPORTING.read();
                // After a signal the record may be written without it, and then the index must lack it too.
                // Nor does a pass vouch for the golden files that it has replaced.
                let has_updates = |test| self.options.pace.goldens.has_any(test);
                let counts = outcome.status != Status::Passed
                    || !(Interrupt::is_raised() || tree.path(test).into_iter().any(has_updates));
                if let Some(trail) = trail.filter(|_| counts) {
                    selection.record(Some(test), outcome.status, &trail);
                }
                self.finished(test, outcome);
            }
        }
    }

    fn send_plan(&self, plan: &Plan, tests: Vec<PlannedTest>) {
        plan.reasons.iter().for_each(|reason| self.send(RunEvent::Note(reason.clone())));
        let environment = self.suite.environment.name.clone();
        self.send(RunEvent::Planned { environment, tests, jobs: self.options.pace.jobs });
    }

    fn finished(&self, test: usize, outcome: Box<Outcome>) {
        self.send(RunEvent::TestFinished { id: self.suite.tree.id(test).into(), outcome });
    }

    fn send(&self, event: RunEvent) {
        self.suite.workspace.events.send(event);
    }
}
