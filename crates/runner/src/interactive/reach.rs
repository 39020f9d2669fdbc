//! The way to a test's end, shown as tasks.

use std::sync::{Arc, OnceLock};

use forkspec_cassette::CassetteRecorder;
use forkspec_model::run::{Outcome, RunEvent};
use forkspec_model::{Problem, Result, problem};

use crate::execute::{Executor, Pace, Update};
use crate::fork::RunningFork;
use crate::session::Session;

/// A fork in the state in which `last` ends, or else the boot, and why `last` failed if it did.
/// It starts from the nearest stored state, and stores the one that it reaches.
pub fn reach(
    session: &Session,
    last: Option<usize>,
    recorder: Option<Arc<CassetteRecorder>>,
) -> Result<(RunningFork, Option<Problem>)> {
    match reach_or_fail(session, last, recorder)? {
        (_, Some((test, problem))) if Some(test) != last => Err(problem),
        (fork, failed) => Ok((fork, failed.map(|(_, problem)| problem))),
    }
}

/// As [`reach`], but if any test on the way fails, it gives that one's fork and its index.
pub fn reach_or_fail(
    session: &Session,
    last: Option<usize>,
    recorder: Option<Arc<CassetteRecorder>>,
) -> Result<(RunningFork, Option<(usize, Problem)>)> {
    let (tree, events, failed) =
        (&session.suite.tree, &session.suite.workspace.events, OnceLock::new());
    let task = |test| format!("run {:?}", tree.name(test));
    let listen = |update: Update| match update {
        Update::Started(test) => events.send(RunEvent::TaskStarted { task: task(test) }),
        Update::Finished(test, outcome, Some(_)) => match *outcome {
            Outcome { error: Some(failure), .. } => {
                let problem = problem!("test {:?} failed", tree.name(test));
                failed.get_or_init(|| (test, problem.at(failure.location).detail(failure.message)));
            }
            Outcome { duration_ms, .. } => {
                events.send(RunEvent::TaskFinished { task: task(test), duration_ms })
            }
        },
        _ => {}
    };
    let pace = &Pace { jobs: 1, reuse: true, ..Pace::default() };
    let fork = Executor { states: &session.build(recorder)?, pace }.hold(last, &listen)?;
    Ok((fork, failed.into_inner()))
}
