//! The runtime of a real run: containers, and CRIU.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use forkspec_cassette::CassetteRecorder;
use forkspec_model::{Problem, Result};
use forkspec_observe::History;
use forkspec_sandbox::{Criu, Snapshot, available_memory};

use super::blueprint::Blueprint;
use super::boot::boot;
use super::running::RunningFork;
use super::runtime::{Runtime, TestFork, TestSnapshot};
use super::stack::Stack;
use crate::suite::Workspace;

/// A fork grows beyond its snapshot, and its own snapshot needs as much again.
const GROWTH: u64 = 3;

pub struct Sandboxed<'a> {
    pub workspace: Arc<Workspace>,
    pub blueprint: Arc<Blueprint>,
    pub criu: Option<&'a Criu>,
    /// Records what a boot asks of the outside.
    pub recorder: Option<Arc<CassetteRecorder>>,
    pub largest_snapshot: AtomicU64,
}

/// A snapshot, with what the runner knew of its fork.
pub struct ForkSnapshot {
    pub snapshot: Snapshot,
    pub blueprint: Arc<Blueprint>,
    pub history: History,
}

impl Sandboxed<'_> {
    fn criu(&self) -> Result<&Criu> {
        self.criu.ok_or_else(|| Problem::new("there is no CRIU"))
    }
}

impl Runtime for Sandboxed<'_> {
    type Fork = RunningFork;
    type Snapshot = ForkSnapshot;

    fn boot(&self) -> Result<RunningFork> {
        let Self { workspace, blueprint, .. } = self;
        let fork = blueprint.make_fork(workspace)?;
        let fork = RunningFork::new(Stack::new(workspace, fork, blueprint, History::begin()));
        fork.observe(|observer, scene| observer.before(scene));
        boot(&fork, self.recorder.clone())?;
        fork.leave_footprint();
        Ok(fork)
    }

    fn takes_snapshots(&self) -> bool {
        self.criu.is_some()
    }

    fn snapshot(&self, fork: &RunningFork) -> Result<ForkSnapshot> {
        fork.let_go();
        let snapshot = fork.fork.snapshot(self.criu()?)?;
        fork.amend_footprint();
        Ok(ForkSnapshot { snapshot, blueprint: fork.blueprint(), history: fork.history() })
    }

    fn restore(
        &self,
        ForkSnapshot { snapshot, blueprint, history }: &ForkSnapshot,
    ) -> Result<RunningFork> {
        self.largest_snapshot.fetch_max(snapshot.memory_bytes(), Ordering::Relaxed);
        let fork = snapshot.restore(self.criu()?)?;
        Ok(RunningFork::new(Stack::new(&self.workspace, fork, blueprint, history.clone())))
    }

    fn has_room(&self) -> bool {
        self.largest_snapshot.load(Ordering::Relaxed) * GROWTH < available_memory()
    }

    fn check_project(&self) -> Result<()> {
        self.workspace.project.check_opens()
    }

    fn has_disk(&self) -> bool {
        self.workspace.machine.disk.is_usable()
    }

    fn explain(&self, problem: Problem) -> Problem {
        self.workspace.machine.disk.explain(problem)
    }
}

impl TestSnapshot for ForkSnapshot {
    fn history(&self) -> &History {
        &self.history
    }

    fn expect_forks(&self, count: usize) {
        self.snapshot.expect_forks(count);
    }
}
