//! Watches what a boot and each test use of the project, and gives that as a [`Footprint`].

pub mod coverage;
mod footprint;
mod observer;
mod outside;
pub mod reads;
mod started;

use std::sync::Arc;

pub use footprint::{Footprint, History, Trail};
pub use observer::{Observer, Scene, ServiceView};

/// The observers of a fork that has just been made or restored. They watch from now on.
pub fn observers(scene: &Scene, cache: Arc<coverage::Cache>) -> Vec<Box<dyn Observer>> {
    vec![
        Box::new(coverage::CoverageObserver::start(scene, cache)),
        Box::new(reads::ReadsObserver::start(scene)),
        Box::new(started::StartedObserver::default()),
        Box::new(outside::OutsideObserver),
    ]
}
