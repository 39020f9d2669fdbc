//! The way through: load, build, boot, fork.

use std::sync::Arc;

use forkspec_model::environment::Environment;
use forkspec_model::run::{Outcome, PlannedTest, RunEvent, Status};
use forkspec_model::tree::Tree;
use forkspec_model::{Problem, Result};
use forkspec_sandbox::Host;
use forkspec_store::Home;

use crate::blueprint::Blueprint;
use crate::check;
use crate::dispatch;
use crate::engine;
use crate::events::Events;
use crate::harness::Harness;
use crate::machine::Machine;
use crate::options::Options;
use crate::project::{Source, Workshop};

pub(crate) struct Loaded {
    pub workshop: Arc<Workshop>,
    pub harness: Harness,
    pub environment: Environment,
    pub tree: Tree,
    /// A digest of the code of every `setup`.
    pub setup_code: String,
    pub source: Source,
}

pub(crate) fn load(machine: Arc<Machine>, source: &Source, events: &Events) -> Result<Loaded> {
    let workshop = Arc::new(Workshop::open(machine, source, events)?);
    let harness = Harness::prepare(&workshop, source)?;
    let suite = harness.discover(&workshop.machine.sandbox)?;
    suite.environment.validate()?;
    let (environment, setup_code, source) = (suite.environment, suite.setup_code, source.clone());
    Ok(Loaded { workshop, harness, environment, tree: Tree::new(suite.tests)?, setup_code, source })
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
    let (loaded, criu) = (loaded?, criu?);
    let Loaded { workshop, harness, environment, tree, .. } = &loaded;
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

    let mut plan = tree.plan(options.filter.as_deref())?;
    options.narrow.as_ref().map_or(Ok(()), |narrow| narrow(&mut plan))?;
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
        let blueprint = Arc::new(Blueprint::build(workshop, harness, environment.clone())?);
        dispatch::execute(&loaded, blueprint, &plan, options, criu, &|_, _, _| {})
    };
    if options.check { check::beside(workshop, harness, run) } else { run() }
}
