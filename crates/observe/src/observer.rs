//! The seam between a fork and what watches it.

use std::path::Path;
use std::sync::Arc;

use forkspec_context::Project;
use forkspec_host::Events;
use forkspec_model::environment::Service;
use forkspec_sandbox::{Container, Fork, Process};

use crate::footprint::Footprint;

/// One belongs to one fork. A *step* is the boot, or a test.
pub trait Observer: Send + Sync {
    fn before(&self, _: &Scene) {}

    /// Does work ahead, while the services start.
    fn beside_boot(&self, _: &Scene) {}

    /// Adds what the step has used.
    fn after(&self, scene: &Scene, footprint: &mut Footprint);

    /// Adds what was used since the last step's end, such as before its snapshot was taken.
    fn amend(&self, _: &Scene, _: &mut Footprint) {}
}

/// A fork, as an observer sees it.
pub struct Scene<'a> {
    pub project: &'a Project,
    pub events: &'a Events,
    pub fork: &'a Fork,
    pub harness: Arc<Container>,
    /// In the order in which they were added.
    pub services: Vec<ServiceView<'a>>,
}

pub struct ServiceView<'a> {
    pub definition: &'a Service,
    /// The root of its image.
    pub image: &'a Path,
    pub process: &'a Process,
    /// Whether it is meant to exit.
    pub is_job: bool,
    pub container: Arc<Container>,
}

impl Scene<'_> {
    pub(crate) fn shares_volume(&self, service: &Service) -> bool {
        shares_volume(service, &Vec::from_iter(self.services.iter().map(|view| view.definition)))
    }
}

impl ServiceView<'_> {
    pub fn name(&self) -> &str {
        &self.definition.name
    }
}

/// Whether another service may hand it a file through a volume.
pub(crate) fn shares_volume(service: &Service, all: &[&Service]) -> bool {
    let others = all.iter().filter(|other| other.name != service.name);
    let is_own = |name: &String| service.volumes.iter().any(|own| own.name.as_ref() == Some(name));
    let mut borrowed = all.iter().flat_map(|other| &other.container.volumes_from);
    others.flat_map(|other| &other.volumes).filter_map(|it| it.name.as_ref()).any(is_own)
        || !service.container.volumes_from.is_empty()
        || borrowed.any(|from| from.service == service.name || from.service == service.key())
}
