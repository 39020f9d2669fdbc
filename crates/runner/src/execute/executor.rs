//! Makes one attempt at a test, and gives its verdict.

use std::collections::HashMap;
use std::time::Duration;

use forkspec_host::{RunFolder, milliseconds};
use forkspec_model::event::Failure;
use forkspec_model::run::{Outcome, Status, Step};
use forkspec_model::{Problem, Result};

use super::engine::{Start, State};
use super::evidence;
use super::late_crash::WINDOW;
use super::state_cache::StateCache;
use crate::fork::{Attempt, Runtime, Survived, TestFork};
use crate::goldens::GoldenUpdates;

/// How the tests of a plan are run.
#[derive(Default)]
pub struct Pace {
    pub jobs: usize,
    /// Whether there may be fewer jobs when memory is short.
    pub fit_jobs: bool,
    pub fail_fast: bool,
    /// For the tests that ask for none themselves.
    pub retries: u32,
    /// How often the plan is run.
    pub repeat: u32,
    /// Whether the end states of prerequisites are stored, and stand in for running them.
    pub reuse: bool,
    /// How long a round may spend in all on finding out what its failed tests changed.
    pub changes_time: Duration,
    /// Where the logs of failed tests go.
    pub folder: Option<RunFolder>,
    /// Where the golden files of reported tests go.
    pub goldens: GoldenUpdates,
}

pub struct Executor<'a, R: Runtime> {
    pub states: &'a StateCache<'a, R>,
    pub pace: &'a Pace,
}

/// An attempt, and what the executor knows of it.
pub struct Trial {
    pub attempt: Attempt,
    /// False if an ancestor failed when it was replayed.
    pub has_run: bool,
    /// Why a test marked `fails` has passed.
    reason: Option<String>,
    restored_in: Option<Duration>,
    /// The age of the stored state that its fork goes back to, if an earlier run made that.
    state_age: Option<Duration>,
}

impl<R: Runtime> Executor<'_, R> {
    pub(super) fn retries(&self, test: usize) -> usize {
        self.states.tree.tests()[test].retries.unwrap_or(self.pace.retries) as usize
    }

    /// `first` is a fork on its way to `state`, if there is one already.
    pub(super) fn attempt(
        &self,
        test: usize,
        state: &State<R>,
        first: Option<Start<R>>,
        survived: Survived,
    ) -> Result<(R::Fork, Trial)> {
        let (Start { fork, restored_in, .. }, replayed) = self.reach(state, first)?;
        let (attempt, has_run) = match replayed.filter(|ancestor| ancestor.failure.is_some()) {
            Some(failed) => (failed, false),
            None => (fork.run(&self.states.tree.tests()[test], survived), true),
        };
        let state_age = fork.history().recalled_from.and_then(|since| since.elapsed().ok());
        Ok((fork, Trial { attempt, has_run, reason: None, restored_in, state_age }))
    }

    /// Turns the result of a test marked `fails` around.
    pub(super) fn apply_fails(&self, test: usize, Trial { attempt, reason, .. }: &mut Trial) {
        let definition = &self.states.tree.tests()[test];
        if !definition.fails {
            return;
        }
        if attempt.failure.is_none() {
            let failure = Failure::new("the test is marked `fails`, but it passed");
            attempt.failure = Some(Failure { location: definition.location.clone(), ..failure });
        } else if let Some(expected) = attempt.failure.take_if(|_| attempt.body_failed) {
            let first_line = expected.message.lines().next().unwrap_or_default();
            *reason = Some(format!("failed as expected: {first_line}"));
            attempt.output.clear();
        }
    }

    /// Fails a trial that had passed, for a `death` in its fork just after its end.
    pub(super) fn overturn(&self, test: usize, trial: &mut Trial, death: &Problem, fork: &R::Fork) {
        let failure = Failure::new(format!("{} just after the test had ended", death.message));
        let location = self.states.tree.tests()[test].location.clone();
        (trial.attempt.failure, trial.reason) = (Some(Failure { location, ..failure }), None);
        fork.gather_output(&mut trial.attempt);
    }

    /// Leaves a fork of a test's `end` to itself. If a service then dies, the test's `trial` has
    /// failed after all, and this gives that fork.
    pub(super) fn try_alone(
        &self,
        test: usize,
        end: &State<R>,
        trial: &mut Trial,
    ) -> Result<Option<R::Fork>> {
        let (Start { fork, .. }, replayed) = self.reach(end, None)?;
        let Some(death) = fork.death_within(WINDOW) else { return Ok(None) };
        if let Some(replayed) = replayed {
            trial.attempt = replayed;
        }
        self.overturn(test, trial, &death, &fork);
        Ok(Some(fork))
    }

    /// A full host fails a service's writes, and that says nothing about the service.
    pub(super) fn check_disk(&self, test: usize, trial: &Trial) -> Result<()> {
        let (runtime, test) = (&self.states.engine.runtime, &self.states.tree.tests()[test]);
        if (trial.attempt.failure.is_some() || test.fails) && !runtime.has_disk() {
            let lost = format!("{:?} has no result, since writes may have failed", test.name);
            return Err(runtime.explain(Problem::new(lost)));
        }
        Ok(())
    }

    /// [`Results`](super::results::Results) makes a pass flaky, since it knows the earlier repeats too.
    pub(super) fn outcome(
        &self,
        test: usize,
        trial: Trial,
        earlier_errors: Vec<Failure>,
    ) -> Outcome {
        let Trial { attempt, reason, restored_in, state_age, .. } = trial;
        let (id, folder) = (self.states.tree.id(test), self.pace.folder.as_ref());
        self.pace.goldens.add(test, attempt.failure.is_none(), attempt.goldens);
        let logs = attempt.output.into_iter();
        Outcome {
            status: if attempt.failure.is_some() { Status::Failed } else { Status::Passed },
            reason,
            duration_ms: milliseconds(attempt.duration),
            fork_ms: restored_in.map(milliseconds),
            error: attempt.failure,
            earlier_errors,
            events: attempt.events,
            traffic: attempt.traffic,
            logs: logs.map(|(service, text)| evidence::keep(id, service, &text, folder)).collect(),
            started_at: Some(milliseconds(attempt.started_at)),
            lines: attempt.lines,
            omitted_lines: attempt.omitted_lines,
            attachments: evidence::attach(id, attempt.attachments, folder),
            unknown_hosts: attempt.unknown_hosts,
            state_age_ms: state_age.map(milliseconds),
            changes: None,
        }
    }

    /// A fork in `state`, and the last ancestor that had to run again. If that one has failed, the
    /// fork is not in `state`.
    pub(super) fn reach(
        &self,
        state: &State<R>,
        mut first: Option<Start<R>>,
    ) -> Result<(Start<R>, Option<Attempt>)> {
        let mut failures = HashMap::<usize, usize>::new();
        loop {
            let start = first.take().map_or_else(|| self.states.start(state), Ok)?;
            let last = self.replay(&start)?;
            if let Some((ancestor, Attempt { failure: Some(_), .. })) = last {
                // A flaky ancestor has its retries here too, or the engines would disagree.
                let count = failures.entry(ancestor).or_default();
                *count += 1;
                if *count <= self.retries(ancestor) {
                    continue;
                }
            }
            return Ok((start, last.map(|(_, attempt)| attempt)));
        }
    }

    /// Runs ancestors again, until one fails. Gives the last that ran.
    fn replay(&self, Start { fork, replay, .. }: &Start<R>) -> Result<Option<(usize, Attempt)>> {
        let mut last = None;
        for &index in replay {
            let ancestor = &self.states.tree.tests()[index];
            let mut attempt = self.states.engine.events.timed(Step::Replay, || {
                let attempt = fork.run(ancestor, &mut |_| ());
                fork.leave_footprint();
                Ok(attempt)
            })?;
            if let Some(failure) = &mut attempt.failure {
                failure.message = format!(
                    "its ancestor {:?} failed when it was replayed: {}",
                    ancestor.name, failure.message
                );
                return Ok(Some((index, Attempt { body_failed: false, ..attempt })));
            }
            last = Some((index, attempt));
        }
        Ok(last)
    }
}
