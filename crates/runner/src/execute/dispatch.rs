//! Workers that follow the schedule. Each holds one fork at a time, and takes it as far down the
//! tree as it can.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Condvar, Mutex, MutexGuard};
use std::thread::Scope;
use std::time::Duration;

use forkspec_model::event::Failure;
use forkspec_model::run::Status;
use forkspec_model::{Problem, Result};
use forkspec_observe::Trail;
use forkspec_plan::node::Node;
use forkspec_plan::{Branch, Schedule};
use forkspec_sandbox::Interrupt;

use super::changes::{Allowance, FailedAttempt};
use super::engine::{Start, State};
use super::evidence::Kept;
use super::executor::{Executor, Trial};
use super::late_crash::{Suspects, WINDOW};
use super::results::{Results, Ticket, Update};
use crate::fork::{Runtime, TestFork, TestSnapshot};

/// How a round has ended.
pub enum End<F> {
    Done,
    FailedFast,
    Interrupted,
    /// With the fork that the caller asked for, or the one in which a test on the way there failed.
    Held(F),
}

struct Dispatcher<'a, R: Runtime> {
    executor: &'a Executor<'a, R>,
    results: &'a Results<'a>,
    nodes: &'a [Node],
    /// The node that stands for a caller who wants a fork.
    holder: Option<usize>,
    /// Only the first round uses stored states, and stores them.
    is_first_round: bool,
    for_changes: Allowance,
    board: Mutex<Board<'a, R>>,
    changed: Condvar,
}

struct Board<'a, R: Runtime> {
    schedule: Schedule<Turn<'a, R>>,
    /// Workers, and watchers of ended tests, that may yet offer more tests.
    busy: usize,
    /// Set when no more tests are to start.
    end: Option<Result<End<R::Fork>>>,
}

/// A test to run, and the state that it starts from.
struct Turn<'a, R: Runtime> {
    test: usize,
    state: State<R>,
    /// The failures of its earlier attempts.
    earlier_errors: Vec<Failure>,
    suspects: Suspects<Pass<'a, R>>,
}

/// A turn, and perhaps a fork that is in its state.
type Next<'a, R> = Option<(Turn<'a, R>, Option<Start<R>>)>;

/// An attempt that has ended, and is yet to be reported.
struct Ended<'a, R: Runtime> {
    turn: Turn<'a, R>,
    trial: Trial,
    ticket: Ticket<'a>,
}

/// A parent's pass, which a late crash may still overturn.
struct Pass<'a, R: Runtime> {
    ended: Ended<'a, R>,
    trail: Trail,
    end: State<R>,
}

/// Runs each test of `nodes` once, with its retries.
pub fn run<'a, R: Runtime>(
    executor: &'a Executor<'a, R>,
    results: &'a Results<'a>,
    nodes: &'a [Node],
    is_first_round: bool,
) -> Result<End<R::Fork>> {
    let (reused, origins) = executor.states.origins(nodes);
    let to_run = nodes
        .iter()
        .zip(&reused)
        .map(|(node, reused)| Node { runs: node.runs && !reused, ..*node });
    let mut schedule = Schedule::new(to_run.collect(), executor.pace.jobs);
    let unneeded_boot = origins.first().filter(|_| schedule.branch(None).is_none());
    let unneeded_boot = unneeded_boot.and_then(|(state, _)| state.nearest.clone());
    for (state, starters) in origins {
        state.own().inspect(|own| own.snapshot.expect_forks(starters.len()));
        for test in starters {
            schedule.offer(test, Turn::new(test, &state, &Suspects::default()));
        }
    }
    for test in (0..nodes.len()).filter(|&test| reused[test]) {
        results.ticket().not_run(test, Status::Reused, "its end state was stored");
    }

    let board = Mutex::new(Board { schedule, busy: 1, end: None });
    let holder = (executor.states.tree.tests().len()..nodes.len()).next();
    let dispatcher = &Dispatcher {
        executor,
        results,
        nodes,
        holder,
        is_first_round,
        for_changes: Allowance::new(executor.pace.changes_time),
        board,
        changed: Condvar::new(),
    };
    std::thread::scope(|scope| {
        for _ in 1..executor.pace.jobs.min(nodes.len()) {
            scope.spawn(move || dispatcher.work(scope));
        }
        dispatcher.busy_with(|| match unneeded_boot {
            Some(later) => {
                (results.listener)(Update::Booted(&later.snapshot.history().trail[..1]));
                Ok(())
            }
            None => dispatcher.follow(dispatcher.boot()?, scope),
        });
        dispatcher.work(scope);
    });
    let end = dispatcher.board().end.take().unwrap_or(Ok(End::Done))?;
    Ok(if Interrupt::is_raised() { End::Interrupted } else { end })
}

impl<'a, R: Runtime> Turn<'a, R> {
    fn new(test: usize, state: &State<R>, suspects: &Suspects<Pass<'a, R>>) -> Self {
        Self { test, state: state.clone(), earlier_errors: Vec::new(), suspects: suspects.clone() }
    }
}

impl<'a, R: Runtime> Dispatcher<'a, R> {
    fn board(&self) -> MutexGuard<'_, Board<'a, R>> {
        self.board.lock().unwrap()
    }

    fn work<'s>(&'s self, scope: &'s Scope<'s, '_>) {
        let Executor { pace, states } = self.executor;
        let mut board = self.board();
        while board.end.is_none() && !Interrupt::is_raised() {
            let may_start = board.busy == 0 || !pace.fit_jobs || states.engine.runtime.has_room();
            board = match may_start.then(|| board.schedule.take()).flatten() {
                Some((_, turn)) => {
                    board.busy += 1;
                    drop(board);
                    self.busy_with(|| self.follow(Some((turn, None)), scope));
                    self.board()
                }
                None if board.busy == 0 => return,
                None => self.changed.wait(board).unwrap(),
            };
        }
    }

    /// Does work that has been counted in `busy`.
    fn busy_with(&self, work: impl FnOnce() -> Result<()>) {
        // Otherwise the other workers would wait for this one for ever.
        let result = catch_unwind(AssertUnwindSafe(work))
            .unwrap_or_else(|_| Err(Problem::new("forkspec crashed")));
        let mut board = self.board();
        board.busy -= 1;
        if let (Err(problem), None | Some(Ok(_))) = (result, &board.end) {
            board.end = Some(Err(problem));
        }
        self.changed.notify_all();
    }

    /// Runs a test, then its heir, and so on down to a leaf or a failure.
    fn follow<'s>(&'s self, mut next: Next<'a, R>, scope: &'s Scope<'s, '_>) -> Result<()> {
        while let Some((mut turn, start)) = next.take().filter(|(turn, _)| !turn.suspects.is_void())
        {
            if self.board().end.is_some() || Interrupt::is_raised() {
                let watch =
                    |start: Start<R>| self.watch(&start.fork, &turn.suspects, Duration::ZERO);
                return start.map(watch).transpose().map(drop);
            }
            if Some(turn.test) == self.holder {
                return self.hand_over(&turn, start);
            }
            self.results.started(turn.test);
            // A retry boots afresh, or its services would draw the same random numbers again.
            let afresh = State::afresh(&turn.state.path);
            let state = if turn.earlier_errors.is_empty() { &turn.state } else { &afresh };
            let mut survived = |time| turn.suspects.survive(time, |pass| self.confirm(pass));
            let (fork, mut trial) =
                self.executor.attempt(turn.test, state, start, &mut survived)?;
            self.executor.states.engine.runtime.check_project()?;
            // Whoever wants a test's end wants it as it is.
            if self.holder.is_none() {
                self.executor.apply_fails(turn.test, &mut trial);
            }

            let branch = self.board().schedule.branch(Some(turn.test));
            let ended = Ended { turn, trial, ticket: self.results.ticket() };
            match branch {
                _ if ended.trial.attempt.failure.is_some() => self.conclude(ended, fork)?,
                Some(branch) => next = self.hand_down(ended, fork, branch)?,
                None => {
                    self.board().busy += 1;
                    scope.spawn(move || self.busy_with(|| self.conclude(ended, fork)));
                }
            }
        }
        Ok(())
    }

    fn boot(&self) -> Result<Next<'a, R>> {
        let (states, afresh) = (self.executor.states, State::afresh(&[]));
        let (mut state, start) = match self.is_first_round {
            true => states.booted()?,
            false => states.start(&afresh).map(|start| (afresh, start))?,
        };
        if self.is_first_round {
            (self.results.listener)(Update::Booted(&start.fork.history().trail));
        }
        let branch = self.board().schedule.branch(None);
        let needed = branch.as_ref().is_some_and(|branch| !branch.others.is_empty());
        let fork = states.keep(start.fork, &mut state, needed, self.is_first_round)?;
        let start =
            fork.map(|fork| Start { fork, replay: Vec::new(), restored_in: start.restored_in });
        Ok(branch.map(|branch| (self.share(branch, &state, &Suspects::default()), start)))
    }

    /// Goes on to the children of a test whose body has passed.
    fn hand_down(
        &self,
        mut ended: Ended<'a, R>,
        fork: R::Fork,
        branch: Branch,
    ) -> Result<Next<'a, R>> {
        let (test, mut suspects) = (ended.turn.test, std::mem::take(&mut ended.turn.suspects));
        if suspects.is_void() {
            return Ok(None);
        }
        fork.leave_footprint();
        let (trail, mut end) = (fork.history().trail, ended.turn.state.clone().then(test));
        let needed = !branch.others.is_empty();
        // The last prerequisite on a path is where the next run of this kind will want to start.
        let is_last = self.nodes[test].prerequisite && !self.nodes[branch.heir].prerequisite;
        let wanted = self.executor.pace.reuse && self.is_first_round && (needed || is_last);
        let fork = self.executor.states.keep(fork, &mut end, needed, wanted)?;
        suspects.add(Pass { ended, trail, end: end.clone() });
        let start = fork.map(|fork| Start { fork, replay: Vec::new(), restored_in: None });
        Ok(Some((self.share(branch, &end, &suspects), start)))
    }

    /// Offers all children but the heir, whose turn it gives.
    fn share(
        &self,
        branch: Branch,
        state: &State<R>,
        suspects: &Suspects<Pass<'a, R>>,
    ) -> Turn<'a, R> {
        state.own().inspect(|own| own.snapshot.expect_forks(branch.others.len()));
        for other in branch.others {
            self.board().schedule.offer(other, Turn::new(other, state, suspects));
        }
        self.changed.notify_all();
        Turn::new(branch.heir, state, suspects)
    }

    /// Ends the round with a fork in the holder's state.
    fn hand_over(&self, turn: &Turn<'a, R>, start: Option<Start<R>>) -> Result<()> {
        let (Start { fork, .. }, replayed) = self.executor.reach(&turn.state, start)?;
        if let Some(failure) = replayed.and_then(|attempt| attempt.failure) {
            return Err(Problem::new(failure.message).at(failure.location));
        }
        self.watch(&fork, &turn.suspects, Duration::ZERO)?;
        if !turn.suspects.is_void() {
            self.board().end.get_or_insert(Ok(End::Held(fork)));
        }
        Ok(())
    }

    /// Settles a test after which its fork runs nothing more: a leaf, or a failure.
    fn conclude(&self, mut ended: Ended<'a, R>, fork: R::Fork) -> Result<()> {
        let Ended { turn, trial, .. } = &mut ended;
        let window = if trial.attempt.failure.is_none() { WINDOW } else { Duration::ZERO };
        let death = self.watch(&fork, &turn.suspects, window)?;
        if turn.suspects.is_void() {
            return Ok(());
        }
        // Only now, since the work that was put off is the test's too.
        fork.leave_footprint();
        if let Some(death) = death.filter(|_| trial.attempt.failure.is_none()) {
            self.executor.overturn(turn.test, trial, &death, &fork);
        }
        self.executor.check_disk(turn.test, trial)?;
        if trial.attempt.failure.is_some() {
            self.fail(ended, fork);
        } else {
            self.report(ended, fork.history().trail);
        }
        Ok(())
    }

    /// Leaves a fork to itself for `at_least`, and until its suspects are decided. Gives the death of
    /// a service, which is no suspect's doing unless they are then void.
    fn watch(
        &self,
        fork: &R::Fork,
        suspects: &Suspects<Pass<'a, R>>,
        at_least: Duration,
    ) -> Result<Option<Problem>> {
        let death = fork.death_within(suspects.time_left().max(at_least));
        suspects.decide(|mut pass| {
            // A later test may have caused it, so the suspect's end is tried by itself.
            let Ended { turn, trial, .. } = &mut pass.ended;
            if death.is_some()
                && let Some(fork) = self.executor.try_alone(turn.test, &pass.end, trial)?
            {
                self.executor.check_disk(turn.test, trial)?;
                self.fail(pass.ended, fork);
                return Ok(false);
            }
            self.confirm(pass);
            Ok(true)
        })?;
        Ok(death)
    }

    fn confirm(&self, pass: Pass<'a, R>) {
        self.report(pass.ended, pass.trail);
    }

    fn report(&self, Ended { turn, trial, mut ticket }: Ended<'a, R>, trail: Trail) -> Ticket<'a> {
        self.executor.states.store.forget_failure(turn.test);
        ticket.ran(turn.test, self.executor.outcome(turn.test, trial, turn.earlier_errors), trail);
        ticket
    }

    /// Offers a retry, or else reports the failure and keeps its fork.
    fn fail(&self, mut ended: Ended<'a, R>, fork: R::Fork) {
        let Executor { states, pace } = self.executor;
        let (test, state) = (ended.turn.test, ended.turn.state.clone());
        states.store.forget_from(test);
        if ended.turn.earlier_errors.len() < self.executor.retries(test) {
            ended.turn.earlier_errors.extend(ended.trial.attempt.failure);
            self.board().schedule.offer(test, ended.turn);
            self.changed.notify_all();
            return;
        }
        let failed = FailedAttempt::new(test, &ended.trial, !ended.turn.earlier_errors.is_empty());
        let shown = std::mem::take(&mut ended.trial.attempt.shown);
        let Ended { turn, trial, mut ticket } = ended;
        let outcome = self.executor.outcome(test, trial, turn.earlier_errors);
        let kept = Kept::new(&outcome, shown);
        states.store.forget_failure(test);
        ticket.ran(test, outcome, fork.history().trail);
        if self.holder.is_some() {
            self.board().end.get_or_insert(Ok(End::Held(fork)));
            return;
        }
        for descendant in states.tree.descendants(test).filter(|&below| self.nodes[below].runs) {
            ticket.not_run(
                descendant,
                Status::Blocked,
                &format!("{:?} failed", states.tree.name(test)),
            );
        }
        drop(ticket);
        if pace.fail_fast {
            self.board().end.get_or_insert(Ok(End::FailedFast));
        }
        let fork = states.keep_failure(test, &state, fork);
        self.executor.report_changes((&failed, &kept), (&state, fork), &self.for_changes);
    }
}
