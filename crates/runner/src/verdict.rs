//! Makes one attempt at a test, and says how it went.

use std::collections::HashMap;
use std::time::Duration;

use forkspec_model::event::Failure;
use forkspec_model::run::{Outcome, PlannedTest, Status, Step};
use forkspec_model::tree::Tree;
use forkspec_model::{Problem, Result};

use crate::attempt::{self, Attempt, Survived};
use crate::engine::{Start, State};
use crate::events::{Events, milliseconds};
use crate::keeper::Keeper;
use crate::late_crash::WINDOW;
use crate::live::Live;
use crate::logs;
use crate::options::Options;

#[derive(Clone, Copy)]
pub struct Judge<'a> {
    pub tree: &'a Tree,
    pub plan: &'a [PlannedTest],
    pub options: &'a Options,
    pub keeper: &'a Keeper<'a>,
    pub events: &'a Events,
}

impl Judge<'_> {
    pub fn retries(&self, test: usize) -> usize {
        self.tree.tests()[test].retries.unwrap_or(self.options.retries) as usize
    }

    /// `first` is a fork on its way to `state`, if there is one already.
    pub fn attempt(
        &self,
        test: usize,
        state: &State,
        first: Option<Start>,
        survived: Survived,
    ) -> Result<(Live, Attempt)> {
        let (fork, restored_in, replayed) = self.reach(state, first)?;
        let mut attempt = match replayed.filter(|ancestor| ancestor.failure.is_some()) {
            Some(failed) => failed,
            None => attempt::run_body(&fork, &self.tree.tests()[test], survived),
        };
        self.apply_fails(test, &mut attempt);
        let state_age = fork.history().recalled_from.and_then(|since| since.elapsed().ok());
        Ok((fork, Attempt { restored_in, state_age, ..attempt }))
    }

    /// Leaves a fork of a test's `end` to itself. If a service then dies, the test's `attempt` has
    /// failed after all, and this gives that fork.
    pub fn try_alone(&self, end: &State, attempt: &mut Attempt) -> Result<Option<Live>> {
        let Some(&test) = end.path.last() else { return Ok(None) };
        let (fork, _, replayed) = self.reach(end, None)?;
        let Some(death) = fork.death_within(WINDOW) else { return Ok(None) };
        if let Some(replayed) = replayed {
            *attempt = replayed;
        }
        attempt.overturn(death, &fork, &self.tree.tests()[test]);
        Ok(Some(fork))
    }

    /// A full host fails a service's writes, and that says nothing about the service.
    pub fn check_disk(&self, test: usize, attempt: &Attempt) -> Result<()> {
        let disk = self.keeper.disk();
        if (attempt.failure.is_some() || self.tree.tests()[test].fails) && !disk.is_usable() {
            let name = &self.plan[test].name;
            let lost = format!("{name:?} has no result, since writes may have failed");
            return Err(disk.explain(Problem::new(lost)));
        }
        Ok(())
    }

    /// [`Results`](crate::results::Results) makes a pass flaky, since it knows the earlier repeats too.
    pub fn outcome(&self, test: usize, attempt: Attempt, earlier_errors: Vec<Failure>) -> Outcome {
        let status = if attempt.failure.is_some() { Status::Failed } else { Status::Passed };
        let (id, folder) = (&self.plan[test].id, self.options.folder.as_ref());
        let logs = attempt.output.into_iter();
        Outcome {
            status,
            reason: attempt.reason,
            duration_ms: milliseconds(attempt.duration),
            fork_ms: attempt.restored_in.map(milliseconds),
            error: attempt.failure,
            earlier_errors,
            events: attempt.events,
            logs: logs.map(|(service, text)| logs::keep(id, service, &text, folder)).collect(),
            started_at: Some(milliseconds(attempt.started_at)),
            lines: attempt.lines,
            omitted_lines: attempt.omitted_lines,
            attachments: logs::attach(id, attempt.attachments, folder),
            unknown_hosts: attempt.unknown_hosts,
            state_age_ms: attempt.state_age.map(milliseconds),
        }
    }

    /// Turns the result of a test marked `fails` around.
    fn apply_fails(&self, test: usize, attempt: &mut Attempt) {
        let definition = &self.tree.tests()[test];
        if !definition.fails {
            return;
        }
        if attempt.failure.is_none() {
            let failure = Failure::new("the test is marked `fails`, but it passed");
            attempt.failure = Some(Failure { location: definition.location.clone(), ..failure });
        } else if let Some(expected) = attempt.failure.take_if(|_| attempt.body_failed) {
            let first_line = expected.message.lines().next().unwrap_or_default();
            attempt.reason = Some(format!("failed as expected: {first_line}"));
            attempt.output.clear();
        }
    }

    /// A fork in `state`, how long its restore took, and the last ancestor that had to run again.
    /// If that one has failed, the fork is not in `state`.
    fn reach(
        &self,
        state: &State,
        mut first: Option<Start>,
    ) -> Result<(Live, Option<Duration>, Option<Attempt>)> {
        let mut failures = HashMap::<usize, usize>::new();
        loop {
            let Start { fork, replay, restored_in } =
                first.take().map_or_else(|| self.keeper.start(state), Ok)?;
            let last = self.replay(&fork, &replay)?;
            if let Some((ancestor, Attempt { failure: Some(_), .. })) = last {
                // A flaky ancestor has its retries here too, or the engines would disagree.
                let count = failures.entry(ancestor).or_default();
                *count += 1;
                if *count <= self.retries(ancestor) {
                    continue;
                }
            }
            return Ok((fork, restored_in, last.map(|(_, attempt)| attempt)));
        }
    }

    /// Runs ancestors again, until one fails. Gives the last that ran.
    fn replay(&self, fork: &Live, ancestors: &[usize]) -> Result<Option<(usize, Attempt)>> {
        let mut last = None;
        for &index in ancestors {
            let ancestor = &self.tree.tests()[index];
            let mut attempt =
                self.events.timed(Step::Replay, || Ok(attempt::run(fork, ancestor)))?;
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
