//! The way through: load, build, boot, fork.

use std::collections::BTreeMap;
use std::sync::Arc;

use forkspec_host::Home;
use forkspec_model::environment::Environment;
use forkspec_model::run::{Outcome, PlannedTest, RunEvent, Status};
use forkspec_model::tree::Tree;
use forkspec_model::{Problem, Result};
use forkspec_sandbox::{Criu, Host, Interrupt};
use forkspec_select::Frozen;

use crate::blueprint::Blueprint;
use crate::boot::Booter;
use crate::check;
use crate::engine;
use crate::events::Events;
use crate::harness::Harness;
use crate::keeper::Keeper;
use crate::machine::Machine;
use crate::options::Options;
use crate::project::{Source, Workshop};
use crate::rounds;
use crate::secrets;
use crate::selection::{self, Catalogue, Ledger, Recorder, Survey};

pub(crate) struct Loaded {
    pub workshop: Arc<Workshop>,
    pub harness: Harness,
    pub environment: Environment,
    pub tree: Tree,
    /// A digest of the code of every `setup`.
    pub setup_code: String,
    pub source: Source,
    /// For each of the suite's modules, the project's files that it imports directly.
    pub imports: BTreeMap<String, Vec<String>>,
}

pub(crate) fn load(machine: Arc<Machine>, source: &Source, events: &Events) -> Result<Loaded> {
    let mut workshop = Workshop::open(machine, source, events)?;
    let harness = Harness::prepare(&workshop, source)?;
    let suite = secrets::discover(&mut workshop, &harness, source)?;
    suite.warnings.into_iter().for_each(|warning| events.send(RunEvent::Warning(warning)));
    suite.environment.validate()?;
    let workshop = Arc::new(workshop);
    let (environment, setup_code, source) = (suite.environment, suite.setup_code, source.clone());
    let (tree, imports) = (Tree::new(suite.tests)?, suite.imports);
    Ok(Loaded { workshop, harness, environment, tree, setup_code, source, imports })
}

/// The environment's name and its tests. No service is built or booted.
pub fn list(
    host: &Host,
    source: &Source,
    filter: Option<&str>,
    options: &selection::Options,
    events: &Events,
) -> Result<(String, Vec<PlannedTest>)> {
    let home = Home::open()?;
    let machine = Arc::new(Machine::prepare(&home, host, events)?);
    let list = || {
        let loaded = load(machine.clone(), source, events)?;
        let mut plan = loaded.tree.plan(filter)?;
        if options.changed_only {
            selection::keep_changed(&loaded, &mut plan);
        }
        if options.affected {
            let ledger = Ledger::open(source, options, false, events);
            let catalogue = Catalogue::new(&loaded, false);
            let present = Frozen::new(&loaded.workshop.project, &catalogue);
            let survey = Survey::take(&catalogue, None)?;
            selection::keep_affected(&loaded, &mut plan, &ledger, &survey, &present, || None);
        }
        Ok((loaded.environment.name, plan))
    };
    list().map_err(|problem| machine.disk.explain(problem))
}

/// Sends every event but the last. An error means that the run could not be made.
pub fn test(host: &Host, source: &Source, options: &Options, events: &Events) -> Result<()> {
    if let Some(folder) = &options.selection.coverage {
        selection::write_coverage(folder, "")?;
    }
    let home = Home::open()?;
    test_on(Arc::new(Machine::prepare(&home, host, events)?), source, options, events)
}

pub(crate) fn test_on(
    machine: Arc<Machine>,
    source: &Source,
    options: &Options,
    events: &Events,
) -> Result<()> {
    if options.rebuild {
        machine.images.rebuild();
    }
    let (loaded, criu) = std::thread::scope(|scope| {
        let criu = scope.spawn(|| engine::choose(options.engine, || machine.criu(events), events));
        (
            load(machine.clone(), source, events),
            criu.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
        )
    });
    let run = || plan_and_run(&loaded?, options, criu?);
    run().map_err(|problem| machine.disk.explain(problem))
}

fn plan_and_run(loaded: &Loaded, options: &Options, criu: Option<Criu>) -> Result<()> {
    let Loaded { workshop, harness, tree, source, .. } = loaded;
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
    if options.selection.changed_only {
        selection::keep_changed(loaded, &mut plan);
    }
    // Only the build shows which tests are affected. Any other plan is known now.
    if !options.selection.affected && !announce(loaded, &mut plan, options, None)? {
        return Ok(());
    }
    let run = || build_and_run(loaded, plan, options, criu);
    if options.check { check::beside(workshop, harness, run) } else { run() }
}

fn build_and_run(
    loaded: &Loaded,
    mut plan: Vec<PlannedTest>,
    options: &Options,
    criu: Option<Criu>,
) -> Result<()> {
    let Loaded { workshop, harness, environment, source, .. } = loaded;
    let blueprint = Arc::new(Blueprint::build(workshop, harness, environment.clone())?);
    let ledger = Ledger::open(source, &options.selection, true, &workshop.events);
    let catalogue = Catalogue::new(loaded, true);
    let present = Frozen::new(&workshop.project, &catalogue);
    let survey = Survey::take(&catalogue, Some(&blueprint))?;
    let booter = Booter { workshop: workshop.clone(), blueprint };
    let keeper = Keeper::new(loaded, &booter, options.engine, criu, options.cache)?;
    let (mut has_work, mut lazy) = (true, selection::LazyFiles::default());
    if options.selection.affected {
        let early = || keeper.boot_early();
        let boot;
        (boot, lazy) =
            selection::keep_affected(loaded, &mut plan, &ledger, &survey, &present, early);
        has_work = announce(loaded, &mut plan, options, boot.as_deref())?;
    }

    let recorder = Recorder::new(loaded, &plan, &ledger, &catalogue, &present, survey);
    let witness = |test, status, trail: &_| recorder.witness(test, status, trail);
    let ran = match has_work {
        true => rounds::execute(loaded, &keeper, &plan, options, &witness),
        false => Ok(()),
    };
    let is_stopped = Interrupt::is_raised() || (options.fail_fast && recorder.has_failures());
    let ran = ran.and_then(|()| match lazy.second_plan(&plan, &recorder) {
        Some(second) if !is_stopped => {
            selection::explain(&second, None).into_iter().for_each(|it| workshop.events.send(it));
            send_plan(loaded, selection::join_plans(&plan, &second), options);
            rounds::execute(loaded, &keeper, &second, options, &witness)
        }
        _ => Ok(()),
    });
    drop(keeper);
    ran.and(recorder.finish(options))
}

/// Settles the plan, and reports the tests that it leaves out. False if nothing is to boot.
fn announce(
    loaded: &Loaded,
    plan: &mut [PlannedTest],
    options: &Options,
    why_boot: Option<&str>,
) -> Result<bool> {
    let events = &loaded.workshop.events;
    options.narrow.as_ref().map_or(Ok(()), |narrow| narrow(plan))?;
    if options.selection.affected || options.selection.changed_only {
        selection::explain(plan, why_boot).into_iter().for_each(|note| events.send(note));
    }
    send_plan(loaded, plan.to_vec(), options);
    for test in plan.iter() {
        if let Some(reason) = &test.skip {
            let is_unaffected = selection::is_unaffected(test);
            let status = if is_unaffected { Status::Unaffected } else { Status::Skipped };
            let outcome = Box::new(Outcome::not_run(status, reason));
            events.send(RunEvent::TestFinished { id: test.id.clone(), outcome });
        }
    }
    Ok(why_boot.is_some() || plan.iter().any(|test| test.skip.is_none()))
}

fn send_plan(loaded: &Loaded, tests: Vec<PlannedTest>, options: &Options) {
    let environment = loaded.environment.name.clone();
    loaded.workshop.events.send(RunEvent::Planned { environment, tests, jobs: options.jobs });
}
