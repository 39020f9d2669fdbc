//! Workers that follow the schedule. Each holds one fork at a time, and takes it as far down the
//! tree as it can.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Condvar, Mutex, MutexGuard};

use forkspec_model::run::{Outcome, PlannedTest, RunEvent, Status};
use forkspec_model::{Problem, Result};

use crate::engine::{Start, State};
use crate::footprint::Trail;
use crate::keeper::Keeper;
use crate::live::Live;
use crate::options::Options;
use crate::run::Loaded;
use crate::schedule::{Entry, Schedule};
use crate::states::reuse::Node;
use crate::verdict::{Judge, Verdict};

/// Hears of each test that ran, before it is reported, and with no test of the boot.
pub type Witness<'a> = &'a (dyn Fn(Option<usize>, Status, &Trail) + Sync);

struct Dispatcher<'a> {
    judge: Judge<'a>,
    witness: Witness<'a>,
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
type Turn = (usize, State, Option<Start>);

/// Boots, even if the plan leaves every test out, and runs the rest.
pub fn execute(
    loaded: &Loaded,
    keeper: &Keeper,
    plan: &[PlannedTest],
    options: &Options,
    witness: Witness,
) -> Result<()> {
    let (tree, events) = (&loaded.tree, &loaded.workshop.events);
    let judge = Judge { tree, plan, options, keeper, events };
    let nodes = tree.tests().iter().zip(plan).map(|(test, planned)| Node {
        parent: test.parent,
        runs: planned.skip.is_none(),
        prerequisite: options.reuse && planned.prerequisite && !test.always,
    });
    let nodes: Vec<_> = nodes.collect();
    let (reused, origins) = keeper.origins(&nodes);
    let entries = nodes.iter().enumerate().map(|(test, node)| Entry {
        parent: node.parent,
        runs: node.runs && !reused[test],
        may_retry: judge.may_run_again(test),
    });
    let mut schedule = Schedule::new(entries.collect(), options.jobs);
    let unneeded_boot = origins.first().filter(|_| schedule.branch(None).is_none());
    let unneeded_boot = unneeded_boot.and_then(|(state, _)| state.kept.clone());
    for (state, starters) in origins {
        state.kept.iter().for_each(|kept| kept.snapshot.expect_forks(starters.len()));
        starters.into_iter().for_each(|test| schedule.offer(test, state.clone()));
    }

    let reported = nodes.iter().map(|node| !node.runs).collect();
    let board = Mutex::new(Board { schedule, busy: 1, reported, stop: None });
    let dispatcher = Dispatcher { judge, witness, board, changed: Condvar::new() };
    for test in (0..plan.len()).filter(|&test| reused[test]) {
        dispatcher.report(test, Outcome::not_run(Status::Reused, "its end state was stored"));
    }
    std::thread::scope(|scope| {
        for _ in 1..options.jobs.min(plan.len()) {
            scope.spawn(|| dispatcher.work());
        }
        dispatcher.follow(|| match unneeded_boot {
            Some(kept) => {
                witness(None, Status::Passed, &kept.history.trail[..1].to_vec());
                Ok(None)
            }
            None => dispatcher.boot(),
        });
        dispatcher.work();
    });
    let stop = dispatcher.board().stop.take();
    if stop.transpose()?.is_some() {
        let rest = Outcome::not_run(Status::Skipped, "--fail-fast stopped the run");
        (0..plan.len()).for_each(|test| dispatcher.report(test, rest.clone()));
    }
    Ok(())
}

impl Dispatcher<'_> {
    fn board(&self) -> MutexGuard<'_, Board> {
        self.board.lock().unwrap()
    }

    fn work(&self) {
        let Judge { options, keeper, .. } = self.judge;
        let mut board = self.board();
        while board.stop.is_none() {
            let may_start = board.busy == 0 || !options.fit_jobs || keeper.has_room();
            board = match may_start.then(|| board.schedule.take()).flatten() {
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
            while let Some((test, state, start)) =
                next.take().filter(|_| self.board().stop.is_none())
            {
                if let Some(fork) = self.test(test, &state, start)? {
                    next = self.branch(Some(test), fork.into(), state.then(test))?;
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

    fn boot(&self) -> Result<Option<Turn>> {
        let (state, start) = self.judge.keeper.booted()?;
        (self.witness)(None, Status::Passed, &start.fork.history().trail);
        self.branch(None, start, state)
    }

    fn branch(
        &self,
        parent: Option<usize>,
        start: Start,
        mut state: State,
    ) -> Result<Option<Turn>> {
        let Judge { plan, options, keeper, .. } = self.judge;
        let branch = self.board().schedule.branch(parent);
        let needed = branch.as_ref().is_some_and(|branch| branch.keep);
        // The last prerequisite on a path is where the next run of this kind will want to start.
        let wanted = parent.is_none_or(|parent| {
            let leads_to_wanted =
                branch.as_ref().is_some_and(|branch| !plan[branch.heir].prerequisite);
            options.reuse && (needed || (plan[parent].prerequisite && leads_to_wanted))
        });
        let Start { fork, replay, restored_in } = start;
        let fork = keeper.keep(fork, &mut state, needed, wanted)?;
        let Some(branch) = branch else { return Ok(None) };
        if let Some(kept) = state.kept.as_ref().filter(|_| state.is_kept()) {
            let repeats = self.judge.repeats(branch.heir) as usize - 1;
            kept.snapshot.expect_forks(branch.others.len() + repeats);
        }
        for other in branch.others {
            self.board().schedule.offer(other, state.clone());
        }
        self.changed.notify_all();
        Ok(Some((branch.heir, state, fork.map(|fork| Start { fork, replay, restored_in }))))
    }

    /// Runs and reports a test. Gives its fork if its children can start from there.
    fn test(&self, test: usize, state: &State, start: Option<Start>) -> Result<Option<Live>> {
        let Judge { tree, plan, options, keeper, events } = self.judge;
        tracing::info!("test {:?}: started", plan[test].name);
        events.send(RunEvent::TestStarted { id: plan[test].id.clone() });
        let Verdict { outcome, fork, link } = self.judge.judge(test, state, start)?;
        let (status, disk) = (outcome.status, keeper.disk());
        // A full host fails a service's writes, and that says nothing about the service.
        let has_failed = status != Status::Passed || tree.tests()[test].fails;
        if has_failed && !disk.is_usable() {
            let lost = format!("{:?} has no result, since writes may have failed", plan[test].name);
            return Err(disk.explain(Problem::new(lost)));
        }
        (self.witness)(Some(test), status, &fork.history().trail);
        self.report(test, outcome);
        keeper.states.forget_failure(test);
        if status != Status::Failed {
            return Ok(Some(fork));
        }
        let blocked = Outcome::not_run(Status::Blocked, format!("{:?} failed", plan[test].name));
        let descendants = self.board().schedule.descendants(test);
        descendants.into_iter().for_each(|descendant| self.report(descendant, blocked.clone()));
        if options.fail_fast {
            self.board().stop.get_or_insert(Ok(()));
        }
        keeper.keep_failure(test, state, fork, link);
        Ok(None)
    }

    /// Only a test's first outcome counts.
    fn report(&self, test: usize, outcome: Outcome) {
        if !std::mem::replace(&mut self.board().reported[test], true) {
            let (id, name) = (self.judge.plan[test].id.clone(), &self.judge.plan[test].name);
            let status = format!("{:?}", outcome.status).to_lowercase();
            tracing::info!("test {name:?}: {status}, after {} ms", outcome.duration_ms);
            self.judge.events.send(RunEvent::TestFinished { id, outcome: Box::new(outcome) });
        }
    }
}
