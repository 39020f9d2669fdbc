//! Workers that follow the schedule. Each holds one fork at a time, and takes it as far down the
//! tree as it can.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};

use forkspec_model::event::Failure;
use forkspec_model::run::{Outcome, PlannedTest, RunEvent, Status, Step};
use forkspec_model::tree::Tree;
use forkspec_model::{Problem, Result};
use forkspec_sandbox::Criu;
use forkspec_store::RunFolder;

use crate::attempt::{self, Attempt};
use crate::blueprint::Blueprint;
use crate::boot::Booter;
use crate::engine::{Engines, Start, State};
use crate::events::{Events, milliseconds};
use crate::footprint::Trail;
use crate::live::Live;
use crate::logs;
use crate::options::Options;
use crate::run::Loaded;
use crate::schedule::{Entry, Schedule};

/// How the harness marks a mistake in the suite, which is never the failure that was expected.
const MISUSE: &str = "misuse in a test marked `fails`: ";

pub struct Run<'a> {
    pub tree: &'a Tree,
    pub plan: &'a [PlannedTest],
    pub engines: &'a Engines<'a>,
    pub events: &'a Events,
    pub folder: Option<&'a RunFolder>,
    pub jobs: usize,
    pub fail_fast: bool,
}

struct Dispatcher<'a> {
    run: &'a Run<'a>,
    board: Mutex<Board>,
    changed: Condvar,
}

struct Board {
    schedule: Schedule<State>,
    /// Workers that may yet offer more tests.
    busy: usize,
    reported: Vec<bool>,
    /// Set when no more tests are to start: by `--fail-fast`, or by what ended the run.
    stop: Option<Result<()>>,
}

/// A test to run, the state that it starts from, and perhaps a fork that is in that state.
type Turn = (usize, State, Option<Live>);

/// Hears of each test that ran, before it is reported, and with no test of the boot.
pub type Witness<'a> = &'a (dyn Fn(Option<usize>, Status, &Trail) + Sync);

/// Boots, even if the plan leaves every test out, and runs the rest.
pub fn execute(
    loaded: &Loaded,
    blueprint: Arc<Blueprint>,
    plan: &[PlannedTest],
    options: &Options,
    criu: Option<Criu>,
    _witness: Witness,
) -> Result<()> {
    let booter = Booter { workshop: loaded.workshop.clone(), blueprint };
    let (engines, events) = (&Engines::new(options.engine, criu, &booter), &loaded.workshop.events);
    let Options { jobs, fail_fast, ref folder, .. } = *options;
    Run { tree: &loaded.tree, plan, engines, events, folder: folder.as_ref(), jobs, fail_fast }
        .execute()
}

impl Run<'_> {
    pub fn execute(&self) -> Result<()> {
        let entries = self.tree.tests().iter().zip(self.plan).map(|(test, planned)| Entry {
            parent: test.parent,
            runs: planned.skip.is_none(),
            may_retry: test.retries > 0,
        });
        let board = Board {
            schedule: Schedule::new(entries.collect(), self.jobs),
            busy: 1,
            reported: self.plan.iter().map(|test| test.skip.is_some()).collect(),
            stop: None,
        };
        let dispatcher =
            Dispatcher { run: self, board: Mutex::new(board), changed: Condvar::new() };
        std::thread::scope(|scope| {
            for _ in 1..self.jobs.min(self.plan.len()) {
                scope.spawn(|| dispatcher.work());
            }
            dispatcher.follow(|| {
                let state = State::default();
                dispatcher.branch(None, self.engines.start(&state)?.fork, state)
            });
            dispatcher.work();
        });
        let stop = dispatcher.board().stop.take();
        if stop.transpose()?.is_some() {
            let rest = Outcome::not_run(Status::Skipped, "--fail-fast stopped the run");
            (0..self.plan.len()).for_each(|test| dispatcher.report(test, rest.clone()));
        }
        Ok(())
    }
}

impl Dispatcher<'_> {
    fn board(&self) -> MutexGuard<'_, Board> {
        self.board.lock().unwrap()
    }

    fn work(&self) {
        let mut board = self.board();
        while board.stop.is_none() {
            board = match board.schedule.take() {
                Some((test, state)) => {
                    board.busy += 1;
                    drop(board);
                    self.follow(|| Ok(Some((test, state, None))));
                    self.board()
                }
                None if board.busy == 0 => return,
                None => self.changed.wait(board).unwrap(),
            };
        }
    }

    /// Runs a test, then its heir, and so on down to a leaf or a failure.
    fn follow(&self, first: impl FnOnce() -> Result<Option<Turn>>) {
        let follow = || {
            let mut next = first()?;
            while let Some((test, state, fork)) =
                next.take().filter(|_| self.board().stop.is_none())
            {
                if let Some(fork) = self.test(test, &state, fork)? {
                    next = self.branch(Some(test), fork, state.then(test))?;
                }
            }
            Ok(())
        };
        // Otherwise the other workers would wait for this one for ever.
        let result = catch_unwind(AssertUnwindSafe(follow))
            .unwrap_or_else(|_| Err(Problem::new("forkspec crashed")));
        let mut board = self.board();
        board.busy -= 1;
        if result.is_err() && !matches!(board.stop, Some(Err(_))) {
            board.stop = Some(result);
        }
        self.changed.notify_all();
    }

    fn branch(&self, parent: Option<usize>, fork: Live, mut state: State) -> Result<Option<Turn>> {
        let Some(branch) = self.board().schedule.branch(parent) else { return Ok(None) };
        let fork = if branch.keep { self.run.engines.keep(fork, &mut state)? } else { Some(fork) };
        for other in branch.others {
            self.board().schedule.offer(other, state.clone());
        }
        self.changed.notify_all();
        Ok(Some((branch.heir, state, fork)))
    }

    /// Runs and reports a test. Gives its fork if its children can start from there.
    fn test(&self, test: usize, state: &State, mut live: Option<Live>) -> Result<Option<Live>> {
        let (definition, id) = (&self.run.tree.tests()[test], &self.run.plan[test].id);
        self.run.events.send(RunEvent::TestStarted { id: id.clone() });
        let mut earlier_errors = Vec::new();
        loop {
            let (fork, fork_ms, mut attempt) = self.attempt(test, state, live.take())?;
            let expected = definition.fails
                && attempt.body_failed
                && attempt
                    .failure
                    .as_ref()
                    .is_some_and(|failure| !failure.message.starts_with(MISUSE));
            let mut reason = None;
            if let Some(failure) = attempt.failure.take_if(|_| expected) {
                reason = Some(format!(
                    "failed as expected: {}",
                    failure.message.lines().next().unwrap_or_default()
                ));
                attempt.output.clear();
            } else if definition.fails && attempt.failure.is_none() {
                let failure = Failure::new("the test is marked `fails`, but it passed");
                attempt.failure =
                    Some(Failure { location: definition.location.clone(), ..failure });
            }
            if earlier_errors.len() < definition.retries as usize
                && let Some(failure) = attempt.failure
            {
                earlier_errors.push(failure);
                continue;
            }
            let status = match attempt.failure {
                Some(_) => Status::Failed,
                None if earlier_errors.is_empty() => Status::Passed,
                None => Status::Flaky,
            };
            let logs = attempt
                .output
                .into_iter()
                .map(|(service, text)| logs::keep(id, service, &text, self.run.folder));
            let outcome = Outcome {
                status,
                reason,
                duration_ms: milliseconds(attempt.duration),
                fork_ms,
                error: attempt.failure,
                earlier_errors,
                events: attempt.events,
                logs: logs.collect(),
                started_at: Some(milliseconds(attempt.started_at)),
                lines: attempt.lines,
                omitted_lines: attempt.omitted_lines,
                attachments: logs::attach(id, attempt.attachments, self.run.folder),
                unknown_hosts: attempt.unknown_hosts,
                state_age_ms: None,
            };
            self.report(test, outcome);
            if status != Status::Failed && !expected {
                return Ok(Some(fork));
            }
            self.block_descendants(test);
            if status == Status::Failed && self.run.fail_fast {
                self.board().stop.get_or_insert(Ok(()));
            }
            return Ok(None);
        }
    }

    fn attempt(
        &self,
        test: usize,
        state: &State,
        mut live: Option<Live>,
    ) -> Result<(Live, Option<u64>, Attempt)> {
        let Run { tree, engines, .. } = self.run;
        let mut failures = HashMap::<usize, u32>::new();
        loop {
            let Start { fork, replay, restored_in } = match live.take() {
                Some(fork) => Start { fork, replay: Vec::new(), restored_in: None },
                None => engines.start(state)?,
            };
            let attempt = match self.replay(&fork, &replay)? {
                None => attempt::run(&fork, &tree.tests()[test]),
                Some((ancestor, attempt)) => {
                    // A flaky ancestor has its retries here too, or the engines would disagree.
                    let count = failures.entry(ancestor).or_default();
                    *count += 1;
                    if *count <= tree.tests()[ancestor].retries {
                        continue;
                    }
                    attempt
                }
            };
            return Ok((fork, restored_in.map(milliseconds), attempt));
        }
    }

    /// Runs ancestors again. Gives the first that fails, with an attempt that says so.
    fn replay(&self, fork: &Live, ancestors: &[usize]) -> Result<Option<(usize, Attempt)>> {
        let Run { tree, events, .. } = self.run;
        for &index in ancestors {
            let ancestor = &tree.tests()[index];
            let mut attempt = events.timed(Step::Replay, || Ok(attempt::run(fork, ancestor)))?;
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

    fn block_descendants(&self, test: usize) {
        let outcome =
            Outcome::not_run(Status::Blocked, format!("{:?} failed", self.run.plan[test].name));
        let descendants = self.board().schedule.descendants(test);
        descendants.into_iter().for_each(|descendant| self.report(descendant, outcome.clone()));
    }

    /// Only a test's first outcome counts.
    fn report(&self, test: usize, outcome: Outcome) {
        if !std::mem::replace(&mut self.board().reported[test], true) {
            let id = self.run.plan[test].id.clone();
            self.run.events.send(RunEvent::TestFinished { id, outcome: Box::new(outcome) });
        }
    }
}
