//! A live fork, and what runs in it. Tests add services and cuts, so each has its own blueprint.

use std::ops::Deref;
use std::sync::{Arc, Mutex, OnceLock, Weak};

use forkspec_model::problem::closest;
use forkspec_model::{Problem, Result};
use forkspec_record::Recorder;
use forkspec_sandbox::{Container, Fork};

use crate::blueprint::{Blueprint, Runnable};
use crate::harness;
use crate::project::Workshop;

/// The fork's owner. Dropping it ends the fork, even while calls from its harness are under way.
pub struct Live(Arc<Parts>);

pub struct Parts {
    pub workshop: Arc<Workshop>,
    pub fork: Fork,
    /// Set only in a fork that is never snapshotted.
    pub recorder: OnceLock<Arc<Recorder>>,
    blueprint: Mutex<Arc<Blueprint>>,
    /// Held for the whole of a change, so that readers of the blueprint need not wait.
    changing: Mutex<()>,
}

/// A container, and its service. The harness has none.
pub type Member = (Option<Arc<Runnable>>, Arc<Container>);

impl Live {
    pub fn new(workshop: Arc<Workshop>, fork: Fork, blueprint: Arc<Blueprint>) -> Self {
        let (recorder, changing) = Default::default();
        Self(Arc::new(Parts { workshop, fork, recorder, blueprint: blueprint.into(), changing }))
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

    pub fn container(&self, name: &str) -> Option<Arc<Container>> {
        self.fork.containers().into_iter().find(|container| container.name() == name)
    }

    pub fn harness(&self) -> Arc<Container> {
        self.container(harness::NAME).expect("every fork has a harness")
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
        services.iter().find(|(service, _)| service.name() == name).cloned().ok_or_else(|| {
            let names = services.iter().map(|(service, _)| service.name());
            let hint = match closest(name, names.clone()) {
                Some(meant) => format!("did you mean {meant:?}?"),
                None => format!("the services are: {}", names.collect::<Vec<_>>().join(", ")),
            };
            Problem::new(format!("there is no service {name:?}; {hint}"))
        })
    }

    /// The first service, or the harness, that has ended without being told to.
    pub fn death(&self) -> Option<Problem> {
        self.members().into_iter().find_map(|(service, container)| {
            let is_job = service.as_ref().is_some_and(|service| service.is_job());
            let how = match container.agent.status() {
                Ok(status) => status.exit.filter(|_| !is_job)?.to_string(),
                Err(_) => "lost its container".into(),
            };
            Some(Problem::new(match service {
                Some(service) => format!("service {:?} {how}", service.name()),
                None => format!("the test's process {how}"),
            }))
        })
    }
}
