//! The end states of tests that failed under `forkspec run`, for `forkspec shell`.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use forkspec_model::Result;
use forkspec_sandbox::SnapshotStore;

use super::label::FailureLabel;
use super::on_disk::failure_name;
use super::writer::Writer;
use crate::fork::ForkSnapshot;
use crate::suite::LoadedSuite;

pub struct HostFailures<'a> {
    suite: &'a LoadedSuite,
    store: Arc<SnapshotStore>,
    /// Those of earlier runs.
    earlier: Mutex<HashSet<String>>,
    writer: Writer,
}

impl<'a> HostFailures<'a> {
    pub fn open(suite: &'a LoadedSuite) -> Result<Self> {
        let store = Arc::new(SnapshotStore::open(&suite.workspace.machine.sandbox)?);
        let earlier = Mutex::new(store.names(&failure_name(suite, "")).into_iter().collect());
        let writer = Writer::new(store.clone(), suite.workspace.clone());
        Ok(Self { suite, store, earlier, writer })
    }

    /// Stores in the background.
    pub fn store(&self, id: &str, name: String, snapshot: ForkSnapshot) {
        let place = failure_name(self.suite, id);
        let label = FailureLabel { name: Some(name), ..FailureLabel::new(&snapshot.blueprint) };
        self.earlier.lock().unwrap().remove(&place);
        self.writer.put(place, snapshot, |it| &it.snapshot, Ok(label));
    }

    /// For a test that has passed. A failure of this run's stays, since a report names it.
    pub fn forget_earlier(&self, id: &str) {
        let place = failure_name(self.suite, id);
        if self.earlier.lock().unwrap().remove(&place) {
            self.store.remove(&place);
        }
    }

    /// The id and the name of each that has `wanted` for its id, its name or the end of its name.
    pub fn find(&self, wanted: &str) -> Vec<(String, String)> {
        let (prefix, all) = (failure_name(self.suite, ""), self.earlier.lock().unwrap());
        let named = |place: &String| {
            let label: FailureLabel =
                serde_json::from_slice(self.store.find(place).ok()??.label()).ok()?;
            Some((place.strip_prefix(&prefix)?.to_owned(), label.name?))
        };
        let is_wanted = |(id, name): &(String, String)| {
            let start = name.strip_suffix(wanted);
            id == wanted
                || start
                    .is_some_and(|it| it.is_empty() || it.ends_with(" › ") || it.ends_with("::"))
        };
        all.iter().filter_map(named).filter(is_wanted).collect()
    }
}
