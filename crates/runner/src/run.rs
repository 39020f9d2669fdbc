//! The way through: load, build, boot, fork.

use std::sync::Arc;

use forkspec_model::environment::Environment;
use forkspec_model::run::{EngineKind, Outcome, PlannedTest, RunEvent, Status};
use forkspec_model::tree::Tree;
use forkspec_model::{Problem, Result};
use forkspec_sandbox::Host;
use forkspec_store::{Home, RunFolder};

use crate::blueprint::Blueprint;
use crate::boot::Booter;
use crate::check;
use crate::dispatch::Run;
use crate::engine::{self, Engines};
use crate::events::Events;
use crate::harness::Harness;
use crate::machine::Machine;
use crate::project::{Source, Workshop};

#[derive(Debug, Clone)]
pub struct Options {
    pub filter: Option<String>,
    /// Nothing means `criu` where that works.
    pub engine: Option<EngineKind>,
    pub jobs: usize,
    pub fail_fast: bool,
    /// Whether a test marked `only` is an error.
    pub refuse_only: bool,
    /// Whether to warn of misused values.
    pub check: bool,
    /// Where the logs of failed tests go.
    pub folder: Option<RunFolder>,
}

pub(crate) struct Loaded {
    pub workshop: Arc<Workshop>,
    pub harness: Harness,
    pub environment: Environment,
    pub tree: Tree,
}

pub(crate) fn load(machine: Arc<Machine>, source: &Source, events: &Events) -> Result<Loaded> {
    let workshop = Arc::new(Workshop::open(machine, source, events)?);
    let harness = Harness::prepare(&workshop, source)?;
    let suite = harness.discover(&workshop.machine.sandbox)?;
    suite.environment.validate()?;
    Ok(Loaded { workshop, harness, environment: suite.environment, tree: Tree::new(suite.tests)? })
}

/// The environment's name and its tests. No service is built or booted.
pub fn list(
    host: &Host,
    source: &Source,
    filter: Option<&str>,
    events: &Events,
) -> Result<(String, Vec<PlannedTest>)> {
    let home = Home::open()?;
    let Loaded { environment, tree, .. } =
        load(Arc::new(Machine::prepare(&home, host, events)?), source, events)?;
    Ok((environment.name, tree.plan(filter)?))
}

/// Sends every event but the last. An error means that the run could not be made.
pub fn test(host: &Host, source: &Source, options: &Options, events: &Events) -> Result<()> {
    let home = Home::open()?;
    let machine = Arc::new(Machine::prepare(&home, host, events)?);
    let (loaded, criu) = std::thread::scope(|scope| {
        let criu = scope.spawn(|| engine::choose(options.engine, || machine.criu(), events));
        (
            load(machine.clone(), source, events),
            criu.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
        )
    });
    let (Loaded { workshop, harness, environment, tree }, criu) = (loaded?, criu?);
    if tree.tests().is_empty() {
        return Err(Problem::new(format!("the suite in {}/ has no tests", source.suite)).help(
            format!(
                "define one with env.test(name, body) in a module under {}/tests/",
                source.suite
            ),
        ));
    }
    if options.refuse_only {
        tree.refuse_only()?;
    }

    let plan = tree.plan(options.filter.as_deref())?;
    events.send(RunEvent::Planned {
        environment: environment.name.clone(),
        tests: plan.clone(),
        jobs: options.jobs,
    });
    for test in &plan {
        if let Some(reason) = &test.skip {
            let outcome = Box::new(Outcome::not_run(Status::Skipped, reason));
            events.send(RunEvent::TestFinished { id: test.id.clone(), outcome });
        }
    }
    if plan.iter().all(|test| test.skip.is_some()) {
        return Ok(());
    }

    let run = || {
        let blueprint = Arc::new(Blueprint::build(&workshop, &harness, environment)?);
        let booter = Booter { workshop: workshop.clone(), blueprint };
        let engines = &Engines::new(options.engine, criu, &booter);
        let Options { jobs, fail_fast, ref folder, .. } = *options;
        Run { tree: &tree, plan: &plan, engines, events, folder: folder.as_ref(), jobs, fail_fast }
            .execute()
    };
    if options.check { check::beside(&workshop, &harness, run) } else { run() }
}
