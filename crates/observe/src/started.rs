//! The services that a test adds to its environment.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::footprint::Footprint;
use crate::observer::{Observer, Scene};

/// It holds how many there were before.
#[derive(Default)]
pub struct StartedObserver(AtomicUsize);

impl Observer for StartedObserver {
    fn before(&self, scene: &Scene) {
        self.0.store(scene.services.len(), Ordering::SeqCst);
    }

    fn after(&self, scene: &Scene, footprint: &mut Footprint) {
        let added = scene.services.iter().skip(self.0.load(Ordering::SeqCst));
        footprint.started.extend(added.map(|service| service.definition.clone()));
    }
}
