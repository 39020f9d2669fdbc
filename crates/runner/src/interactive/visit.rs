//! A fork of the state in which a test ended, passed or failed, to look around in.

use std::sync::{Arc, Weak};

use forkspec_host::Events;
use forkspec_model::environment::Environment;
use forkspec_model::{Problem, Result};
use forkspec_plan::find_test;
use forkspec_sandbox::{Agent, Criu, Fork, Host, Process};

use super::reach::reach;
use crate::fork::{RunningFork, no_such_service, outside};
use crate::machine::Machine;
use crate::session::{Session, Setup};
use crate::states::{self, FailureLabel};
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
        let test = find_test(&suite.tree, test)?;
        let (place, FailureLabel { services }) = match criu
            .and_then(|criu| failure(suite, test, criu))
        {
            Some(found) => found,
            None => {
                let (fork, failed) = reach(session, Some(test), None)?;
                failed
                    .inspect(|it| events.note(format!("{}: {}", it.message, it.details.concat())));
                let label = FailureLabel::new(&fork.blueprint());
                (Place::Reached(fork), label)
            }
        };
        let (environment, test) = (suite.environment.clone(), suite.tree.name(test).into());
        Ok(Visit { environment, test, services, place, _machine: suite.workspace.machine.clone() })
    })
}

fn failure(suite: &LoadedSuite, test: usize, criu: &Criu) -> Option<(Place, FailureLabel)> {
    let (name, events) = (suite.tree.name(test), &suite.workspace.events);
    let restore = || {
        let Some((snapshot, label, age)) = states::failure(suite, test)? else { return Ok(None) };
        let fork = snapshot.restore(criu)?;
        let containers = Vec::from_iter(fork.containers().iter().map(Arc::downgrade));
        let containers = move || containers.iter().filter_map(Weak::upgrade).collect();
        outside::serve(&fork, &suite.environment.allowed_hosts, events, containers);
        events.note(match age.as_secs() {
            seconds @ ..120 => format!("this is where {name:?} failed {seconds} s ago"),
            seconds => format!("this is where {name:?} failed {} min ago", seconds / 60),
        });
        Ok(Some((Place::Failure(fork), label)))
    };
    restore().unwrap_or_else(|problem: Problem| {
        events.note(format!(
            "running {name:?} again, since its failure is lost: {}",
            problem.message
        ));
        None
    })
}

impl Visit {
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
        };
        let container = containers.iter().find(|container| container.name() == service);
        let process = self.services.iter().find(|(name, _)| name == service);
        let found = container.zip(process);
        found
            .map(|(container, (_, process))| (container.agent.clone(), process.clone()))
            .ok_or_else(|| no_such_service(service, &self.services()))
    }
}
