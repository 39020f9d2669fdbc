//! What one test changes: as its last failure found, or by running it between two inventories.

use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use forkspec_host::{Events, milliseconds, records};
use forkspec_model::Result;
use forkspec_model::changes::{Changes, ChangesBasis};
use forkspec_model::event::Failure;
use forkspec_model::run::Outcome;
use forkspec_plan::find_test;
use forkspec_sandbox::Host;

use super::reach::reach;
use crate::execute::LATE_CRASH_WINDOW;
use crate::fork::{RunningFork, TestFork};
use crate::machine::Machine;
use crate::session::{Session, Setup};
use crate::suite::SuiteSource;

/// For each of the two inventories, and for comparing them.
const STEP_TIME: Duration = Duration::from_secs(120);

pub struct TestDiff {
    pub id: String,
    pub name: String,
    /// None if the test passed.
    pub error: Option<Failure>,
    /// How long ago the test ran, if that was in an earlier run.
    pub age_ms: Option<u64>,
    pub changes: Changes,
}

/// `test` is a name or an id. It is run unless it failed in its last run, whose record may be used.
pub fn diff(
    host: &Host,
    source: &SuiteSource,
    (test, runs_again): (&str, bool),
    setup: Setup,
    events: &Events,
) -> Result<TestDiff> {
    Session::run(Machine::prepare(host, events)?, source, setup, events, |session| {
        let tree = &session.suite.tree;
        let found = find_test(tree, test)?;
        let (id, name) = (tree.id(found).to_owned(), tree.name(found).to_owned());
        let last = (setup.cache && !runs_again).then(|| last_outcome(source, &id)).flatten();
        if let Some(Outcome { error, started_at, changes: Some(changes), .. }) = last
            && matches!(changes.basis, Some(ChangesBasis::Exact | ChangesBasis::SecondRun))
            && !changes.out_of_time
        {
            let now =
                milliseconds(SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default());
            let age_ms = Some(now.saturating_sub(started_at.unwrap_or(now)));
            return Ok(TestDiff { id, name, error, age_ms, changes: *changes });
        }

        let (fork, failed) = reach(session, tree.tests()[found].parent, None)?;
        failed.map_or(Ok(()), Err)?;
        let before = step(events, "read the state before", |until| fork.inventory(until))?;
        let error = step(events, &format!("run {name:?}"), |_| Ok(run(&fork, session, found)))?;
        let after = step(events, "read the state after", |until| fork.inventory(until))?;
        let changes = after.changes_since(&before, Instant::now() + STEP_TIME);
        Ok(TestDiff { id, name, error, age_ms: None, changes })
    })
}

fn last_outcome(source: &SuiteSource, id: &str) -> Option<Outcome> {
    let tests = records(&source.root).rev().flatten().flat_map(|record| record.tests);
    tests.filter(|it| it.test.id == id).map(|it| it.outcome).find(|it| it.status.ran())
}

fn step<T>(events: &Events, task: &str, work: impl FnOnce(Instant) -> Result<T>) -> Result<T> {
    events.task(task, |progress| {
        progress("");
        work(Instant::now() + STEP_TIME)
    })
}

/// Work that the test has put off for a moment is its own too.
fn run(fork: &RunningFork, session: &Session, test: usize) -> Option<Failure> {
    let failure = fork.run(&session.suite.tree.tests()[test], &mut |_| ()).failure;
    let death = fork.death_within(LATE_CRASH_WINDOW);
    failure.or(death.map(|death| Failure::new(death.message)))
}
