//! Stores snapshots in the background, one after the other.

use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::Instant;

use forkspec_model::{Context, Result};
use forkspec_sandbox::{Snapshot, SnapshotStore};
use serde::Serialize;

use crate::suite::Workspace;

/// Dropping it waits for all that it was given.
pub struct Writer {
    store: Arc<SnapshotStore>,
    workspace: Arc<Workspace>,
    /// The last of the threads that store. Each waits for the one before it.
    last: Mutex<Option<JoinHandle<()>>>,
}

impl Writer {
    pub fn new(store: Arc<SnapshotStore>, workspace: Arc<Workspace>) -> Self {
        Self { store, workspace, last: Mutex::default() }
    }

    /// `snapshot` finds the snapshot in its `owner`.
    pub fn put<T: Send + 'static>(
        &self,
        name: String,
        owner: T,
        snapshot: fn(&T) -> &Snapshot,
        label: Result<impl Serialize>,
    ) {
        let label = label.and_then(|label| serde_json::to_vec(&label).context("it has no label"));
        let (store, workspace) = (self.store.clone(), self.workspace.clone());
        let mut last = self.last.lock().unwrap();
        let earlier = last.take();
        *last = Some(std::thread::spawn(move || {
            wait_for(earlier);
            let start = Instant::now();
            let stored = label.and_then(|label| store.put(&name, snapshot(&owner), &label));
            let stored = stored.inspect(|()| {
                tracing::info!("stored the state {name} in {} ms", start.elapsed().as_millis());
            });
            if let Err(problem) = stored.and_then(|()| store.evict()) {
                let problem = workspace.machine.disk.explain(problem);
                workspace.events.warn(problem.within("a state was not stored"));
            }
        }));
    }

    pub fn wait(&self) {
        wait_for(self.last.lock().unwrap().take());
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.wait();
    }
}

fn wait_for(writer: Option<JoinHandle<()>>) {
    if writer.is_some_and(|writer| writer.join().is_err()) {
        tracing::warn!("a state was not stored: forkspec crashed");
    }
}
