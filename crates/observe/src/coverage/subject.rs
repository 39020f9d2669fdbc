//! A service whose coverage is being taken. Each adapter's module adds its own methods.

use std::sync::Arc;
use std::time::Duration;

use forkspec_coverage::{Origins, ServiceCoverage};
use forkspec_model::coverage::CoverageRecord;

use super::cache::Cache;
use super::log;
use super::opens::ServiceOpens;
use super::root::Root;
use super::state::TakeState;
use super::usage::Usage;
use crate::observer::{Scene, ServiceView};

/// How long a process may take to start its hook, or to answer it.
pub const PATIENCE: Duration = Duration::from_secs(3);

/// One service during one take.
pub struct Subject<'a> {
    pub scene: &'a Scene<'a>,
    pub cache: &'a Cache,
    pub service: &'a ServiceView<'a>,
    pub root: Arc<Root>,
    pub state: TakeState,
    pub opens: &'a ServiceOpens,
    pub usage: Usage,
    pub take: ServiceCoverage,
    /// Whether the run has been told what the service lacks.
    pub is_advised: bool,
}

impl Subject<'_> {
    pub fn opts_in(&self) -> bool {
        !self.service.definition.coverage.is_empty()
    }

    pub fn origins(&self) -> &Origins {
        self.cache.origins(self.scene.project)
    }

    /// The first reason stands.
    pub fn give_up(&mut self, why: String) {
        self.take.unknown.get_or_insert(why);
    }

    pub fn advise(&mut self, lacks: &str) {
        let name = self.service.name();
        self.note_once(format!("Each file of service {name:?} counts whole, as it lacks {lacks}."));
        self.is_advised = true;
    }

    pub fn note_once(&self, note: String) {
        if self.cache.warned.lock().unwrap().insert(note.clone()) {
            self.scene.events.note(note);
        }
    }

    pub fn read_log(&mut self) -> Vec<CoverageRecord> {
        log::read(&self.root, &mut self.state.offset).unwrap_or_else(|why| {
            self.give_up(why);
            Vec::new()
        })
    }
}
