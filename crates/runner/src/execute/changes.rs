//! Finds out what a failed test has changed, once its failure is reported and its end is stored.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use forkspec_changes::Inventory;
use forkspec_model::changes::{Changes, ChangesBasis};
use forkspec_model::run::RunEvent;
use forkspec_model::suite::TestDefinition;
use forkspec_model::{Annotate, Location, Problem, Result, problem};
use forkspec_observe::History;

use super::engine::State;
use super::evidence::Kept;
use super::executor::{Executor, Trial};
use super::late_crash::WINDOW;
use crate::fork::{Attempt, Runtime, TestFork};

/// With less left, nothing would be read.
const LEAST_TIME: Duration = Duration::from_secs(1);
const SECOND_RUN: &str = "These are the changes of a second run of the test, which failed in the \
    same place. Random ids and times differ from those of the first.";
const REMADE_PARENT: &str = "The state before the test had to be made anew. Its random ids and \
    times differ, and show here as changes that the test did not make.";
const ONLY_INSERTS: &str = "The state before the test had to be made anew. If the boot or an \
    ancestor stores more at one time than at another, that shows here too.";

/// What is needed of a test's last attempt.
pub struct FailedAttempt {
    test: usize,
    location: Option<Location>,
    duration: Duration,
    has_run: bool,
    /// A retry has a boot of its own, so it descends from no snapshot.
    is_retry: bool,
}

/// The time that a round may still spend on comparing.
pub struct Allowance(Mutex<Duration>);

impl FailedAttempt {
    pub fn new(test: usize, Trial { attempt, has_run, .. }: &Trial, is_retry: bool) -> Self {
        let location = attempt.failure.as_ref().and_then(|failure| failure.location.clone());
        Self { test, location, duration: attempt.duration, has_run: *has_run, is_retry }
    }
}

impl Allowance {
    pub fn new(time: Duration) -> Self {
        Self(time.into())
    }

    /// Gives `work` a deadline, unless too little is left.
    fn spend<T>(&self, work: impl FnOnce(Instant) -> Result<T>) -> Result<T> {
        let (start, left) = (Instant::now(), *self.0.lock().unwrap());
        if left < LEAST_TIME {
            return Err(Problem::new("earlier failures used up the run's --changes-time"));
        }
        let result = work(start + left);
        let mut left = self.0.lock().unwrap();
        *left = left.saturating_sub(start.elapsed());
        result
    }
}

impl<R: Runtime> Executor<'_, R> {
    /// `fork` is the one in which the test failed, unless a failed snapshot has spoilt it. Whatever
    /// goes wrong here is told with the changes, and is no fault of the run.
    pub(super) fn report_changes(
        &self,
        (failed, kept): (&FailedAttempt, &Kept),
        (start, fork): (&State<R>, Option<R::Fork>),
        allowance: &Allowance,
    ) {
        if self.pace.changes_time.is_zero() || !failed.has_run {
            return;
        }
        let (id, events) = (self.states.tree.id(failed.test), self.states.engine.events);
        let compared = allowance.spend(|deadline| {
            let fork = fork.ok_or_else(|| Problem::new("the fork was lost in its snapshot"))?;
            let (history, began) = (fork.history(), Instant::now());
            let end = self.states.engine.runtime.inventory(&fork, share(deadline, 3))?;
            drop(fork);
            if end.has_no_service() {
                return Ok(None);
            }
            let changes = self.compare(failed, start, (&end, &history), deadline)?;
            tracing::info!("compared the end of test {id} in {} ms", began.elapsed().as_millis());
            Ok(Some(changes))
        });
        let why_not = |why: Problem| {
            let why = format!("Not compared, since {}. Try `forkspec diff {id}`.", why.message);
            Some(Changes::not_compared(why))
        };
        if let Some(changes) = compared.unwrap_or_else(why_not) {
            events.send(RunEvent::TestChanged { id: id.into(), changes: changes.into() });
            self.pace.folder.iter().for_each(|folder| kept.mask_again(folder));
        }
    }

    fn compare(
        &self,
        failed: &FailedAttempt,
        start: &State<R>,
        (end, history): (&Inventory, &History),
        deadline: Instant,
    ) -> Result<Changes> {
        let (runtime, test) = (&self.states.engine.runtime, &self.states.tree.tests()[failed.test]);
        let (fork, is_restored) = self.remake(start, history, deadline)?;
        let before = runtime.inventory(&fork, share(deadline, 2))?;
        let changes = end.changes_since(&before, deadline);
        if is_restored && !failed.is_retry {
            return Ok(changes);
        }
        let based_on = |basis, caveat: &str, changes| Changes {
            basis: Some(basis),
            caveat: Some(caveat.into()),
            ..changes
        };
        // Another id or time would have made a deletion or an update.
        if changes.only_inserts() {
            return Ok(based_on(ChangesBasis::RemadeParent, ONLY_INSERTS, changes));
        }
        let limit = share(deadline, 2);
        let is_sealed = history.trail.last().is_some_and(|own| own.outside.is_empty());
        if is_sealed && Instant::now() + failed.duration < limit {
            let again = run_until(&fork, test, limit).failure.map(|failure| failure.location);
            let again = again.or_else(|| fork.death_within(WINDOW).map(|_| test.location.clone()));
            if Instant::now() < limit
                && again.as_ref() == Some(&failed.location)
                && let Ok(second_end) = runtime.inventory(&fork, share(deadline, 2))
            {
                let changes = second_end.changes_since(&before, deadline);
                return Ok(based_on(ChangesBasis::SecondRun, SECOND_RUN, changes));
            }
        }
        Ok(based_on(ChangesBasis::RemadeParent, REMADE_PARENT, changes))
    }

    /// A fork in `state`, and whether a snapshot of that very state gave it. Unlike
    /// [`Self::reach`], it keeps to a deadline, and leaves no mark on the run's timings or engine.
    fn remake(
        &self,
        state: &State<R>,
        history: &History,
        deadline: Instant,
    ) -> Result<(R::Fork, bool)> {
        let (engine, tests) = (&self.states.engine, self.states.tree.tests());
        let nearest = state.usable().filter(|_| engine.takes_snapshots());
        // A trail begins with the boot, and ends with the failed test.
        let mut to_repeat = history.trail.iter().take(state.path.len() + 1);
        nearest.map(|from| to_repeat.nth(from.path.len()));
        if let Some(host) = to_repeat.find_map(|footprint| footprint.outside.first()) {
            return Err(problem!("making the state before it anew would call the real {host}"));
        }
        let too_slow = || Problem::new("making the state before it anew would take too long");
        let boot = history.tested_at.and_then(|at| at.duration_since(history.booted_at).ok());
        let (fork, replay) = match nearest {
            Some(from) => (engine.runtime.restore(&from.snapshot)?, &state.path[from.path.len()..]),
            None if Instant::now() + boot.unwrap_or_default() > deadline => return Err(too_slow()),
            None => (engine.runtime.boot().within("another boot failed")?, &state.path[..]),
        };
        for ancestor in replay.iter().map(|&index| &tests[index]) {
            let attempt = run_until(&fork, ancestor, deadline);
            if Instant::now() >= deadline {
                return Err(too_slow());
            }
            if attempt.failure.is_some() {
                return Err(problem!("{:?} failed when it was replayed", ancestor.name));
            }
        }
        Ok((fork, nearest.is_some() && replay.is_empty()))
    }
}

/// When one of so many equal parts of the time that is left will be over.
fn share(deadline: Instant, parts: u32) -> Instant {
    let now = Instant::now();
    now + deadline.saturating_duration_since(now) / parts
}

fn run_until(fork: &impl TestFork, test: &TestDefinition, deadline: Instant) -> Attempt {
    let left = deadline.saturating_duration_since(Instant::now()).as_millis() + 1;
    let timeout_ms = u32::try_from(left).into_iter().chain(test.timeout_ms).min();
    fork.run(&TestDefinition { timeout_ms, ..test.clone() }, &mut |_| ())
}
