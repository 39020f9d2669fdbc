//! A process on the host, with all that it starts, and the one fork that they have at a time.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use forkspec_model::Problem;
use forkspec_observe::Trail;
use forkspec_sandbox::host_command::{HostFileWatcher, ProcessGroup};
use forkspec_select::{HostRead, HostUse};

use super::lease::Lease;
use super::supply::Origin;

/// What the API calls a snapshot.
#[derive(Clone)]
pub struct State {
    pub origin: Origin,
    /// What was used on the host to bring it about.
    pub used: Arc<HostUse>,
}

pub struct Client {
    pub group: ProcessGroup,
    /// The one that it was a part of until it said hello. A command's own has none.
    pub parent: Option<Arc<Client>>,
    pub start: State,
    /// That of its command, once that has started.
    pub watch: Arc<OnceLock<Option<FileWatch>>>,
    /// It has hung up, and nothing that is left of it gets a fork.
    pub is_gone: AtomicBool,
    pub test: Mutex<Option<RunningTest>>,
    pub reads: Mutex<Reads>,
    /// The sum of the advances of the clock that its calls have made.
    pub slept_ms: Mutex<f64>,
    place: Mutex<Place>,
}

pub struct FileWatch {
    pub watcher: HostFileWatcher,
    /// Held until what was taken from the watcher has been given to the clients.
    pub taking: Mutex<()>,
}

/// Locked for the whole of a restore or a dump, so connections wait for that.
pub struct Place {
    /// What its fork is of, or will be once it is used.
    pub state: State,
    pub lease: Option<Arc<Lease>>,
}

pub struct RunningTest {
    pub id: String,
    pub name: String,
    /// The footprints, and a death, in the forks that it has left.
    pub trail: Trail,
    pub death: Option<Problem>,
    pub is_kept: bool,
}

/// With absolute paths.
#[derive(Default)]
pub struct Reads {
    /// A process remembers what it has read, so all of it counts for its later tests.
    pub all: HostUse,
    /// Since the running test began.
    pub recent: BTreeSet<HostRead>,
    pub recent_unknown: Option<String>,
}

impl Client {
    pub fn new(group: ProcessGroup, parent: Option<Arc<Self>>, start: State) -> Self {
        let watch = parent.as_ref().map(|parent| parent.watch.clone()).unwrap_or_default();
        let place = Place { state: start.clone(), lease: None }.into();
        let (is_gone, test, reads, slept_ms) = Default::default();
        Self { group, parent, start, watch, is_gone, test, reads, slept_ms, place }
    }

    pub fn place(&self) -> MutexGuard<'_, Place> {
        self.place.lock().unwrap()
    }

    pub fn lease(&self) -> Option<Arc<Lease>> {
        self.place().lease.clone()
    }

    pub fn is_testing(&self) -> bool {
        self.test.lock().unwrap().is_some()
    }

    pub fn is_present(&self) -> bool {
        !self.is_gone.load(Ordering::SeqCst)
    }

    pub fn is_below(&self, other: &Self) -> bool {
        let mut above = std::iter::successors(self.parent.as_deref(), |it| it.parent.as_deref());
        above.any(|it| it.group.id == other.group.id)
    }
}
