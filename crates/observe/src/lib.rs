//! Watches what a boot and each test use of the project, and gives that as a [`Footprint`].
//! A [`Capture`] reads what the services say to each other meanwhile.

mod capture;
pub mod coverage;
mod footprint;
mod looked_up;
mod marks;
mod observer;
mod opened;
mod outside;
pub mod reads;
mod real_paths;
mod started;
mod touched;

use std::sync::Arc;

pub use capture::Capture;
pub use footprint::{Footprint, History, Trail};
pub use marks::{Mark, Marks, PROJECT, Touch, Touched, Touches, without_version};
pub use observer::{Observer, Scene, ServiceView};
pub use opened::may_have_opened;

/// The observers of a fork that has just been made or restored. They watch from now on.
/// `expects_edits` says whether a later state will be given edited files.
pub fn observers(
    scene: &Scene,
    cache: Arc<coverage::Cache>,
    expects_edits: bool,
) -> Vec<Box<dyn Observer>> {
    let mut all: Vec<Box<dyn Observer>> = vec![
        Box::new(coverage::CoverageObserver::start(scene, cache)),
        Box::new(reads::ReadsObserver::start(scene)),
        Box::new(started::StartedObserver::default()),
        Box::new(outside::OutsideObserver),
        // After coverage, which reads the look-ups that this one takes.
        Box::new(touched::TouchedObserver::start(scene)),
    ];
    all.extend(expects_edits.then(|| Box::new(opened::OpenedObserver::start(scene)) as _));
    all
}
