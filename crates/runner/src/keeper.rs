//! Gives forks in the states that are asked for, from an earlier run's snapshots where it can, and
//! stores states for later runs.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use forkspec_model::run::EngineKind;
use forkspec_model::{Logged, Problem, Result};
use forkspec_sandbox::{Criu, Disk, available_memory, parallel};

use crate::boot::{self, Booter};
use crate::engine::{Engines, Kept, Start, State};
use crate::events::Events;
use crate::footprint::Footprint;
use crate::link::Link;
use crate::live::Live;
use crate::reads;
use crate::run::Loaded;
use crate::states::reuse::{self, Node};
use crate::states::{Booted, States};

/// How long a failed test's harness may take to let go, before it is left out of the snapshot.
const LETTING_GO: Duration = Duration::from_secs(1);
/// A fork grows beyond its snapshot, and its own snapshot needs as much again.
const GROWTH: u64 = 3;

pub struct Keeper<'a> {
    loaded: &'a Loaded,
    engines: Engines<'a>,
    pub states: States<'a>,
    /// Whether states are stored and recalled. Failures are stored regardless.
    caches: AtomicBool,
    largest_snapshot: AtomicU64,
    early_boot: Mutex<Option<Result<(State, Start)>>>,
}

/// A stored state, and the tests that start from it.
pub type Origin = (State, Vec<usize>);

impl<'a> Keeper<'a> {
    pub fn new(
        loaded: &'a Loaded,
        booter: &'a Booter,
        named: Option<EngineKind>,
        criu: Option<Criu>,
        cache: bool,
    ) -> Result<Self> {
        let states = States::open(loaded, booter.blueprint.clone())?;
        // Whoever distrusts them once would not want the next run to go back to them.
        if !cache {
            states.forget_all();
        }
        Ok(Self {
            caches: (cache && criu.is_some()).into(),
            engines: Engines::new(named, criu, booter),
            states,
            largest_snapshot: 0.into(),
            early_boot: Mutex::default(),
            loaded,
        })
    }

    pub fn start(&self, state: &State) -> Result<Start> {
        let size = state.kept.as_ref().map_or(0, |kept| kept.snapshot.memory_bytes());
        self.largest_snapshot.fetch_max(size, Ordering::Relaxed);
        self.engines.start(state, |kept, problem| {
            self.states.forget(&state.path[..kept.depth()]);
            self.note("booting again", problem);
        })
    }

    /// Whether memory is likely to do for one more fork.
    pub fn has_room(&self) -> bool {
        self.largest_snapshot.load(Ordering::Relaxed) * GROWTH < available_memory()
    }

    /// Tells what the boot uses. The fork, or the error, is kept for [`Self::booted`].
    pub fn boot_early(&self) -> Option<Arc<Footprint>> {
        let booted = self.booted();
        let footprint =
            booted.as_ref().ok().and_then(|(_, start)| start.fork.history().trail.pop());
        *self.early_boot.lock().unwrap() = Some(booted);
        footprint
    }

    /// A fork in which no test has run.
    pub fn booted(&self) -> Result<(State, Start)> {
        if let Some(booted) = self.early_boot.lock().unwrap().take() {
            return booted;
        }
        let recalled = self.caches().then(|| self.states.booted()).flatten();
        if let Some(Booted { kept, boot_use, needs_new_harness }) = recalled {
            let state = State { path: Vec::new(), kept: Some(Arc::new(kept)) };
            let start = self.start(&state)?;
            if !needs_new_harness || start.restored_in.is_none() {
                return Ok((state, start));
            }
            match boot::renew_harness(&start.fork, &boot_use) {
                Ok(()) => return Ok((State::default(), start)),
                Err(problem) => self.note("booting again", problem),
            }
        }
        Ok((State::default(), self.start(&State::default())?))
    }

    /// For each test whether a stored state stands in for it, and where the others start.
    pub fn origins(&self, nodes: &[Node]) -> (Vec<bool>, Vec<Origin>) {
        let (mut found, mut outdated) = (HashMap::new(), None);
        let mut taken = HashMap::<usize, Option<Arc<Kept>>>::new();
        loop {
            let planned = reuse::plan(nodes, |test| match taken.get(&test) {
                Some(kept) => kept.is_some(),
                None if !self.caches() => false,
                None => {
                    let find = || {
                        let ended = self.states.ended(&self.path(test));
                        ended.map_err(|why| outdated = Some(self.refused(test, why))).ok().flatten()
                    };
                    found.entry(test).or_insert_with(find).is_some()
                }
            });
            let untaken =
                planned.origins.iter().filter_map(|(test, _)| Some((*test, found.remove(test)??)));
            let untaken: Vec<_> = untaken.collect();
            if untaken.is_empty() {
                if let Some((test, why)) = outdated {
                    let name = &self.loaded.tree.tests()[test].name;
                    self.events().note(format!("running {name:?} again: {why}"));
                }
                let origin = |(test, starters)| {
                    (State { path: self.path(test), kept: taken[&test].clone() }, starters)
                };
                return (planned.reused, planned.origins.into_iter().map(origin).collect());
            }
            let results = parallel(untaken, |(test, found)| Ok((test, self.states.take(found))));
            for (test, kept) in results.unwrap_or_default() {
                taken.insert(
                    test,
                    kept.map_err(|why| outdated = Some(self.refused(test, why))).ok().map(Arc::new),
                );
            }
        }
    }

    fn refused(&self, test: usize, why: String) -> (usize, String) {
        tracing::info!(
            "the stored end of {:?} won't do: {why}",
            self.loaded.tree.tests()[test].name
        );
        (test, why)
    }

    /// Snapshots `fork`, which is in `state`, if that is `needed` in this run or `wanted` for
    /// later ones. Gives the fork back, unless a failed snapshot has spoilt it.
    pub fn keep(
        &self,
        fork: Live,
        state: &mut State,
        needed: bool,
        wanted: bool,
    ) -> Result<Option<Live>> {
        let wanted = wanted && self.caches();
        let fork = match (needed, wanted) {
            _ if state.is_kept() => Some(fork),
            (true, _) => self.engines.keep(fork, state)?,
            (false, false) => Some(fork),
            (false, true) => match self.engines.try_keep(&fork, state) {
                Ok(()) => Some(fork),
                Err(problem) => {
                    self.caches.store(false, Ordering::SeqCst);
                    self.note("no state is stored", problem);
                    None
                }
            },
        };
        if let Some(fork) = fork.as_ref().filter(|_| wanted && state.is_kept()) {
            self.store(state, Some(fork));
        }
        Ok(fork)
    }

    /// Stores the fork in which `test` has just failed, and the snapshot that is nearest to its
    /// start.
    pub fn keep_failure(&self, test: usize, start: &State, fork: Live, link: Option<Link>) {
        self.states.forget_from(test);
        let Some(criu) = self.engines.criu() else { return };
        if self.caches() && start.kept.as_ref().is_some_and(|kept| kept.depth() > 0) {
            self.store(start, None);
        }
        let left_out = "the harness is left out of a failure's snapshot";
        if link.is_some_and(|link| link.hang_up_within(LETTING_GO).or_log(left_out).is_none()) {
            fork.harness().agent.end_service().or_log("could not end the harness");
        }
        match Kept::take(&fork, criu) {
            Ok(kept) => self.states.store_failure(test, Arc::new(kept)),
            Err(problem) => {
                let name = &self.loaded.tree.tests()[test].name;
                self.note(&format!("the end of {name:?} is not kept"), problem);
            }
        }
    }

    /// The booted state needs its `fork`, which knows what the boot used.
    fn store(&self, state: &State, fork: Option<&Live>) {
        let Some(kept) = &state.kept else { return };
        if !kept.is_stored.swap(true, Ordering::SeqCst) {
            let booted = fork.filter(|_| kept.depth() == 0);
            let boot_use = booted.map(|fork| reads::boot_use(&fork.harness(), &fork.fork));
            self.states.store(&state.path[..kept.depth()], kept.clone(), boot_use);
        }
    }

    /// From the test's root down to it.
    pub fn path(&self, test: usize) -> Vec<usize> {
        let mut path: Vec<_> = [test].into_iter().chain(self.loaded.tree.ancestors(test)).collect();
        path.reverse();
        path
    }

    fn caches(&self) -> bool {
        self.caches.load(Ordering::SeqCst) && self.engines.criu().is_some()
    }

    pub fn disk(&self) -> &Disk {
        &self.loaded.workshop.machine.disk
    }

    fn note(&self, what: &str, why: Problem) {
        tracing::warn!("{why}");
        self.events().note(format!("{what}: {}", self.disk().explain(why).message));
    }

    fn events(&self) -> &Events {
        &self.loaded.workshop.events
    }
}
