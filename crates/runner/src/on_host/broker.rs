//! All that the parts of `forkspec run` share. Each part's module adds its own methods.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, Mutex, OnceLock, Weak};

use forkspec_host::Events;
use forkspec_model::api::Isolation;
use forkspec_model::{Problem, Result};
use forkspec_sandbox::host_command::{GroupId, HostCommands};
use forkspec_select::HostSelection;

use super::addresses::Addresses;
use super::client::{Client, State};
use super::inputs::Writes;
use super::lease::Lease;
use super::spares::Spares;
use super::supply::{Origin, Supply};
use crate::states::HostFailures;
use crate::suite::LoadedSuite;

pub struct Broker<'a> {
    pub suite: &'a LoadedSuite,
    pub supply: Supply<'a>,
    pub commands: HostCommands,
    pub addresses: Addresses,
    pub selection: HostSelection<'a>,
    pub failures: HostFailures<'a>,
    pub writes: Writes,
    pub isolate: Isolation,
    pub affected: bool,
    pub run: RunState,
}

/// What changes as the run goes on.
#[derive(Default)]
pub struct RunState {
    pub spares: Spares,
    pub clients: Mutex<HashMap<GroupId, Arc<Client>>>,
    pub snapshots: Mutex<HashMap<u32, State>>,
    pub last_snapshot: AtomicU32,
    pub setups: Mutex<Vec<SharedSetup>>,
    pub has_had_hello: AtomicBool,
    /// Why the run can't go on.
    pub fatal: OnceLock<Problem>,
    /// A death that no test runner was told of in time.
    pub unreported: OnceLock<Problem>,
    pub is_over: AtomicBool,
    said: Mutex<HashSet<String>>,
}

/// A setup that several processes run, of which perhaps only the first does the work, while the
/// others find its result in a file.
pub struct SharedSetup {
    pub name: String,
    pub before: Origin,
    pub lease: Weak<Lease>,
    /// Once it has ended, having used its fork.
    pub after: Option<State>,
}

impl Broker<'_> {
    pub fn events(&self) -> &Events {
        &self.suite.workspace.events
    }

    pub fn is_over(&self) -> bool {
        self.run.is_over.load(Ordering::SeqCst)
    }

    pub fn add_client(&self, parent: Option<Arc<Client>>, start: State) -> Result<Arc<Client>> {
        let client = Arc::new(Client::new(self.commands.new_group()?, parent, start));
        self.run.clients.lock().unwrap().insert(client.group.id, client.clone());
        Ok(client)
    }

    pub fn client(&self, group: GroupId) -> Option<Arc<Client>> {
        self.run.clients.lock().unwrap().get(&group).cloned()
    }

    /// Those that have said hello from within it, directly or not.
    pub fn below(&self, client: &Client) -> Vec<Arc<Client>> {
        let clients = self.run.clients.lock().unwrap();
        clients.values().filter(|other| other.is_below(client)).cloned().collect()
    }

    pub fn warn_once(&self, problem: Problem) {
        if self.run.said.lock().unwrap().insert(problem.message.clone()) {
            self.events().warn(problem);
        }
    }

    pub fn note_once(&self, note: String) {
        if self.run.said.lock().unwrap().insert(note.clone()) {
            self.events().note(note);
        }
    }
}
