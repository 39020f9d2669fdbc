//! Runs one test as often as its retries and repeats ask, and says how it went.

use std::collections::HashMap;
use std::time::Duration;

use forkspec_model::Result;
use forkspec_model::event::Failure;
use forkspec_model::run::{Outcome, PlannedTest, Status, Step};
use forkspec_model::tree::Tree;

use crate::attempt::{self, Attempt};
use crate::engine::{Start, State};
use crate::events::{Events, milliseconds};
use crate::keeper::Keeper;
use crate::link::Link;
use crate::live::Live;
use crate::logs;
use crate::options::Options;

/// How the harness marks a mistake in the suite, which is never the failure that was expected.
const MISUSE: &str = "misuse in a test marked `fails`: ";

pub struct Judge<'a> {
    pub tree: &'a Tree,
    pub plan: &'a [PlannedTest],
    pub options: &'a Options,
    pub keeper: &'a Keeper<'a>,
    pub events: &'a Events,
}

pub struct Verdict {
    pub outcome: Outcome,
    /// The fork of its last attempt.
    pub fork: Live,
    /// Open, if that attempt's body failed.
    pub link: Option<Link>,
}

impl Judge<'_> {
    /// Whether the test may need its parent's state a second time.
    pub fn may_run_again(&self, test: usize) -> bool {
        self.retries(test) > 0 || self.repeats(test) > 1
    }

    fn retries(&self, test: usize) -> u32 {
        self.tree.tests()[test].retries.unwrap_or(self.options.retries)
    }

    pub fn repeats(&self, test: usize) -> u32 {
        if self.plan[test].prerequisite { 1 } else { self.options.repeat }
    }

    /// `first` is a fork on its way to `state`, if there is one already.
    pub fn judge(&self, test: usize, state: &State, mut first: Option<Start>) -> Result<Verdict> {
        let (repeats, mut repeat, mut retries) = (self.repeats(test), 1, 0);
        let mut earlier_errors = Vec::new();
        loop {
            let (fork, restored_in, mut attempt) = self.attempt(test, state, first.take())?;
            let mut reason = self.apply_fails(test, &mut attempt);
            if let Some(failure) = attempt.failure.take_if(|_| retries < self.retries(test)) {
                earlier_errors.push(failure);
                retries += 1;
                continue;
            }
            match &mut attempt.failure {
                None if repeat < repeats => {
                    (repeat, retries) = (repeat + 1, 0);
                    continue;
                }
                _ if repeats == 1 => {}
                None => reason = reason.or(Some(format!("ran {repeats} times"))),
                Some(failure) => {
                    failure.message += &format!("\nthis was run {repeat} of {repeats}")
                }
            }
            let status = match attempt.failure {
                Some(_) => Status::Failed,
                None if earlier_errors.is_empty() => Status::Passed,
                None => Status::Flaky,
            };
            let (id, folder) = (&self.plan[test].id, self.options.folder.as_ref());
            let logs = attempt.output.into_iter();
            let age = fork.history().recalled_from.and_then(|since| since.elapsed().ok());
            let outcome = Outcome {
                status,
                reason,
                duration_ms: milliseconds(attempt.duration),
                fork_ms: restored_in.map(milliseconds),
                error: attempt.failure,
                earlier_errors,
                events: attempt.events,
                logs: logs.map(|(service, text)| logs::keep(id, service, &text, folder)).collect(),
                started_at: Some(milliseconds(attempt.started_at)),
                lines: attempt.lines,
                omitted_lines: attempt.omitted_lines,
                attachments: logs::attach(id, attempt.attachments, folder),
                unknown_hosts: attempt.unknown_hosts,
                state_age_ms: age.map(milliseconds),
            };
            return Ok(Verdict { outcome, fork, link: attempt.link });
        }
    }

    /// Turns the result of a test marked `fails` around. Gives the reason, if it so passes.
    fn apply_fails(&self, test: usize, attempt: &mut Attempt) -> Option<String> {
        let definition = Some(&self.tree.tests()[test]).filter(|definition| definition.fails)?;
        if attempt.failure.is_none() {
            let failure = Failure::new("the test is marked `fails`, but it passed");
            attempt.failure = Some(Failure { location: definition.location.clone(), ..failure });
            return None;
        }
        let is_own = attempt.body_failed;
        let expected =
            attempt.failure.take_if(|failure| is_own && !failure.message.starts_with(MISUSE))?;
        attempt.output.clear();
        Some(format!("failed as expected: {}", expected.message.lines().next().unwrap_or_default()))
    }

    fn attempt(
        &self,
        test: usize,
        state: &State,
        mut first: Option<Start>,
    ) -> Result<(Live, Option<Duration>, Attempt)> {
        let mut failures = HashMap::<usize, u32>::new();
        loop {
            let Start { fork, replay, restored_in } =
                first.take().map_or_else(|| self.keeper.start(state), Ok)?;
            let attempt = match self.replay(&fork, &replay)? {
                None => attempt::run(&fork, &self.tree.tests()[test]),
                Some((ancestor, attempt)) => {
                    // A flaky ancestor has its retries here too, or the engines would disagree.
                    let count = failures.entry(ancestor).or_default();
                    *count += 1;
                    if *count <= self.retries(ancestor) {
                        continue;
                    }
                    attempt
                }
            };
            return Ok((fork, restored_in, attempt));
        }
    }

    /// Runs ancestors again. Gives the first that fails, with an attempt that says so.
    fn replay(&self, fork: &Live, ancestors: &[usize]) -> Result<Option<(usize, Attempt)>> {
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
        }
        Ok(None)
    }
}
