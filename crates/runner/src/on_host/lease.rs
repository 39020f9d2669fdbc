//! A fork while a client has it: its connections, and whether anything has used it.

use std::collections::HashSet;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use forkspec_model::api::ForkStatus;
use forkspec_model::event::Detail;
use forkspec_model::{Problem, Result};
use serde_json::Value;

use super::connection::Connection;
use super::spares::{Spare, Spares};
use crate::fork::{Attempt, RunningFork, TestFork, traffic};

/// How long a connection that its client has just closed may take to go.
const CLOSING: Duration = Duration::from_millis(100);
/// A fork that nothing has used is as good as new, if it has run no longer than this.
const AS_NEW: Duration = Duration::from_millis(100);

pub struct Lease {
    spare: Spare,
    since: Instant,
    /// Since it was made, or last snapshotted.
    pub uses: AtomicU32,
    /// Whether a test has ended in it.
    pub is_spent: AtomicBool,
    last_traffic: Mutex<Option<Instant>>,
    connections: Mutex<Vec<Weak<Connection>>>,
    /// The addresses at which HTTP has been spoken.
    http: Mutex<HashSet<String>>,
    /// Where the running test's share of the logs begins.
    pub attempt: Mutex<Attempt>,
    /// The harness takes one at a time.
    call: Mutex<()>,
}

impl Lease {
    pub fn new(spare: Spare) -> Self {
        spare.fork.observe(|observer, scene| observer.before(scene));
        traffic::begin(&spare.fork);
        let (uses, is_spent, last_traffic, connections, http, call) = Default::default();
        let (attempt, since) = (Attempt::begin(&spare.fork).into(), Instant::now());
        Self { spare, since, uses, is_spent, last_traffic, connections, http, attempt, call }
    }

    pub fn fork(&self) -> &RunningFork {
        &self.spare.fork
    }

    pub fn is_used(&self) -> bool {
        self.uses.load(SeqCst) > 0
    }

    pub fn has_traffic(&self) -> bool {
        self.last_traffic.lock().unwrap().is_some()
    }

    pub fn note_use(&self) {
        self.uses.fetch_add(1, SeqCst);
        self.note_traffic();
    }

    pub fn note_traffic(&self) {
        *self.last_traffic.lock().unwrap() = Some(Instant::now());
    }

    /// Passes a connection on until it ends, or `may_send` refuses.
    pub fn relay(&self, connection: Connection, may_send: impl Fn() -> bool) {
        let connection = Arc::new(connection);
        self.connections.lock().unwrap().push(Arc::downgrade(&connection));
        let send = || may_send().then(|| self.note_use()).is_some();
        connection.relay(send, || self.note_traffic());
        if connection.is_http() == Some(true) {
            self.http.lock().unwrap().insert(connection.address.clone());
        }
    }

    /// Adds the call's advances of the clock to `slept`. A helper may make some too.
    pub fn call(&self, path: Vec<String>, args: Vec<Value>, slept: &Mutex<f64>) -> Result<Value> {
        let _alone = self.call.lock().unwrap();
        self.note_use();
        let Attempt { failure, value, events, .. } = self.fork().invoke(path, args);
        self.note_traffic();
        for event in events.iter().filter(|it| it.duration_ms.is_some() && it.error.is_none()) {
            if let Detail::Clock { slept_ms, .. } = event.detail {
                *slept.lock().unwrap() += slept_ms;
            }
        }
        match failure {
            Some(failure) => Err(Problem::new(failure.message)),
            None => Ok(value.unwrap_or_default().1),
        }
    }

    pub fn status(&self) -> ForkStatus {
        let start = Instant::now();
        while !self.held().is_empty() && start.elapsed() < CLOSING {
            std::thread::sleep(Duration::from_millis(2));
        }
        let held = self.held().iter().map(|it| it.address.clone()).collect();
        ForkStatus { uses: self.uses.load(SeqCst), held }
    }

    /// Before a snapshot, whose forks would have the services' ends of these for ever.
    pub fn close_idle(&self) {
        let held = self.held();
        let is_idle = |it: &Arc<Connection>| {
            !it.awaits_answer() && !held.iter().any(|other| Arc::ptr_eq(it, other))
        };
        self.open().into_iter().filter(is_idle).for_each(|connection| connection.close());
    }

    /// The first service that dies until the fork has been left alone for `quiet`.
    pub fn death(&self, quiet: Duration) -> Option<Problem> {
        let last = self.last_traffic.lock().unwrap().filter(|_| !quiet.is_zero());
        let left = last.map(|it| quiet.saturating_sub(it.elapsed()).max(Duration::from_millis(1)));
        self.fork().death_within(left.unwrap_or_default()).or_else(|| self.fork().death())
    }

    /// Ends the fork, unless it can serve as a spare: most tests of a mixed suite never use theirs.
    pub fn end(self: Arc<Self>, spares: &Spares) {
        let has_run = self.spare.has_run + self.since.elapsed();
        let is_new = !self.has_traffic() && has_run < AS_NEW;
        match Arc::try_unwrap(self) {
            Ok(lease) if is_new => spares.put(Spare { has_run, ..lease.spare }),
            Ok(_) => {}
            Err(lease) => {
                lease.open().iter().for_each(|connection| connection.close());
                lease.fork().fork.kill();
            }
        }
    }

    fn open(&self) -> Vec<Arc<Connection>> {
        let mut all = self.connections.lock().unwrap();
        all.retain(|connection| connection.strong_count() > 0);
        all.iter().filter_map(Weak::upgrade).collect()
    }

    /// Those whose client would not open another. A browser opens some ahead, and sends nothing.
    fn held(&self) -> Vec<Arc<Connection>> {
        let (mut open, mut http) = (self.open(), self.http.lock().unwrap());
        let speaking = open.iter().filter(|it| it.is_http() == Some(true));
        http.extend(speaking.map(|it| it.address.clone()));
        open.retain(|it| !it.is_http().unwrap_or_else(|| http.contains(&it.address)));
        open
    }
}
