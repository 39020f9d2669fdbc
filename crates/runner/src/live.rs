//! A live fork, and what runs in it. Tests add services and cuts, so each has its own blueprint.

use std::ops::Deref;
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::time::{Duration, Instant};

use forkspec_cassette::Recorder;
use forkspec_model::problem::closest;
use forkspec_model::{Problem, Result};
use forkspec_sandbox::{Container, Fork};

use crate::blueprint::{Blueprint, Runnable};
use crate::footprint::{Footprint, History};
use crate::project::Workshop;
use crate::reads::Watch;
use crate::{coverage, harness, ready};

/// On a loaded machine a service may take this long to finish a crash that it has begun.
const DYING: Duration = Duration::from_secs(1);
const LOOK_INTERVAL: Duration = Duration::from_millis(20);

/// The fork's owner. Dropping it ends the fork, even while calls from its harness are under way.
pub struct Live(Arc<Parts>);

pub struct Parts {
    pub workshop: Arc<Workshop>,
    pub fork: Fork,
    /// Once it is set, the fork is never snapshotted.
    pub recorder: OnceLock<Arc<Recorder>>,
    blueprint: Mutex<Arc<Blueprint>>,
    /// Held for the whole of a change, so that readers of the blueprint need not wait.
    changing: Mutex<()>,
    pub history: Mutex<History>,
    watch: Watch,
    pub service_opens: coverage::ServiceOpens,
}

/// A container, and its service. The harness has none.
pub type Member = (Option<Arc<Runnable>>, Arc<Container>);

impl Live {
    pub fn new(
        workshop: Arc<Workshop>,
        fork: Fork,
        blueprint: Arc<Blueprint>,
        history: History,
    ) -> Result<Self> {
        let watch = Watch::start(&harness_of(&fork))?;
        let service_opens = coverage::ServiceOpens::watch(&fork, &blueprint);
        let (recorder, changing) = Default::default();
        let (blueprint, history) = (blueprint.into(), history.into());
        Ok(Self(Arc::new(Parts {
            workshop,
            fork,
            recorder,
            blueprint,
            changing,
            history,
            watch,
            service_opens,
        })))
    }

    pub fn downgrade(&self) -> Weak<Parts> {
        Arc::downgrade(&self.0)
    }
}

impl Deref for Live {
    type Target = Parts;

    fn deref(&self) -> &Parts {
        &self.0
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        self.fork.kill();
    }
}

pub fn no_such_service(name: &str, names: &[String]) -> Problem {
    let hint = match closest(name, names.iter().map(String::as_str)) {
        Some(meant) => format!("did you mean {meant:?}?"),
        None => format!("the services are: {}", names.join(", ")),
    };
    Problem::new(format!("there is no service {name:?}; {hint}"))
}

fn harness_of(fork: &Fork) -> Arc<Container> {
    let found = fork.containers().into_iter().find(|container| container.name() == harness::NAME);
    found.expect("every fork has a harness")
}

impl Parts {
    pub fn blueprint(&self) -> Arc<Blueprint> {
        self.blueprint.lock().unwrap().clone()
    }

    /// The blueprint stays as it was if `change` fails.
    pub fn change<T>(&self, change: impl FnOnce(&mut Blueprint) -> Result<T>) -> Result<T> {
        let _changing = self.changing.lock().unwrap();
        let mut blueprint = Blueprint::clone(&self.blueprint());
        let value = change(&mut blueprint)?;
        *self.blueprint.lock().unwrap() = Arc::new(blueprint);
        Ok(value)
    }

    pub fn harness(&self) -> Arc<Container> {
        harness_of(&self.fork)
    }

    pub fn history(&self) -> History {
        self.history.lock().unwrap().clone()
    }

    /// Ends the footprint of the boot or of a test. `known` services were there before it.
    pub fn leave_footprint(&self, known: usize) {
        let coverage = coverage::take(self);
        let reads = self.watch.take(&self.harness(), &self.fork);
        let started = self.blueprint().environment.services[known..].to_vec();
        self.history.lock().unwrap().trail.push(Arc::new(Footprint { reads, coverage, started }));
    }

    /// Adds to the last footprint what has been read since it was left.
    pub fn amend_footprint(&self) {
        let reads = self.watch.take(&self.harness(), &self.fork);
        let mut history = self.history.lock().unwrap();
        if let Some(last) = history.trail.last_mut().filter(|_| !reads.is_empty()) {
            Arc::make_mut(last).reads.extend(reads);
        }
    }

    /// In the order in which they were added.
    pub fn members(&self) -> Vec<Member> {
        let blueprint = self.blueprint();
        let member = |container: Arc<Container>| {
            let service =
                blueprint.services.iter().find(|service| service.name() == container.name());
            (service.is_some() || container.name() == harness::NAME)
                .then(|| (service.cloned(), container))
        };
        self.fork.containers().into_iter().filter_map(member).collect()
    }

    pub fn services(&self) -> Vec<(Arc<Runnable>, Arc<Container>)> {
        self.members()
            .into_iter()
            .filter_map(|(service, container)| Some((service?, container)))
            .collect()
    }

    pub fn service(&self, name: &str) -> Result<(Arc<Runnable>, Arc<Container>)> {
        let services = self.services();
        let names: Vec<_> = services.iter().map(|(service, _)| service.name().into()).collect();
        let found = services.into_iter().find(|(service, _)| service.name() == name);
        found.ok_or_else(|| no_such_service(name, &names))
    }

    /// The first service, or the harness, that has ended without being told to.
    pub fn death(&self) -> Option<Problem> {
        self.workshop.project.check_opens().err().or_else(|| Self::first_death(self.members()))
    }

    /// Whether a service has work to do at this moment.
    pub fn is_busy(&self) -> bool {
        self.services().iter().any(|(_, container)| container.agent.is_busy() == Ok(true))
    }

    /// Waits for `time`, and gives the first service that has ended without being told to.
    pub fn death_within(&self, time: Duration) -> Option<Problem> {
        let lasts = |(service, _): &Member| service.as_ref().is_some_and(|it| !it.is_job());
        let services: Vec<_> = self.members().into_iter().filter(lasts).collect();
        if !services.is_empty() && !time.is_zero() {
            std::thread::sleep(time);
            let start = Instant::now();
            while start.elapsed() < DYING && self.is_busy() {
                std::thread::sleep(LOOK_INTERVAL);
            }
        }
        Self::first_death(services)
    }

    fn first_death(members: Vec<Member>) -> Option<Problem> {
        members.into_iter().find_map(|(service, container)| {
            let exit = match &service {
                Some(service) => ready::death(service, &container),
                None => container.agent.status().map(|status| status.exit),
            };
            let how = match exit {
                Ok(exit) => exit?.to_string(),
                Err(_) => "lost its container".into(),
            };
            Some(Problem::new(match service {
                Some(service) => format!("service {:?} {how}", service.name()),
                None => format!("the test's process {how}"),
            }))
        })
    }
}
