//! What runs in a fork. Tests add services and cuts, so each fork has its own blueprint.

use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use forkspec_cassette::CassetteRecorder;
use forkspec_model::problem::closest;
use forkspec_model::{Problem, Result, problem};
use forkspec_observe::{Capture, History, Observer, Scene, ServiceView, observers};
use forkspec_sandbox::{Container, Exit, Fork};

use super::blueprint::{Blueprint, BuiltService};
use crate::suite::{Workspace, harness};

/// On a loaded machine a service may take this long to finish a crash that it has begun.
const DYING: Duration = Duration::from_secs(1);
const LOOK_INTERVAL: Duration = Duration::from_millis(20);

pub struct Stack {
    pub workspace: Arc<Workspace>,
    pub fork: Fork,
    /// Once it is set, the fork is never snapshotted.
    pub recorder: OnceLock<Arc<CassetteRecorder>>,
    blueprint: Mutex<Arc<Blueprint>>,
    /// Held for the whole of a change, so that readers of the blueprint need not wait.
    changing: Mutex<()>,
    pub history: Mutex<History>,
    observers: Vec<Box<dyn Observer>>,
    pub(super) capture: Option<Capture>,
}

/// A container, and its service. The harness has none.
pub type Member = (Option<Arc<BuiltService>>, Arc<Container>);

pub fn no_such_service(name: &str, names: &[String]) -> Problem {
    let hint = match closest(name, names.iter().map(String::as_str)) {
        Some(meant) => format!("did you mean {meant:?}?"),
        None => format!("the services are: {}", names.join(", ")),
    };
    problem!("there is no service {name:?}; {hint}")
}

impl Stack {
    pub fn new(
        workspace: &Arc<Workspace>,
        fork: Fork,
        blueprint: &Arc<Blueprint>,
        history: History,
    ) -> Self {
        let (recorder, changing, none, capture) = Default::default();
        let inherited = history.connections.clone();
        let (workspace, blueprint, history) =
            (workspace.clone(), blueprint.clone().into(), history.into());
        let stack = Self {
            workspace,
            fork,
            recorder,
            blueprint,
            changing,
            history,
            observers: none,
            capture,
        };
        let capture = Capture::start(&stack.fork, &stack.harness(), &inherited);
        let Workspace { coverage, source, .. } = &*stack.workspace;
        let observers = stack.with_scene(|it| observers(it, coverage.clone(), source.is_watched));
        Self { observers, capture, ..stack }
    }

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
        let mut containers = self.fork.containers().into_iter();
        containers.find(|it| it.name() == harness::NAME).expect("every fork has a harness")
    }

    pub fn observe(&self, mut step: impl FnMut(&dyn Observer, &Scene)) {
        self.with_scene(|scene| {
            self.observers.iter().for_each(|observer| step(&**observer, scene))
        });
    }

    fn with_scene<T>(&self, look: impl FnOnce(&Scene) -> T) -> T {
        let (Workspace { project, events, .. }, services) = (&*self.workspace, self.services());
        let views = services.iter().map(|(service, container)| ServiceView {
            definition: &service.definition,
            image: &service.plan.image,
            process: &service.process,
            is_job: self.may_end(service),
            container: container.clone(),
        });
        look(&Scene {
            project,
            events,
            fork: &self.fork,
            harness: self.harness(),
            services: views.collect(),
        })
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

    pub fn services(&self) -> Vec<(Arc<BuiltService>, Arc<Container>)> {
        self.members()
            .into_iter()
            .filter_map(|(service, container)| Some((service?, container)))
            .collect()
    }

    /// Of replicas, the first.
    pub fn service(&self, name: &str) -> Result<(Arc<BuiltService>, Arc<Container>)> {
        self.replicas(name).map(|mut all| all.swap_remove(0))
    }

    /// The one of that name, or the replicas of that key.
    pub fn replicas(&self, name: &str) -> Result<Vec<(Arc<BuiltService>, Arc<Container>)>> {
        let mut services = self.services();
        let names: Vec<_> = services.iter().map(|(service, _)| service.name().into()).collect();
        services.retain(|(service, _)| service.name() == name || service.definition.key() == name);
        if services.is_empty() { Err(no_such_service(name, &names)) } else { Ok(services) }
    }

    /// Whether an exit with 0 is no death.
    pub fn may_end(&self, service: &BuiltService) -> bool {
        service.is_job() || self.blueprint().finishing.contains(service.name())
    }

    pub fn allow_finish(&self, service: &BuiltService, is_allowed: bool) {
        if self.blueprint().finishing.contains(service.name()) != is_allowed {
            let _ = self.change(|Blueprint { finishing, .. }| match is_allowed {
                true => Ok(finishing.insert(service.name().into())),
                false => Ok(finishing.remove(service.name())),
            });
        }
    }

    /// How a service has ended, unless it was meant to.
    pub fn failure_of(
        &self,
        service: &BuiltService,
        container: &Container,
    ) -> Result<Option<Exit>> {
        let is_meant = |exit: &Exit| *exit == Exit::Code(0) && self.may_end(service);
        Ok(container.agent.status()?.exit.filter(|exit| !is_meant(exit)))
    }

    /// The same, but whoever started a job has been told of its failure.
    pub fn death_of(&self, service: &BuiltService, container: &Container) -> Result<Option<Exit>> {
        Ok(self.failure_of(service, container)?.filter(|_| !service.is_job()))
    }

    /// The first service, or the harness, that has ended without being told to.
    pub fn death(&self) -> Option<Problem> {
        self.workspace.project.check_opens().err().or_else(|| self.first_death(self.members()))
    }

    /// Whether a service has work to do at this moment.
    pub fn is_busy(&self) -> bool {
        self.services().iter().any(|(_, container)| container.agent.is_busy() == Ok(true))
    }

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
        self.first_death(services)
    }

    fn first_death(&self, members: Vec<Member>) -> Option<Problem> {
        // It spoils the fork as a death does, and may be the cause of one.
        if let Some(fault) = self.fork.clock_fault() {
            return Some(fault);
        }
        members.into_iter().find_map(|(service, container)| {
            let exit = match &service {
                Some(service) => self.death_of(service, &container),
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
