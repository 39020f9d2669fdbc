//! The hosts of the real network that a step has connected to.

use crate::footprint::Footprint;
use crate::observer::{Observer, Scene};

pub struct OutsideObserver;

impl Observer for OutsideObserver {
    fn after(&self, scene: &Scene, footprint: &mut Footprint) {
        if let Some(outlet) = scene.fork.outlet() {
            footprint.outside.append(&mut outlet.used.lock().unwrap());
        }
    }

    fn amend(&self, scene: &Scene, footprint: &mut Footprint) {
        self.after(scene, footprint);
    }
}
