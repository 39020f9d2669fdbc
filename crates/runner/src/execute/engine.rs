//! The two ways to give a test a copy of the state that its parent left. `criu` restores a snapshot.
//! `replay` boots afresh and runs the ancestors again: it works for anything, and is the baseline.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use forkspec_host::Events;
use forkspec_model::run::{EngineKind, RunEvent, Step};
use forkspec_model::{Problem, Result};

use crate::fork::Runtime;

/// The environment as a boot and then some tests leave it.
pub struct State<R: Runtime> {
    pub path: Vec<usize>,
    /// The snapshot that is nearest to it.
    pub nearest: Option<Arc<Checkpoint<R>>>,
}

/// A snapshot, at its place on a path.
pub struct Checkpoint<R: Runtime> {
    pub snapshot: Arc<R::Snapshot>,
    /// The tests that have run in it.
    pub path: Vec<usize>,
    /// Whether it comes from an earlier run.
    is_recalled: bool,
    /// Whether later runs will find it.
    pub is_stored: AtomicBool,
    /// Set when a recalled one has failed to restore.
    is_broken: AtomicBool,
}

impl<R: Runtime> State<R> {
    /// One that only a boot leads to.
    pub fn afresh(path: &[usize]) -> Self {
        Self { path: path.into(), nearest: None }
    }

    pub fn snapshotted(path: &[usize], snapshot: R::Snapshot, is_recalled: bool) -> Self {
        let (snapshot, is_stored, is_broken) = (snapshot.into(), is_recalled.into(), false.into());
        let checkpoint =
            Checkpoint { snapshot, path: path.into(), is_recalled, is_stored, is_broken };
        Self { path: path.into(), nearest: Some(checkpoint.into()) }
    }

    pub fn then(mut self, test: usize) -> Self {
        self.path.push(test);
        self
    }

    /// The snapshot of this very state.
    pub fn own(&self) -> Option<&Checkpoint<R>> {
        self.usable().filter(|checkpoint| checkpoint.path == self.path)
    }

    pub fn usable(&self) -> Option<&Checkpoint<R>> {
        self.nearest.as_deref().filter(|checkpoint| !checkpoint.is_broken.load(Ordering::SeqCst))
    }
}

impl<R: Runtime> Clone for State<R> {
    fn clone(&self) -> Self {
        Self { path: self.path.clone(), nearest: self.nearest.clone() }
    }
}

/// A fork on its way to a state.
pub struct Start<R: Runtime> {
    pub fork: R::Fork,
    /// The tests that have to be run again in it.
    pub replay: Vec<usize>,
    pub restored_in: Option<Duration>,
}

/// It is `criu` until that fails, unless the user named one.
pub struct Engine<'a, R> {
    pub runtime: R,
    pub events: &'a Events,
    is_criu_named: bool,
    gave_up: AtomicBool,
}

/// CRIU, or nothing if the run is to be replayed.
pub fn choose_engine<C>(
    named: Option<EngineKind>,
    criu: impl FnOnce() -> Result<C>,
    events: &Events,
) -> Result<Option<C>> {
    let criu = match named {
        Some(EngineKind::Replay) => None,
        Some(EngineKind::Criu) => Some(criu().map_err(with_way_out)?),
        None => criu().map_err(|problem| warn(problem, events)).ok(),
    };
    events.send(RunEvent::Engine(criu.as_ref().map_or(EngineKind::Replay, |_| EngineKind::Criu)));
    Ok(criu)
}

impl<'a, R: Runtime> Engine<'a, R> {
    pub fn new(runtime: R, named: Option<EngineKind>, events: &'a Events) -> Self {
        Self {
            runtime,
            events,
            is_criu_named: named == Some(EngineKind::Criu),
            gave_up: false.into(),
        }
    }

    pub fn takes_snapshots(&self) -> bool {
        self.runtime.takes_snapshots() && !self.gave_up.load(Ordering::SeqCst)
    }

    /// Makes later starts at `state`, which `fork` is in, quick. A failure spoils the fork.
    /// Unless it `is_forked` in this run, the snapshot is only to be stored.
    pub fn snapshot(&self, fork: &R::Fork, state: &mut State<R>, is_forked: bool) -> Result<()> {
        if self.takes_snapshots() {
            let take = if is_forked { R::snapshot } else { R::snapshot_to_store };
            let snapshot = self.events.timed(Step::Dump, || take(&self.runtime, fork))?;
            *state = State::snapshotted(&state.path, snapshot, false);
        }
        Ok(())
    }

    /// `broke` hears of a snapshot from an earlier run that could not be restored.
    pub fn start(
        &self,
        state: &State<R>,
        broke: impl FnOnce(&Checkpoint<R>, Problem),
    ) -> Result<Start<R>> {
        if let Some(from) = state.usable().filter(|_| self.takes_snapshots()) {
            let start = Instant::now();
            match self.events.timed(Step::Restore, || self.runtime.restore(&from.snapshot)) {
                Ok(fork) => {
                    let replay = state.path[from.path.len()..].into();
                    return Ok(Start { fork, replay, restored_in: Some(start.elapsed()) });
                }
                Err(problem) if !from.is_recalled => self.give_up(problem)?,
                Err(problem) if !from.is_broken.swap(true, Ordering::SeqCst) => {
                    broke(from, problem)
                }
                Err(_) => {}
            }
        }
        let fork = self.events.timed(Step::Boot, || self.runtime.boot())?;
        Ok(Start { fork, replay: state.path.clone(), restored_in: None })
    }

    /// For a run's first boot. A retry or a repeat needs services that have drawn nothing yet.
    pub fn boot_what_changed(&self) -> Result<Start<R>> {
        let fork = self.events.timed(Step::Boot, || self.runtime.boot_what_changed())?;
        Ok(Start { fork, replay: Vec::new(), restored_in: None })
    }

    /// Falls back on `replay`, unless that is not allowed or would fare no better.
    pub fn give_up(&self, problem: Problem) -> Result<()> {
        if !self.runtime.has_disk() {
            return Err(problem);
        }
        if self.is_criu_named {
            return Err(with_way_out(problem));
        }
        if !self.gave_up.swap(true, Ordering::SeqCst) {
            warn(problem, self.events);
            self.events.send(RunEvent::Engine(EngineKind::Replay));
        }
        Ok(())
    }
}

fn warn(problem: Problem, events: &Events) {
    events.warn(problem.detail("going on with the replay engine, which is slower"));
}

fn with_way_out(problem: Problem) -> Problem {
    let way_out = "use --engine replay, which needs no snapshots";
    let help = problem.help.as_ref().map_or(way_out.into(), |help| format!("{help}; or {way_out}"));
    problem.help(help)
}
