//! The two ways to give a test a copy of the state that its parent left.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use forkspec_model::run::{EngineKind, RunEvent, Step};
use forkspec_model::{Problem, Result};
use forkspec_sandbox::{Criu, Snapshot};

use crate::blueprint::Blueprint;
use crate::boot::Booter;
use crate::events::Events;
use crate::footprint::History;
use crate::live::Live;

/// The environment as a boot and then some tests leave it.
#[derive(Clone, Default)]
pub struct State {
    pub path: Vec<usize>,
    /// The snapshot that is nearest to it.
    pub kept: Option<Arc<Kept>>,
}

pub struct Kept {
    pub snapshot: Snapshot,
    pub blueprint: Arc<Blueprint>,
    pub history: History,
    /// Whether it comes from an earlier run.
    is_recalled: bool,
    /// Whether later runs will find it.
    pub is_stored: AtomicBool,
    /// Set when a recalled one has failed to restore.
    is_broken: AtomicBool,
}

impl Kept {
    pub fn take(fork: &Live, criu: &Criu) -> Result<Self> {
        let snapshot = fork.fork.snapshot(criu)?;
        fork.amend_footprint();
        let (blueprint, history) = (fork.blueprint(), fork.history());
        let (is_recalled, is_stored, is_broken) = Default::default();
        Ok(Self { snapshot, blueprint, history, is_recalled, is_stored, is_broken })
    }

    pub fn recalled(snapshot: Snapshot, blueprint: Arc<Blueprint>, history: History) -> Self {
        let (is_stored, is_broken) = (true.into(), false.into());
        Self { snapshot, blueprint, history, is_recalled: true, is_stored, is_broken }
    }

    /// How many tests have run in it.
    pub fn depth(&self) -> usize {
        self.history.trail.len() - 1
    }
}

impl State {
    pub fn then(mut self, test: usize) -> Self {
        self.path.push(test);
        self
    }

    pub fn is_kept(&self) -> bool {
        self.usable().is_some_and(|kept| kept.depth() == self.path.len())
    }

    fn usable(&self) -> Option<&Kept> {
        self.kept.as_deref().filter(|kept| !kept.is_broken.load(Ordering::SeqCst))
    }
}

/// A fork on its way to a state.
pub struct Start {
    pub fork: Live,
    /// The tests that have to be run again in it.
    pub replay: Vec<usize>,
    pub restored_in: Option<Duration>,
}

impl From<Live> for Start {
    fn from(fork: Live) -> Self {
        Self { fork, replay: Vec::new(), restored_in: None }
    }
}

trait Engine: Sync {
    /// Does what makes later starts at `state`, which `fork` is in, quick.
    fn keep(&self, fork: &Live, state: &mut State) -> Result<()>;
    fn start(&self, state: &State) -> Result<Start>;
}

/// Boots afresh every time. It works for anything, and is the baseline for the other.
struct Replay<'a>(&'a Booter);

impl Engine for Replay<'_> {
    fn keep(&self, _: &Live, _: &mut State) -> Result<()> {
        Ok(())
    }

    fn start(&self, state: &State) -> Result<Start> {
        Ok(Start { fork: self.0.boot(None)?, replay: state.path.clone(), restored_in: None })
    }
}

struct Forking<'a> {
    criu: Criu,
    booter: &'a Booter,
}

impl Engine for Forking<'_> {
    fn keep(&self, fork: &Live, state: &mut State) -> Result<()> {
        let kept =
            self.booter.workshop.events.timed(Step::Dump, || Kept::take(fork, &self.criu))?;
        state.kept = Some(Arc::new(kept));
        Ok(())
    }

    fn start(&self, state: &State) -> Result<Start> {
        let Some(kept) = state.usable() else { return Replay(self.booter).start(state) };
        let (start, workshop) = (Instant::now(), &self.booter.workshop);
        let fork = workshop.events.timed(Step::Restore, || kept.snapshot.restore(&self.criu))?;
        Ok(Start {
            fork: Live::new(workshop.clone(), fork, kept.blueprint.clone(), kept.history.clone())?,
            replay: state.path[kept.depth()..].into(),
            restored_in: Some(start.elapsed()),
        })
    }
}

/// The engine in use. It is `criu` until that fails, unless the user named one.
pub struct Engines<'a> {
    live: Option<Forking<'a>>,
    replay: Replay<'a>,
    must_be_live: bool,
    gave_up: AtomicBool,
}

/// CRIU, or nothing if the run is to be replayed.
pub fn choose(
    named: Option<EngineKind>,
    criu: impl FnOnce() -> Result<Criu>,
    events: &Events,
) -> Result<Option<Criu>> {
    let criu = match named {
        Some(EngineKind::Replay) => None,
        Some(EngineKind::Criu) => Some(criu().map_err(with_way_out)?),
        None => criu().map_err(|problem| events.send(warning(problem))).ok(),
    };
    events.send(RunEvent::Engine(if criu.is_some() {
        EngineKind::Criu
    } else {
        EngineKind::Replay
    }));
    Ok(criu)
}

impl<'a> Engines<'a> {
    pub fn new(named: Option<EngineKind>, criu: Option<Criu>, booter: &'a Booter) -> Self {
        Self {
            live: criu.map(|criu| Forking { criu, booter }),
            replay: Replay(booter),
            must_be_live: named == Some(EngineKind::Criu),
            gave_up: AtomicBool::new(false),
        }
    }

    /// CRIU, while it works.
    pub fn criu(&self) -> Option<&Criu> {
        self.live.as_ref().filter(|_| !self.gave_up.load(Ordering::SeqCst)).map(|live| &live.criu)
    }

    /// Gives the fork back, unless a failed snapshot has spoilt it.
    pub fn keep(&self, fork: Live, state: &mut State) -> Result<Option<Live>> {
        match self.try_keep(&fork, state) {
            Ok(()) => Ok(Some(fork)),
            Err(problem) => self.give_up(problem).map(|()| None),
        }
    }

    /// A failure spoils the fork, but has no other consequence.
    pub fn try_keep(&self, fork: &Live, state: &mut State) -> Result<()> {
        self.current().keep(fork, state)
    }

    /// `broke` hears of a snapshot from an earlier run that could not be restored.
    pub fn start(&self, state: &State, broke: impl FnOnce(&Kept, Problem)) -> Result<Start> {
        let restored = state.usable().filter(|_| self.criu().is_some());
        match (self.current().start(state), restored) {
            (Err(problem), Some(kept)) if kept.is_recalled => {
                if !kept.is_broken.swap(true, Ordering::SeqCst) {
                    broke(kept, problem);
                }
                self.replay.start(state)
            }
            (Err(problem), Some(_)) => {
                self.give_up(problem).and_then(|()| self.replay.start(state))
            }
            (result, _) => result,
        }
    }

    fn current(&self) -> &dyn Engine {
        match &self.live {
            Some(live) if !self.gave_up.load(Ordering::SeqCst) => live,
            _ => &self.replay,
        }
    }

    fn give_up(&self, problem: Problem) -> Result<()> {
        // Replay would fare no better, and the run's error will name the disk.
        if !self.replay.0.workshop.machine.disk.is_usable() {
            return Err(problem);
        }
        if self.must_be_live {
            return Err(with_way_out(problem));
        }
        if !self.gave_up.swap(true, Ordering::SeqCst) {
            let events = &self.replay.0.workshop.events;
            events.send(warning(problem));
            events.send(RunEvent::Engine(EngineKind::Replay));
        }
        Ok(())
    }
}

fn warning(problem: Problem) -> RunEvent {
    RunEvent::Warning(problem.detail("going on with the replay engine, which is slower"))
}

fn with_way_out(problem: Problem) -> Problem {
    let way_out = "use --engine replay, which needs no snapshots";
    let help = problem.help.as_ref().map_or(way_out.into(), |help| format!("{help}; or {way_out}"));
    problem.help(help)
}
