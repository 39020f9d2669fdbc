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

impl ServiceView<'_> {
    pub fn name(&self) -> &str {
        &self.definition.name
    }
}
