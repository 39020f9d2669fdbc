//! Makes the forks that clients ask for.

use std::sync::Arc;

use forkspec_host::Events;
use forkspec_model::run::Step;
use forkspec_model::{Problem, Result};
use forkspec_observe::Trail;

use crate::execute::StateCache;
use crate::fork::{Authority, Blueprint, ForkSnapshot, RunningFork, Runtime, Sandboxed, TestFork};

/// What forks are made from: a snapshot, or without one a boot.
#[derive(Clone)]
pub struct Origin(Option<Arc<ForkSnapshot>>);

pub struct Supply<'a> {
    runtime: Sandboxed<'a>,
    events: &'a Events,
    pub boot: Origin,
    first_trail: Trail,
}

impl Origin {
    pub fn is_snapshot(&self) -> bool {
        self.0.is_some()
    }
}

impl PartialEq for Origin {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_ref().map(Arc::as_ptr) == other.0.as_ref().map(Arc::as_ptr)
    }
}

impl<'a> Supply<'a> {
    /// Boots, or restores a stored boot, and also gives that first fork.
    pub fn start(states: &StateCache<'a, Sandboxed<'a>>) -> Result<(Self, RunningFork)> {
        let (mut state, start) = states.booted()?;
        let first = match states.keep(start.fork, &mut state, true, true)? {
            Some(fork) => fork,
            None => states.start(&state)?.fork,
        };
        let boot = Origin(state.own().map(|own| own.snapshot.clone()));
        let Sandboxed { workspace, blueprint, criu, .. } = &states.engine.runtime;
        // A command is told once which CA to trust, so each later boot must have the first one's.
        let authority = Some(Authority::of(&first)?);
        let runtime = Sandboxed {
            workspace: workspace.clone(),
            blueprint: Blueprint { authority, ..Blueprint::clone(blueprint) }.into(),
            criu: criu.filter(|_| boot.is_snapshot()),
            recorder: None,
            groups: None,
            largest_snapshot: 0.into(),
        };
        Ok((
            Self {
                runtime,
                events: states.engine.events,
                boot,
                first_trail: first.history().trail,
            },
            first,
        ))
    }

    pub fn make(&self, origin: &Origin) -> Result<RunningFork> {
        let made = match &origin.0 {
            Some(snapshot) => self.events.timed(Step::Restore, || self.runtime.restore(snapshot)),
            None => self.events.timed(Step::Boot, || self.runtime.boot()),
        };
        made.map_err(|problem| self.runtime.explain(problem))
    }

    pub fn trail(&self, origin: &Origin) -> Trail {
        origin.0.as_ref().map_or(&self.first_trail, |snapshot| &snapshot.history.trail).clone()
    }

    pub fn can_snapshot(&self) -> bool {
        self.runtime.takes_snapshots()
    }

    /// A failure spoils the fork, unless [`Self::can_snapshot`] foretold it.
    pub fn take_snapshot(&self, fork: &RunningFork) -> Result<ForkSnapshot> {
        if !self.can_snapshot() {
            return Err(Problem::new("the replay engine can't hand on what a setup has done")
                .help(
                    "use the criu engine, or move the setup into the environment's own `setup`",
                ));
        }
        let taken = self.events.timed(Step::Dump, || self.runtime.snapshot(fork));
        taken.map_err(|problem| self.runtime.explain(problem))
    }

    pub fn snapshot(&self, fork: &RunningFork) -> Result<Origin> {
        fork.leave_footprint();
        Ok(Origin(Some(self.take_snapshot(fork)?.into())))
    }

    pub fn has_room(&self) -> bool {
        self.runtime.has_room()
    }
}
