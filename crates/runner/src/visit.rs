//! A fork of the state in which a test ended, passed or failed, to look around in.

use std::sync::Arc;

use forkspec_host::Home;
use forkspec_model::environment::Environment;
use forkspec_model::{Logged, Problem, Result};
use forkspec_sandbox::{Agent, Criu, Fork, Host, Process};

use crate::blueprint::Blueprint;
use crate::boot::Booter;
use crate::events::Events;
use crate::keeper::Keeper;
use crate::live::Live;
use crate::machine::Machine;
use crate::named;
use crate::project::Source;
use crate::run::{Loaded, load};
use crate::states::{self, FailureLabel};

pub struct Visit {
    environment: Environment,
    test: String,
    services: Vec<(String, Process)>,
    place: Place,
    _home: Home,
}

enum Place {
    Failure(Fork),
    Live(Live),
}

/// `test` is a name or an id. It is run if no state of it is stored, or without `cache`.
pub fn visit(
    host: &Host,
    source: &Source,
    test: &str,
    cache: bool,
    rebuild: bool,
    events: &Events,
) -> Result<Visit> {
    let home = Home::open()?;
    let loaded = load(Arc::new(Machine::prepare(&home, host, events)?), source, events)?;
    let test = named::find(&loaded.tree, test)?;
    let visit = |services, place| Visit {
        environment: loaded.environment.clone(),
        test: loaded.tree.tests()[test].name.clone(),
        services,
        place,
        _home: home,
    };
    if rebuild {
        loaded.workshop.machine.images.rebuild();
    }
    let criu = cache
        .then(|| loaded.workshop.machine.criu(events).or_log("no state is restored"))
        .flatten();
    if let Some((fork, services)) = criu.as_ref().and_then(|criu| failure(&loaded, test, criu)) {
        return Ok(visit(services, Place::Failure(fork)));
    }
    let Loaded { workshop, harness, environment, .. } = &loaded;
    let blueprint = Arc::new(Blueprint::build(workshop, harness, environment.clone())?);
    let booter = Booter { workshop: workshop.clone(), blueprint };
    let mut keeper = Keeper::new(&loaded, &booter, None, criu, cache)?;
    keeper.states.expire = false;
    let (live, failed) = named::reach(&loaded, &keeper, Some(test))?;
    if let Some(problem) = failed {
        events.note(format!("{}: {}", problem.message, problem.details.concat()));
    }
    Ok(visit(FailureLabel::new(&live.blueprint()).services, Place::Live(live)))
}

fn failure(loaded: &Loaded, test: usize, criu: &Criu) -> Option<(Fork, Vec<(String, Process)>)> {
    let (name, events) = (&loaded.tree.tests()[test].name, &loaded.workshop.events);
    let restore = || {
        let Some((snapshot, label, age)) = states::failure(loaded, test)? else { return Ok(None) };
        let fork = snapshot.restore(criu)?;
        events.note(match age.as_secs() {
            seconds @ ..120 => format!("this is where {name:?} failed {seconds} s ago"),
            seconds => format!("this is where {name:?} failed {} min ago", seconds / 60),
        });
        Ok(Some((fork, label.services)))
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
    pub fn environment(&self) -> &Environment {
        &self.environment
    }

    /// The test's name.
    pub fn test(&self) -> &str {
        &self.test
    }

    /// In the order of their definition.
    pub fn services(&self) -> Vec<String> {
        self.services.iter().map(|(name, _)| name.clone()).collect()
    }

    /// A service's agent, and its own process, whose variables, user and folder a shell takes.
    pub fn enter(&self, service: &str) -> Result<(Agent, Process)> {
        let containers = match &self.place {
            Place::Failure(fork) => fork.containers(),
            Place::Live(live) => live.fork.containers(),
        };
        let container = containers.iter().find(|container| container.name() == service);
        let process = self.services.iter().find(|(name, _)| name == service);
        let found = container.zip(process);
        found
            .map(|(container, (_, process))| (container.agent.clone(), process.clone()))
            .ok_or_else(|| crate::live::no_such_service(service, &self.services()))
    }
}
