//! Workers that follow the schedule. Each holds one fork at a time, and takes it as far down the
//! tree as it can.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Condvar, Mutex, MutexGuard};
use std::thread::Scope;
use std::time::Duration;

use forkspec_model::event::Failure;
use forkspec_model::run::Status;
use forkspec_model::{Problem, Result};
use forkspec_sandbox::Interrupt;

use crate::attempt::Attempt;
use crate::engine::{Start, State};
use crate::footprint::Trail;
use crate::late_crash::{Suspects, WINDOW};
use crate::live::Live;
use crate::results::{Results, Ticket};
use crate::schedule::{Branch, Entry, Schedule};
use crate::states::reuse::Node;
use crate::verdict::Judge;

#[derive(PartialEq, Eq)]
pub enum Flow {
    Done,
    FailedFast,
    Interrupted,
}

struct Dispatcher<'a> {
    judge: Judge<'a>,
    results: &'a Results<'a>,
    /// Only the first round uses stored states, and stores them.
    is_first_round: bool,
    board: Mutex<Board<'a>>,
    changed: Condvar,
}

struct Board<'a> {
    schedule: Schedule<Turn<'a>>,
    /// Workers, and watchers of ended tests, that may yet offer more tests.
    busy: usize,
    /// Set when no more tests are to start: by `--fail-fast`, or by what ended the run.
    stop: Option<Result<()>>,
}

/// A test to run, and the state that it starts from.
struct Turn<'a> {
    test: usize,
    state: State,
    /// The failures of its earlier attempts.
    earlier_errors: Vec<Failure>,
    suspects: Suspects<Pass<'a>>,
}

/// A turn, and perhaps a fork that is in its state.
type Next<'a> = Option<(Turn<'a>, Option<Start>)>;

/// An attempt that has ended, and is yet to be reported.
struct Ended<'a> {
    turn: Turn<'a>,
    attempt: Attempt,
    ticket: Ticket<'a>,
}

/// A parent's pass, which a late crash may still overturn.
struct Pass<'a> {
    ended: Ended<'a>,
    trail: Trail,
    end: State,
}

/// Runs each test of `nodes` once, with its retries.
pub fn run<'a>(
    judge: Judge<'a>,
    results: &'a Results<'a>,
    nodes: &[Node],
    is_first_round: bool,
) -> Result<Flow> {
    let (reused, origins) = judge.keeper.origins(nodes);
    let entries = nodes.iter().zip(&reused);
    let entries =
        entries.map(|(node, reused)| Entry { parent: node.parent, runs: node.runs && !reused });
    let mut schedule = Schedule::new(entries.collect(), judge.options.jobs);
    let unneeded_boot = origins.first().filter(|_| schedule.branch(None).is_none());
    let unneeded_boot = unneeded_boot.and_then(|(state, _)| state.kept.clone());
    for (state, starters) in origins {
        state.kept.iter().for_each(|kept| kept.snapshot.expect_forks(starters.len()));
        for test in starters {
            schedule.offer(test, Turn::new(test, &state, &Suspects::default()));
        }
    }
    for test in (0..nodes.len()).filter(|&test| reused[test]) {
        results.ticket().not_run(test, Status::Reused, "its end state was stored");
    }

    let board = Mutex::new(Board { schedule, busy: 1, stop: None });
    let dispatcher = &Dispatcher { judge, results, is_first_round, board, changed: Condvar::new() };
    std::thread::scope(|scope| {
        for _ in 1..judge.options.jobs.min(nodes.len()) {
            scope.spawn(move || dispatcher.work(scope));
        }
        dispatcher.busy_with(|| match unneeded_boot {
            Some(kept) => {
                (results.witness)(None, Status::Passed, &kept.history.trail[..1].to_vec());
                Ok(())
            }
            None => dispatcher.follow(dispatcher.boot()?, scope),
        });
        dispatcher.work(scope);
    });
    let stop = dispatcher.board().stop.take();
    Ok(match stop.transpose()? {
        _ if Interrupt::is_raised() => Flow::Interrupted,
        Some(()) => Flow::FailedFast,
        None => Flow::Done,
    })
}

impl<'a> Turn<'a> {
    fn new(test: usize, state: &State, suspects: &Suspects<Pass<'a>>) -> Self {
        Self { test, state: state.clone(), earlier_errors: Vec::new(), suspects: suspects.clone() }
    }
}

impl<'a> Dispatcher<'a> {
    fn board(&self) -> MutexGuard<'_, Board<'a>> {
        self.board.lock().unwrap()
    }

    fn work<'s>(&'s self, scope: &'s Scope<'s, '_>) {
        let Judge { options, keeper, .. } = self.judge;
        let mut board = self.board();
        while board.stop.is_none() && !Interrupt::is_raised() {
            let may_start = board.busy == 0 || !options.fit_jobs || keeper.has_room();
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
        if result.is_err() && !matches!(board.stop, Some(Err(_))) {
            board.stop = Some(result);
        }
        self.changed.notify_all();
    }

    /// Runs a test, then its heir, and so on down to a leaf or a failure.
    fn follow<'s>(&'s self, mut next: Next<'a>, scope: &'s Scope<'s, '_>) -> Result<()> {
        while let Some((mut turn, start)) = next.take().filter(|(turn, _)| !turn.suspects.is_void())
        {
            if self.board().stop.is_some() || Interrupt::is_raised() {
                let watch = |start: Start| self.watch(&start.fork, &turn.suspects, Duration::ZERO);
                return start.map(watch).transpose().map(drop);
            }
            self.results.started(turn.test);
            // A retry boots afresh, or its services would draw the same random numbers again.
            let afresh = State { path: turn.state.path.clone(), kept: None };
            let state = if turn.earlier_errors.is_empty() { &turn.state } else { &afresh };
            let mut survived = |time| turn.suspects.survive(time, |pass| self.confirm(pass));
            let (fork, attempt) = self.judge.attempt(turn.test, state, start, &mut survived)?;
            fork.workshop.project.check_opens()?;

            let branch = self.board().schedule.branch(Some(turn.test));
            let ended = Ended { turn, attempt, ticket: self.results.ticket() };
            match branch {
                _ if ended.attempt.failure.is_some() => self.conclude(ended, fork)?,
                Some(branch) => next = self.hand_down(ended, fork, branch)?,
                None => {
                    self.board().busy += 1;
                    scope.spawn(move || self.busy_with(|| self.conclude(ended, fork)));
                }
            }
        }
        Ok(())
    }

    fn boot(&self) -> Result<Next<'a>> {
        let keeper = self.judge.keeper;
        let (mut state, Start { fork, replay, restored_in }) = match self.is_first_round {
            true => keeper.booted()?,
            false => (State::default(), keeper.start(&State::default())?),
        };
        if self.is_first_round {
            (self.results.witness)(None, Status::Passed, &fork.history().trail);
        }
        let branch = self.board().schedule.branch(None);
        let needed = branch.as_ref().is_some_and(|branch| !branch.others.is_empty());
        let fork = keeper.keep(fork, &mut state, needed, self.is_first_round)?;
        let start = fork.map(|fork| Start { fork, replay, restored_in });
        Ok(branch.map(|branch| (self.share(branch, &state, &Suspects::default()), start)))
    }

    /// Goes on to the children of a test whose body has passed.
    fn hand_down(&self, mut ended: Ended<'a>, fork: Live, branch: Branch) -> Result<Next<'a>> {
        let Judge { plan, options, keeper, .. } = self.judge;
        let (test, mut suspects) = (ended.turn.test, std::mem::take(&mut ended.turn.suspects));
        if suspects.is_void() {
            return Ok(None);
        }
        fork.leave_footprint(ended.attempt.known_services);
        let (trail, mut end) = (fork.history().trail, ended.turn.state.clone().then(test));
        let needed = !branch.others.is_empty();
        // The last prerequisite on a path is where the next run of this kind will want to start.
        let is_last = plan[test].prerequisite && !plan[branch.heir].prerequisite;
        let wanted = options.reuse && self.is_first_round && (needed || is_last);
        let fork = keeper.keep(fork, &mut end, needed, wanted)?;
        suspects.add(Pass { ended, trail, end: end.clone() });
        Ok(Some((self.share(branch, &end, &suspects), fork.map(Start::from))))
    }

    /// Offers all children but the heir, whose turn it gives.
    fn share(&self, branch: Branch, state: &State, suspects: &Suspects<Pass<'a>>) -> Turn<'a> {
        if let Some(kept) = state.kept.as_ref().filter(|_| state.is_kept()) {
            kept.snapshot.expect_forks(branch.others.len());
        }
        for other in branch.others {
            self.board().schedule.offer(other, Turn::new(other, state, suspects));
        }
        self.changed.notify_all();
        Turn::new(branch.heir, state, suspects)
    }

    /// Settles a test after which its fork runs nothing more: a leaf, or a failure.
    fn conclude(&self, mut ended: Ended<'a>, fork: Live) -> Result<()> {
        let Ended { turn, attempt, .. } = &mut ended;
        let window = if attempt.failure.is_none() { WINDOW } else { Duration::ZERO };
        let death = self.watch(&fork, &turn.suspects, window)?;
        if turn.suspects.is_void() {
            return Ok(());
        }
        // Only now, since the work that was put off is the test's too.
        fork.leave_footprint(attempt.known_services);
        if let Some(death) = death.filter(|_| attempt.failure.is_none()) {
            attempt.overturn(death, &fork, &self.judge.tree.tests()[turn.test]);
        }
        self.judge.check_disk(turn.test, attempt)?;
        if attempt.failure.is_some() {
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
        fork: &Live,
        suspects: &Suspects<Pass<'a>>,
        at_least: Duration,
    ) -> Result<Option<Problem>> {
        let death = fork.death_within(suspects.time_left().max(at_least));
        suspects.decide(|mut pass| {
            // A later test may have caused it, so the suspect's end is tried by itself.
            if death.is_some()
                && let Some(fork) = self.judge.try_alone(&pass.end, &mut pass.ended.attempt)?
            {
                self.judge.check_disk(pass.ended.turn.test, &pass.ended.attempt)?;
                self.fail(pass.ended, fork);
                return Ok(false);
            }
            self.confirm(pass);
            Ok(true)
        })?;
        Ok(death)
    }

    fn confirm(&self, pass: Pass<'a>) {
        self.report(pass.ended, pass.trail);
    }

    fn report(&self, Ended { turn, attempt, mut ticket }: Ended<'a>, trail: Trail) -> Ticket<'a> {
        self.judge.keeper.states.forget_failure(turn.test);
        ticket.ran(turn.test, self.judge.outcome(turn.test, attempt, turn.earlier_errors), trail);
        ticket
    }

    /// Offers a retry, or else reports the failure and keeps its fork.
    fn fail(&self, mut ended: Ended<'a>, fork: Live) {
        let Judge { plan, options, keeper, .. } = self.judge;
        let (test, state) = (ended.turn.test, ended.turn.state.clone());
        if ended.turn.earlier_errors.len() < self.judge.retries(test) {
            ended.turn.earlier_errors.extend(ended.attempt.failure);
            keeper.states.forget_from(test);
            self.board().schedule.offer(test, ended.turn);
            self.changed.notify_all();
            return;
        }
        let link = ended.attempt.link.take();
        let mut ticket = self.report(ended, fork.history().trail);
        let descendants = self.board().schedule.descendants(test);
        for descendant in descendants {
            ticket.not_run(descendant, Status::Blocked, &format!("{:?} failed", plan[test].name));
        }
        drop(ticket);
        if options.fail_fast {
            self.board().stop.get_or_insert(Ok(()));
        }
        keeper.keep_failure(test, &state, fork, link);
    }
}
