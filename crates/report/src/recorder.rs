//! Adds a run's events up to its record, and decides the exit code.

use std::collections::HashMap;

use forkspec_model::changes::Changes;
use forkspec_model::run::{
    Checkout, CoveredFile, End, EngineKind, Outcome, PlannedTest, RECORD_VERSION, Reach, RunEvent,
    RunRecord, Shard, Status, TestRecord, Timing,
};
use forkspec_model::{Problem, exit_code};
use forkspec_secret::mask;

use crate::tree::title;
use crate::units;

#[derive(Debug, Default)]
pub struct RecordBuilder {
    is_brief: bool,
    engine: Option<EngineKind>,
    environment: Option<String>,
    planned: Vec<PlannedTest>,
    outcomes: HashMap<String, Outcome>,
    changes: HashMap<String, Box<Changes>>,
    warnings: Vec<Problem>,
    notes: Vec<String>,
    reach: Option<Reach>,
    coverage: Vec<CoveredFile>,
    timings: Vec<Timing>,
    checkout: Option<Checkout>,
    shard: Option<Shard>,
    preexisting: Vec<String>,
    end: Option<End>,
    duration_ms: u64,
}

impl RecordBuilder {
    /// Drops the timelines of tests without an error. They are most of a record, and the terminal
    /// shows none of them.
    pub(crate) fn brief() -> Self {
        Self { is_brief: true, ..Self::default() }
    }

    pub fn event(&mut self, event: &RunEvent) {
        match event {
            RunEvent::Planned { environment, tests, .. } => {
                self.environment = Some(environment.clone());
                self.planned.clone_from(tests);
            }
            RunEvent::Engine(engine) => self.engine = Some(*engine),
            RunEvent::Warning(problem) => self.warnings.push(problem.clone()),
            RunEvent::Note(note) => self.notes.push(note.clone()),
            RunEvent::Reach(paths) => {
                self.reach.get_or_insert_default().paths.extend(paths.iter().cloned())
            }
            RunEvent::Checkout(checkout) => self.checkout = Some(checkout.clone()),
            RunEvent::Shard(shard) => self.shard = Some(shard.clone()),
            RunEvent::Preexisting(ids) => self.preexisting.clone_from(ids),
            RunEvent::Covered(files) => self.coverage.clone_from(files),
            RunEvent::Timed(timing) => self.timings.push(timing.clone()),
            RunEvent::TestFinished { id, outcome } => {
                // No second result may cover up a failure.
                if self.outcome(id).is_none_or(|first| first.status != Status::Failed) {
                    let mut outcome = Outcome::clone(outcome);
                    if self.is_brief && outcome.error.is_none() {
                        (outcome.events, outcome.lines) = Default::default();
                    }
                    self.outcomes.insert(id.clone(), outcome);
                }
            }
            RunEvent::TestChanged { id, changes } => {
                self.changes.entry(id.clone()).or_insert_with(|| changes.clone());
            }
            RunEvent::Finished { end, duration_ms } => {
                self.end = Some(end.clone());
                self.duration_ms = *duration_ms;
            }
            RunEvent::TaskStarted { .. }
            | RunEvent::TaskOutput { .. }
            | RunEvent::TaskFinished { .. }
            | RunEvent::Provisional(_)
            | RunEvent::TestStarted { .. } => {}
        }
    }

    pub(crate) fn outcome(&self, id: &str) -> Option<&Outcome> {
        self.outcomes.get(id)
    }

    /// In the planned order.
    pub fn failures(&self) -> impl Iterator<Item = (&PlannedTest, &Outcome)> {
        let ended = self.planned.iter().filter_map(|test| Some((test, self.outcome(&test.id)?)));
        ended.filter(|(_, outcome)| outcome.status == Status::Failed)
    }

    pub fn exit_code(&self) -> u8 {
        self.verdict().0
    }

    /// The record has every planned test, in the planned order.
    pub fn finish(mut self) -> RunRecord {
        let (exit_code, error) = self.verdict();
        let unfinished = match exit_code {
            exit_code::INTERRUPTED => "the run was interrupted",
            _ => "the run ended early",
        };
        let tests = self.planned.into_iter().map(|test| {
            let outcome = self.outcomes.remove(&test.id).unwrap_or_else(|| {
                let reason = if test.selected { unfinished } else { "not selected" };
                Outcome::not_run(Status::Skipped, test.skip.as_deref().unwrap_or(reason))
            });
            let mut outcome = Outcome { changes: self.changes.remove(&test.id), ..outcome };
            // They came later, and a column's name may have given away what the rest has too.
            if outcome.changes.is_some() {
                mask::shared().mask_all(&mut outcome);
            }
            TestRecord { test, outcome }
        });
        let tests: Vec<_> = tests.collect();
        RunRecord {
            version: RECORD_VERSION,
            engine: self.engine.unwrap_or(EngineKind::Criu),
            environment: self.environment,
            exit_code,
            duration_ms: self.duration_ms,
            error,
            warnings: self.warnings,
            notes: self.notes,
            reach: self.reach,
            coverage: self.coverage,
            timings: self.timings,
            git: self.checkout,
            full: is_full(exit_code, &tests),
            shard: self.shard,
            preexisting: self.preexisting,
            tests,
        }
    }

    fn verdict(&self) -> (u8, Option<Problem>) {
        let bug = |problem: Problem| {
            (exit_code::NOT_RUN, Some(problem.help("this is a bug in forkspec: please report it")))
        };
        match &self.end {
            None => return bug(Problem::new("the run stopped without a result")),
            Some(End::Aborted(problem)) => return (exit_code::NOT_RUN, Some(problem.clone())),
            Some(End::Interrupted) => return (exit_code::INTERRUPTED, None),
            Some(End::Completed) => {}
        }
        let results = self.planned.iter().filter(|test| self.outcomes.contains_key(&test.id));
        if results.count() != self.outcomes.len() {
            return bug(Problem::new("the run's results do not match its planned tests"));
        }
        // Before the next check, since `--fail-fast` leaves tests unfinished on purpose.
        if self.failures().any(|(test, _)| !self.preexisting.contains(&test.id)) {
            return (exit_code::TEST_FAILED, None);
        }
        let lost = |test: &&PlannedTest| test.selected && self.outcome(&test.id).is_none();
        let lost: Vec<_> = self.planned.iter().filter(lost).map(title).collect();
        if lost.is_empty() {
            return (exit_code::OK, None);
        }
        let message =
            format!("the run ended with no result for {}", units::count(lost.len(), "test"));
        bug(Problem::new(message).detail(lost.join("\n")))
    }
}

pub(crate) fn is_full(exit_code: u8, tests: &[TestRecord]) -> bool {
    let is_there = |TestRecord { test, outcome }: &TestRecord| {
        let is_decided = outcome.status.ran() || outcome.status == Status::Blocked;
        test.selected && (is_decided || test.skip.is_some())
    };
    exit_code::is_verdict(exit_code) && tests.iter().all(is_there)
}
