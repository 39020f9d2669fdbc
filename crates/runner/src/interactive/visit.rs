//! A fork of the state in which a test ended, passed or failed, to look around in.

use std::sync::{Arc, Weak};
use std::time::Duration;

use forkspec_host::Events;
use forkspec_model::environment::Environment;
use forkspec_model::{Problem, Result, problem};
use forkspec_plan::find_test;
use forkspec_sandbox::{Agent, Criu, Fork, Host, Process};

use super::reach::reach;
use crate::fork::{RunningFork, Stack, no_such_service, outside};
use crate::machine::Machine;
use crate::session::{Session, Setup};
use crate::states::{self, FailureLabel, HostFailures};
use crate::suite::{LoadedSuite, SuiteSource};

pub struct Visit {
    pub environment: Environment,
    /// The test's name.
    pub test: String,
    services: Vec<(String, Process)>,
    place: Place,
    _machine: Arc<Machine>,
}

enum Place {
    Failure(Fork),
    Reached(RunningFork),
    /// Somebody else keeps it running.
    Held(Arc<Stack>),
}

/// `test` is a name or an id. It is run unless a stored state of it may be used.
pub fn visit(
    host: &Host,
    source: &SuiteSource,
    test: &str,
    setup: Setup,
    events: &Events,
) -> Result<Visit> {
    let setup = Setup { any_age: true, ..setup };
    Session::run(Machine::prepare(host, events)?, source, setup, events, |session| {
        let (suite, criu) = (&session.suite, session.criu.as_ref().filter(|_| setup.cache));
        let enter = |test: &str, place, FailureLabel { services, .. }| {
            let (environment, _machine) =
                (suite.environment.clone(), suite.workspace.machine.clone());
            Visit { environment, test: test.into(), services, place, _machine }
        };
        let found = match find_test(&suite.tree, test) {
            Ok(found) => found,
            Err(unknown) => {
                let (id, name) = host_failure(suite, test, unknown)?;
                let restored = session.criu.as_ref().map(|criu| failure(suite, &id, &name, criu));
                let (place, label) = restored.transpose()?.flatten().ok_or_else(|| {
                    problem!("the end of {name:?} is lost")
                        .help("run that test again, on the criu engine")
                })?;
                return Ok(enter(&name, place, label));
            }
        };
        let (id, name) = (suite.tree.id(found), suite.tree.name(found));
        match criu.map(|criu| failure(suite, id, name, criu)) {
            Some(Ok(Some((place, label)))) => return Ok(enter(name, place, label)),
            Some(Err(lost)) => events.note(format!(
                "running {name:?} again, since its failure is lost: {}",
                lost.message
            )),
            _ => {}
        }
        let (fork, failed) = reach(session, Some(found), None)?;
        failed.inspect(|it| events.note(format!("{}: {}", it.message, it.details.concat())));
        let label = FailureLabel::new(&fork.blueprint());
        Ok(enter(name, Place::Reached(fork), label))
    })
}

/// The id and the name of a test that has failed under `forkspec run`.
fn host_failure(suite: &LoadedSuite, wanted: &str, unknown: Problem) -> Result<(String, String)> {
    match &HostFailures::open(suite)?.find(wanted)[..] {
        [only] => Ok(only.clone()),
        [] if !suite.tree.tests().is_empty() => Err(unknown),
        [] => Err(problem!("no failure of {wanted:?} is stored")
            .help("after `forkspec run`, a failed test's report has the command for it")),
        several => Err(problem!("{} failed tests are named {wanted:?}", several.len())
            .details(several.iter().map(|(id, name)| format!("{id}: {name}")))
            .help("give the id of one")),
    }
}

fn failure(
    suite: &LoadedSuite,
    id: &str,
    name: &str,
    criu: &Criu,
) -> Result<Option<(Place, FailureLabel)>> {
    let Some((snapshot, label, age)) = states::failure(suite, id)? else { return Ok(None) };
    let (fork, events) = (snapshot.restore(criu)?, &suite.workspace.events);
    let containers = Vec::from_iter(fork.containers().iter().map(Arc::downgrade));
    let containers = move || containers.iter().filter_map(Weak::upgrade).collect();
    outside::serve(&fork, &suite.environment.allowed_hosts, events, containers);
    events.note(where_it_failed(name, age));
    Ok(Some((Place::Failure(fork), label)))
}

pub(super) fn where_it_failed(name: &str, age: Duration) -> String {
    match age.as_secs() {
        seconds @ ..120 => format!("this is where {name:?} failed {seconds} s ago"),
        seconds => format!("this is where {name:?} failed {} min ago", seconds / 60),
    }
}

impl Visit {
    /// It has no `test`.
    pub(super) fn to_held(stack: &Arc<Stack>) -> Self {
        let blueprint = stack.blueprint();
        Self {
            environment: blueprint.environment.clone(),
            test: String::new(),
            services: FailureLabel::new(&blueprint).services,
            place: Place::Held(stack.clone()),
            _machine: stack.workspace.machine.clone(),
        }
    }

    /// In the order of their definition.
    pub fn services(&self) -> Vec<String> {
        self.services.iter().map(|(name, _)| name.clone()).collect()
    }

    /// A service's agent, and its own process, whose variables, user and folder a shell takes.
    /// Of replicas, the first.
    pub fn enter(&self, service: &str) -> Result<(Agent, Process)> {
        let first = self.environment.services.iter().find(|it| it.key() == service);
        let service = first.map_or(service, |it| it.name.as_str());
        let containers = match &self.place {
            Place::Failure(fork) => fork.containers(),
            Place::Reached(running) => running.fork.containers(),
            Place::Held(stack) => stack.fork.containers(),
        };
        let container = containers.iter().find(|container| container.name() == service);
        let process = self.services.iter().find(|(name, _)| name == service);
        let found = container.zip(process);
        found
            .map(|(container, (_, process))| (container.agent.clone(), process.clone()))
            .ok_or_else(|| no_such_service(service, &self.services()))
    }
}
