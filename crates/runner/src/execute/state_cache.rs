//! Gives forks in the states that are asked for, from an earlier run's snapshots where it can, and
//! decides which states are stored for later runs.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use forkspec_model::tree::Tree;
use forkspec_model::{Problem, Result};
use forkspec_observe::Footprint;
use forkspec_plan::node::Node;
use forkspec_plan::reuse;
use forkspec_sandbox::parallel;

use super::engine::{Engine, Start, State};
use crate::fork::{Runtime, TestFork};
use crate::states::{StateStore, StoredBoot};

pub struct StateCache<'a, R: Runtime> {
    pub tree: &'a Tree,
    pub engine: Engine<'a, R>,
    pub store: Box<dyn StateStore<R> + 'a>,
    /// Whether states are stored and recalled. Failures are stored regardless.
    is_on: AtomicBool,
    early_boot: Mutex<Option<Result<Booted<R>>>>,
}

type Booted<R> = (State<R>, Start<R>);
/// A stored state, and the tests that start from it.
type Origin<R> = (State<R>, Vec<usize>);

impl<'a, R: Runtime> StateCache<'a, R> {
    pub fn new(
        tree: &'a Tree,
        engine: Engine<'a, R>,
        store: impl StateStore<R> + 'a,
        is_on: bool,
    ) -> Self {
        Self {
            tree,
            engine,
            store: Box::new(store),
            is_on: is_on.into(),
            early_boot: Mutex::default(),
        }
    }

    pub fn start(&self, state: &State<R>) -> Result<Start<R>> {
        self.engine.start(state, |checkpoint, problem| {
            self.store.forget(checkpoint.path.last().copied());
            self.note("booting again", problem);
        })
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
    pub fn booted(&self) -> Result<Booted<R>> {
        if let Some(booted) = self.early_boot.lock().unwrap().take() {
            return booted;
        }
        match if self.is_on() { self.store.booted() } else { Ok(None) } {
            Ok(Some(StoredBoot { snapshot, renewal })) => {
                let state = State::snapshotted(&[], snapshot, true);
                let start = self.start(&state)?;
                let Some(boot_use) = renewal.filter(|_| start.restored_in.is_some()) else {
                    return Ok((state, start));
                };
                match start.fork.renew_harness(&boot_use) {
                    Ok(()) => return Ok((State::afresh(&[]), start)),
                    Err(problem) => self.note("booting again", problem),
                }
            }
            Ok(None) => {}
            Err(why) => self.engine.events.note(format!("booting again: {why}")),
        }
        let afresh = State::afresh(&[]);
        let start =
            if self.is_on() { self.engine.boot_what_changed() } else { self.start(&afresh) };
        Ok((afresh, start?))
    }

    /// For each test whether a stored state stands in for it, and where the others start.
    pub fn origins(&self, nodes: &[Node]) -> (Vec<bool>, Vec<Origin<R>>) {
        let (mut found, mut outdated) = (HashMap::new(), None);
        let mut opened = HashMap::<usize, Option<State<R>>>::new();
        let mut refuse = |test: usize, why: String| {
            tracing::info!("the stored end of {:?} won't do: {why}", self.tree.name(test));
            outdated = Some(format!("running {:?} again: {why}", self.tree.name(test)));
        };
        // A state that turns out to be damaged changes the plan.
        let planned = loop {
            let planned = reuse::plan(nodes, |test| match opened.get(&test) {
                Some(state) => state.is_some(),
                None if !self.is_on() => false,
                None => {
                    let find =
                        || self.store.ended(test).map_err(|why| refuse(test, why)).ok().flatten();
                    found.entry(test).or_insert_with(find).is_some()
                }
            });
            let unopened =
                planned.origins.iter().filter_map(|(test, _)| Some((*test, found.remove(test)??)));
            let results = parallel(unopened, |(test, open)| Ok((test, open()))).unwrap_or_default();
            if results.is_empty() {
                break planned;
            }
            for (test, snapshot) in results {
                let snapshot = snapshot.map_err(|why| refuse(test, why)).ok();
                opened.insert(
                    test,
                    snapshot.map(|it| State::snapshotted(&self.tree.path(test), it, true)),
                );
            }
        };
        outdated.into_iter().for_each(|note| self.engine.events.note(note));
        let origin =
            |(test, starters)| (opened.remove(&test).flatten().expect("it was opened"), starters);
        (planned.reused, planned.origins.into_iter().map(origin).collect())
    }

    /// Snapshots `fork`, which is in `state`, if that is `needed` in this run or `wanted` for
    /// later ones. Gives the fork back, unless a failed snapshot has spoilt it.
    pub fn keep(
        &self,
        fork: R::Fork,
        state: &mut State<R>,
        needed: bool,
        wanted: bool,
    ) -> Result<Option<R::Fork>> {
        let wanted = wanted && self.is_on();
        if (needed || wanted)
            && state.own().is_none()
            && let Err(problem) = self.engine.snapshot(&fork, state, needed)
        {
            if needed {
                self.engine.give_up(problem)?;
            } else {
                self.is_on.store(false, Ordering::SeqCst);
                self.note("no state is stored", problem);
            }
            return Ok(None);
        }
        if let Some(own) =
            state.own().filter(|own| wanted && !own.is_stored.swap(true, Ordering::SeqCst))
        {
            match own.path.last() {
                Some(&test) => self.store.store_end(test, own.snapshot.clone()),
                None => self.store.store_boot(own.snapshot.clone(), &fork),
            }
        }
        Ok(Some(fork))
    }

    /// Stores the fork in which `test` has just failed, and the snapshot that is nearest to its start.
    /// Gives the fork back, unless a failed snapshot has spoilt it.
    pub fn keep_failure(&self, test: usize, start: &State<R>, fork: R::Fork) -> Option<R::Fork> {
        if !self.engine.takes_snapshots() {
            return Some(fork);
        }
        if let Some(nearest) = start.nearest.as_ref().filter(|_| self.is_on())
            && let Some(&last) = nearest.path.last()
            && !nearest.is_stored.swap(true, Ordering::SeqCst)
        {
            self.store.store_end(last, nearest.snapshot.clone());
        }
        match self.engine.runtime.snapshot_to_store(&fork) {
            Ok(snapshot) => self.store.store_failure(test, snapshot),
            Err(problem) => {
                self.note(&format!("the end of {:?} is not kept", self.tree.name(test)), problem);
                return None;
            }
        }
        Some(fork)
    }

    fn is_on(&self) -> bool {
        self.is_on.load(Ordering::SeqCst) && self.engine.takes_snapshots()
    }

    fn note(&self, what: &str, why: Problem) {
        tracing::warn!("{why}");
        self.engine.events.note(format!("{what}: {}", self.engine.runtime.explain(why).message));
    }
}
