//! Stored states that an edit to an image or a volume has outdated. They still give a first answer.

use forkspec_context::Read;
use forkspec_image::Image;
use forkspec_model::{Problem, Result};
use forkspec_sandbox::{SnapshotStore, StoredSnapshot};

use super::inputs::Inputs;
use super::label::Label;
use super::on_disk::{Found, lineage, max_age, read_label, state_name};
use crate::fork::{Blueprint, ForkSnapshot};
use crate::suite::LoadedSuite;

pub struct EarlierState<'a> {
    suite: &'a LoadedSuite,
    stored: StoredSnapshot,
    label: Label,
}

impl<'a> EarlierState<'a> {
    /// The nearest above `test` that is as new as the stored boot, and has today's suite.
    pub fn before(suite: &'a LoadedSuite, test: usize) -> Option<Self> {
        let store = SnapshotStore::open(&suite.workspace.machine.sandbox).ok()?;
        let find = |state: Option<usize>| {
            let stored = store.find(&state_name(suite, state)).ok()??;
            let label: Label = read_label(&stored).ok()?;
            let changed = label.changed_reads(&suite.workspace.project);
            let holds = label.path == lineage(suite, state)
                && !label.has_expired(max_age().ok()?)
                && changed.iter().all(|read| **read == Read::Everything);
            holds.then_some(Self { suite, stored, label })
        };
        let defined = Inputs::defined(suite).ok()?;
        let boot = find(None).filter(|boot| boot.label.inputs.extends(&defined))?;
        let ancestors = suite.tree.path(test).into_iter().rev().skip(1);
        let mut ends = ancestors.filter_map(|ancestor| find(Some(ancestor)));
        Some(ends.find(|end| end.label.inputs.extends(&boot.label.inputs)).unwrap_or(boot))
    }

    /// How many tests have run in it.
    pub fn depth(&self) -> usize {
        self.label.path.len()
    }

    pub fn image_of(&self, service: &str) -> Option<&Image> {
        self.label.images.get(service)
    }

    pub fn open(self, fresh: &Blueprint) -> Result<ForkSnapshot> {
        let Self { suite, stored, label } = self;
        let blueprint = label.blueprint(fresh, &suite.workspace)?;
        Found { stored, label, blueprint }.open().map_err(Problem::new)
    }
}
