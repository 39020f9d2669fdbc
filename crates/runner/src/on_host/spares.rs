//! Forks that are made before their tests ask, and paused until then.
//!
//! A paused process runs no timer, but its clocks go on: a timer that falls due meanwhile fires as
//! the test starts. So a spare that has waited long is made anew.

use std::collections::HashMap;
use std::sync::{Condvar, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use forkspec_model::{Logged, Result};
use forkspec_sandbox::host_command::GroupId;

use super::supply::{Origin, Supply};
use crate::fork::RunningFork;

/// No test gets an older one.
const LONGEST_WAIT: Duration = Duration::from_secs(5);
/// The age at which one is replaced while a core is idle.
const RENEWAL: Duration = Duration::from_secs(1);
/// Without an idle core, one of this age is replaced only when a test begins or is about to end.
const LATE_RENEWAL: Duration = Duration::from_secs(4);
/// A client that has not asked for this long is in no hurry.
const FORESIGHT: Duration = Duration::from_secs(60);
const LOOK_INTERVAL: Duration = Duration::from_millis(100);

pub struct Spare {
    pub fork: RunningFork,
    pub origin: Origin,
    pub made: Instant,
    /// For how long it has not been paused.
    pub has_run: Duration,
}

#[derive(Default)]
pub struct Spares {
    pool: Mutex<Pool>,
    changed: Condvar,
}

#[derive(Default)]
struct Pool {
    ready: Vec<Spare>,
    /// What is being made, and whether a test waits for it already.
    coming: Option<(Origin, bool)>,
    wanted: HashMap<GroupId, Wish>,
}

/// What a client is likely to ask for next.
struct Wish {
    origin: Origin,
    since: Instant,
    /// Whether the spares have been looked over since.
    is_heard: bool,
}

impl Spare {
    pub fn new(fork: RunningFork, origin: Origin) -> Self {
        Self { fork, origin, made: Instant::now(), has_run: Duration::ZERO }
    }

    /// A boot takes too long to be done again for this.
    fn is_younger_than(&self, age: Duration) -> bool {
        !self.origin.is_snapshot() || self.made.elapsed() < age
    }
}

impl Spares {
    fn pool(&self) -> MutexGuard<'_, Pool> {
        self.pool.lock().unwrap()
    }

    /// Says what a client will ask for next.
    pub fn expect(&self, client: GroupId, origin: Option<&Origin>) {
        let wish =
            origin.cloned().map(|origin| Wish { origin, since: Instant::now(), is_heard: false });
        match wish {
            Some(wish) => self.pool().wanted.insert(client, wish),
            None => self.pool().wanted.remove(&client),
        };
        self.changed.notify_all();
    }

    /// A running fork: the youngest spare, the one that is being made, or else a new one.
    pub fn take(&self, origin: &Origin, supply: &Supply) -> Result<Spare> {
        let mut pool = self.pool();
        loop {
            let fits = |it: &Spare| it.origin == *origin && it.is_younger_than(LONGEST_WAIT);
            if let Some(place) = pool.ready.iter().rposition(fits) {
                let spare = pool.ready.remove(place);
                self.changed.notify_all();
                return spare.fork.fork.set_paused(false).map(|()| spare);
            }
            let is_ours =
                |(coming, is_awaited): &&mut (Origin, bool)| coming == origin && !is_awaited;
            let Some((_, is_awaited)) = pool.coming.as_mut().filter(is_ours) else { break };
            *is_awaited = true;
            let is_still_coming = |pool: &mut Pool| pool.coming.as_ref().is_some_and(|it| it.1);
            pool = self.changed.wait_while(pool, is_still_coming).unwrap();
        }
        drop(pool);
        Ok(Spare::new(supply.make(origin)?, origin.clone()))
    }

    /// Nothing may have used it.
    pub fn put(&self, spare: Spare) {
        if spare.fork.fork.set_paused(true).or_log("a spare fork is dropped").is_some() {
            let mut pool = self.pool();
            pool.ready.push(spare);
            pool.ready.sort_by_key(|spare| spare.made);
        }
    }

    /// Makes one spare if any is lacking, and else waits a moment.
    pub fn tend(&self, supply: &Supply) {
        let (mut pool, is_idle) = (self.pool(), has_idle_core());
        let renewal = if is_idle { RENEWAL } else { LATE_RENEWAL };
        let Pool { ready, wanted, .. } = &mut *pool;
        wanted.retain(|_, wish| wish.since.elapsed() < FORESIGHT);
        ready.retain(|spare| spare.is_younger_than(LONGEST_WAIT));
        let origins = Vec::from_iter(wanted.values().map(|wish| wish.origin.clone()));
        let is_lacking = |origin: &Origin| {
            // Clients seldom ask at the same moment.
            let needed = origins.iter().filter(|other| *other == origin).count().div_ceil(2);
            ready.iter().filter(|it| it.origin == *origin && it.is_younger_than(renewal)).count()
                < needed
        };
        let mut due = wanted.values_mut().filter_map(|wish| {
            (!std::mem::replace(&mut wish.is_heard, true) || is_idle).then(|| wish.origin.clone())
        });
        let Some(origin) = due.find(is_lacking).filter(|_| supply.has_room()) else {
            return drop(self.changed.wait_timeout(pool, LOOK_INTERVAL));
        };
        pool.coming = Some((origin.clone(), false));
        drop(pool);
        match supply.make(&origin).or_log("no fork is made ahead") {
            Some(fork) => {
                let is_replaced = |it: &Spare| it.origin == origin && !it.is_younger_than(renewal);
                let mut pool = self.pool();
                pool.ready.iter().position(is_replaced).map(|place| pool.ready.remove(place));
                drop(pool);
                self.put(Spare::new(fork, origin));
            }
            // Whoever asks next meets the error.
            None => self.pool().wanted.retain(|_, wish| wish.origin != origin),
        }
        self.pool().coming = None;
        self.changed.notify_all();
    }
}

fn has_idle_core() -> bool {
    let load = std::fs::read_to_string("/proc/loadavg").unwrap_or_default();
    let mut fields = load.split_whitespace();
    let average = fields.next().and_then(|it| it.parse::<f64>().ok());
    let running = fields.nth(2).and_then(|it| it.split('/').next()?.parse::<usize>().ok());
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    // This thread is among those that run.
    running.is_some_and(|it| it <= cores) && average.is_some_and(|it| it < cores as f64)
}
