//! A first answer to an edit. The changed files go into a state from before the edit, and one test
//! runs there. Its ancestors and setups ran against the old code, so the answer is only shown.

mod edits;
mod likely;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use forkspec_host::milliseconds;
use forkspec_model::environment::Service;
use forkspec_model::event::Failure;
use forkspec_model::run::{Outcome, Provisional, RunEvent, Status};
use forkspec_model::tree::test_title;
use forkspec_model::{Logged, Problem, Result};
use forkspec_plan::Filtered;
use forkspec_sandbox::Criu;

use crate::fork::{
    Attempt, Blueprint, ForkSnapshot, RunningFork, Stack, TestFork, Update, build_image,
    unpack_image, update,
};
use crate::session::Session;
use crate::states::EarlierState;
use crate::suite::LoadedSuite;

const NO_ANSWER: &str = "there is no provisional answer";
/// The images of databases run the scripts in here at their first start, and never after a restart.
const FIRST_START_SCRIPTS: &str = "/docker-entrypoint-initdb.d";

/// What a watch knows as a round begins.
#[derive(Default)]
pub struct Edit {
    /// The project's paths that have changed since the last round that ran its tests.
    pub paths: Vec<PathBuf>,
    /// The ids of the tests that have not passed since they failed.
    pub failed: BTreeSet<String>,
    /// Whether the exact run waits for the answer. If not, it boots meanwhile.
    pub answer_comes_first: bool,
}

/// All that an answer takes. The exact run may replace its state in the store meanwhile.
pub struct Question<'a> {
    suite: &'a LoadedSuite,
    criu: &'a Criu,
    state: EarlierState<'a>,
    blueprint: Blueprint,
    updates: Vec<Update>,
    /// Each is the next one's parent.
    tests: Vec<usize>,
    pub comes_first: bool,
}

/// None if no answer is to be had. The only error is a build's, which the exact run would meet as
/// well.
pub fn prepare<'a>(
    Session { suite, criu, .. }: &'a Session,
    filtered: &Filtered,
    index: Option<&Path>,
    edit: &Edit,
) -> Result<Option<Question<'a>>> {
    let LoadedSuite { workspace, harness, environment, tree, .. } = suite;
    let edits = edits::by_service(suite, &edit.paths);
    let Some(criu) = criu.as_ref().filter(|_| !edits.is_empty()) else { return Ok(None) };
    let test = likely::test(suite, filtered, index, edit).or_log(NO_ANSWER).flatten();
    let Some((test, state)) = test.and_then(|it| Some((it, EarlierState::before(suite, it)?)))
    else {
        return Ok(None);
    };
    let image = |service: &Service| {
        let is_needed = edits.iter().any(|it| it.needs_image && it.service.image == service.image);
        match state.image_of(&service.name).filter(|_| !is_needed) {
            Some(image) => unpack_image(service, image.clone(), workspace, &|_| ()),
            None => build_image(service, workspace),
        }
    };
    let blueprint = Blueprint::build_with(workspace, harness, environment.clone(), image)?;
    let updates = edits.into_iter().map(|edit| edit.into_update(suite, &state));
    let updates = updates.collect::<Result<Vec<_>>>().or_log(NO_ANSWER).unwrap_or_default();
    let updates: Vec<_> = updates.into_iter().flatten().collect();
    if updates.is_empty() || updates.iter().any(|it| it.touches(FIRST_START_SCRIPTS.as_ref())) {
        return Ok(None);
    }
    let tests = tree.path(test).split_off(state.depth());
    let comes_first = edit.answer_comes_first;
    Ok(Some(Question { suite, criu, state, blueprint, updates, tests, comes_first }))
}

impl Question<'_> {
    /// Sends the answer, or else says why there is none.
    pub fn answer(self) {
        let Self { suite, criu, state, blueprint, mut updates, tests, .. } = self;
        let events = &suite.workspace.events;
        let trial = events.task("get a provisional answer", |progress| {
            progress("");
            let opened = state.open(&blueprint);
            let trial = opened.and_then(|it| try_on(suite, criu, it, &mut updates, &tests));
            let tell = |why: &Problem| events.note(format!("{NO_ANSWER}: {}", why.message));
            Ok(trial.inspect_err(tell).ok())
        });
        let Ok(Some(Trial { test, attempt, is_broken, fork })) = trial else { return };
        let Attempt { failure, duration, events: ops, .. } = attempt;
        let status = if failure.is_some() { Status::Failed } else { Status::Passed };
        let how: Vec<_> = updates.iter().map(Update::describe).collect();
        let (duration_ms, outcome) =
            (milliseconds(duration), Outcome::not_run(status, how.join(", ")));
        let outcome = Box::new(Outcome { duration_ms, error: failure, events: ops, ..outcome });
        let own = &suite.tree.tests()[test];
        let title = test_title(&own.group, &own.name);
        events.send(RunEvent::Provisional(Provisional { title, outcome, is_broken }));
        drop(fork);
    }
}

/// The last test that ran, or the one that was to run if a service didn't come back.
struct Trial {
    test: usize,
    attempt: Attempt,
    is_broken: bool,
    /// The answer doesn't wait for this to be taken down.
    fork: RunningFork,
}

/// Runs `tests`, each of which is the next one's parent, until one fails.
fn try_on(
    LoadedSuite { workspace, tree, .. }: &LoadedSuite,
    criu: &Criu,
    ForkSnapshot { snapshot, blueprint, history }: ForkSnapshot,
    updates: &mut [Update],
    tests: &[usize],
) -> Result<Trial> {
    let fork =
        RunningFork::new(Stack::new(workspace, snapshot.restore(criu)?, &blueprint, history));
    let mut last = (*tests.last().expect("a path ends in its test"), Attempt::default());
    if let Some(Problem { message, details, .. }) = update(&fork, updates)? {
        last.1.failure = Some(Failure::new([vec![message], details].concat().join("\n")));
    }
    let is_broken = last.1.failure.is_some();
    for &test in tests {
        if last.1.failure.is_none() {
            last = (test, fork.run(&tree.tests()[test], &mut |_| ()));
        }
    }
    Ok(Trial { test: last.0, attempt: last.1, is_broken, fork })
}
