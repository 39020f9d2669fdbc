//! Runs a small suite just as `forkspec test` would, so that no step of a real run is left untried.

use std::fs;
use std::sync::mpsc::channel;

use forkspec_host::Events;
use forkspec_model::run::{End, EngineKind, RunEvent, Status};
use forkspec_model::{Context, Problem, Result};

use crate::execute::Pace;
use crate::fork::boot;
use crate::machine::Machine;
use crate::run::{Options, test_on};
use crate::session::Setup;
use crate::suite::SuiteSource;

const SUITE: &str = include_str!("suite.ts");

pub fn run(machine: Machine, events: &Events) -> Result<()> {
    let root = machine.sandbox.memory().join("project");
    let source = SuiteSource {
        root,
        suite: "forkspec",
        made_up: None,
        env: [].into(),
        is_watched: false,
        update_snapshots: None,
    };
    let folder = source.root.join(source.suite);
    fs::create_dir_all(&folder)
        .and_then(|()| fs::write(folder.join("index.ts"), SUITE))
        .context("could not write the trial suite")?;
    let setup = Setup { engine: Some(EngineKind::Criu), ..Setup::default() };
    let options =
        Options { setup, pace: Pace { jobs: 1, ..Pace::default() }, ..Options::default() };
    let (sender, heard) = channel();
    std::thread::scope(|scope| {
        let running = scope.spawn(|| {
            let own = Events(sender);
            let result = test_on(machine, &source, &options, &own);
            // A fork that is still being removed keeps the channel open.
            own.send(RunEvent::Finished { end: End::Completed, duration_ms: 0 });
            result
        });
        let mut first_fault = None;
        for event in heard.iter().take_while(|event| !matches!(event, RunEvent::Finished { .. })) {
            first_fault = first_fault.or_else(|| fault_in(&event));
            if is_slow_preparation(&event) {
                events.send(event);
            }
        }
        running.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        first_fault.map_or(Ok(()), Err)
    })
}

fn is_slow_preparation(event: &RunEvent) -> bool {
    match event {
        RunEvent::TaskStarted { task }
        | RunEvent::TaskOutput { task, .. }
        | RunEvent::TaskFinished { task, .. } => *task != boot::task("app"),
        _ => false,
    }
}

/// The suite is sound, so even a warning is about the machine.
fn fault_in(event: &RunEvent) -> Option<Problem> {
    match event {
        RunEvent::Warning(problem) => Some(problem.clone()),
        RunEvent::TestFinished { outcome, .. } if outcome.status != Status::Passed => {
            let problem = Problem::new("a test of the trial suite failed")
                .details(outcome.error.iter().map(|error| &error.message))
                .details(outcome.logs.iter().map(|log| log.lines.join("\n")));
            Some(problem.help("run `forkspec doctor --verbose`, and report what it prints"))
        }
        _ => None,
    }
}
