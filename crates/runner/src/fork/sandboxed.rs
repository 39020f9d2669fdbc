//! The runtime of a real run: containers, and CRIU.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use forkspec_cassette::CassetteRecorder;
use forkspec_changes::Inventory;
use forkspec_model::{Problem, Result};
use forkspec_observe::History;
use forkspec_sandbox::{Criu, Fork, Snapshot, available_memory};

use super::blueprint::Blueprint;
use super::boot::boot;
use super::groups::{Group, GroupStore, Groups};
use super::running::RunningFork;
use super::runtime::{Runtime, TestFork, TestSnapshot};
use super::stack::Stack;
use super::traffic;
use crate::suite::Workspace;

/// A fork grows beyond its snapshot, and its own snapshot needs as much again.
const GROWTH: u64 = 3;

pub struct Sandboxed<'a> {
    pub workspace: Arc<Workspace>,
    pub blueprint: Arc<Blueprint>,
    pub criu: Option<&'a Criu>,
    /// Records what a boot asks of the outside.
    pub recorder: Option<Arc<CassetteRecorder>>,
    /// None if no state is to be recalled or stored.
    pub groups: Option<Box<dyn GroupStore + 'a>>,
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

    fn snapshot_by(
        &self,
        fork: &RunningFork,
        take: fn(&Fork, &Criu) -> Result<Snapshot>,
    ) -> Result<ForkSnapshot> {
        fork.let_go();
        let snapshot = take(&fork.fork, self.criu()?)?;
        fork.amend_footprint();
        let history = History { connections: traffic::connections(fork).into(), ..fork.history() };
        Ok(ForkSnapshot { snapshot, blueprint: fork.blueprint(), history })
    }

    fn boot_in(&self, fork: Fork, groups: &Groups) -> Result<RunningFork> {
        let mut history = History::begin();
        history.recalled_from = groups.recalled.iter().map(|group| group.booted_at).min();
        history.booted_at = history.recalled_from.unwrap_or(history.booted_at);
        for group in &groups.recalled {
            Arc::make_mut(&mut history.connections).add(&group.connections);
        }
        let fork = RunningFork::new(Stack::new(&self.workspace, fork, &self.blueprint, history));
        fork.observe(|observer, scene| observer.before(scene));
        std::thread::scope(|scope| {
            let stack: &Stack = &fork;
            scope.spawn(|| stack.observe(|observer, scene| observer.beside_boot(scene)));
            boot(&fork, groups, self.recorder.clone())
        })?;
        fork.leave_footprint();
        for boot in &mut fork.history.lock().unwrap().trail {
            let kept = groups.recalled.iter().map(|group| group.touched.clone());
            kept.for_each(|touched| Arc::make_mut(boot).touched.add(touched));
        }
        Ok(fork)
    }

    /// Boots from the groups that are stored, and stores the others. None if it has failed, and
    /// they may be to blame.
    fn boot_by_groups(&self, store: &dyn GroupStore, criu: &Criu) -> Result<Option<RunningFork>> {
        let Self { workspace, blueprint, .. } = self;
        let (recalled, parts): (Vec<_>, Vec<_>) = store.recall().into_iter().unzip();
        let give_up = |recalled: &[Group], problem: Problem| {
            tracing::warn!("{problem}");
            if !recalled.is_empty() {
                workspace
                    .events
                    .note(format!("starting every service afresh: {}", problem.message));
            }
            recalled.iter().for_each(|group| store.forget(group));
            Ok(None)
        };
        let (fork, contacts) = if parts.is_empty() {
            let fork = blueprint.make_fork(workspace)?;
            let contacts = fork.watch_contacts();
            (fork, contacts)
        } else {
            let fill = |folder: &Path| blueprint.volumes.fill(&workspace.project, folder, 0);
            let sandbox = &workspace.machine.sandbox;
            let (plans, clock) = (blueprint.plans(), blueprint.clock());
            match Fork::assemble(sandbox, (&plans, &clock), fill, (criu, &parts)) {
                Ok(assembled) => assembled,
                Err(problem) => return give_up(&recalled, problem),
            }
        };
        let names = recalled.iter().flat_map(|group| &group.members).map(String::as_str);
        if let names @ [_, ..] = &Vec::from_iter(names)[..] {
            workspace.events.note(format!("kept from an earlier boot: {}", names.join(", ")));
        }
        let groups = Groups::new(recalled, store, criu, contacts);
        match self.boot_in(fork, &groups) {
            Err(problem) if groups.is_to_blame() => give_up(&groups.recalled, problem),
            Err(problem) => Err(problem),
            Ok(fork) => {
                let boot = fork.history().trail.remove(0);
                for (group, snapshot) in groups.into_taken() {
                    let touched = boot.touched.by(&group.members);
                    store.store(Group { touched, ..group }, snapshot);
                }
                Ok(Some(fork))
            }
        }
    }
}

impl Runtime for Sandboxed<'_> {
    type Fork = RunningFork;
    type Snapshot = ForkSnapshot;

    fn boot(&self) -> Result<RunningFork> {
        self.boot_in(self.blueprint.make_fork(&self.workspace)?, &Groups::default())
    }

    fn boot_what_changed(&self) -> Result<RunningFork> {
        let Some((store, criu)) = self.groups.as_deref().zip(self.criu) else { return self.boot() };
        self.boot_by_groups(store, criu)?.map_or_else(|| self.boot(), Ok)
    }

    fn takes_snapshots(&self) -> bool {
        self.criu.is_some()
    }

    fn snapshot(&self, fork: &RunningFork) -> Result<ForkSnapshot> {
        self.snapshot_by(fork, Fork::snapshot)
    }

    fn snapshot_to_store(&self, fork: &RunningFork) -> Result<ForkSnapshot> {
        self.snapshot_by(fork, Fork::snapshot_whole)
    }

    fn restore(
        &self,
        ForkSnapshot { snapshot, blueprint, history }: &ForkSnapshot,
    ) -> Result<RunningFork> {
        self.largest_snapshot.fetch_max(snapshot.memory_bytes(), Ordering::Relaxed);
        let fork = snapshot.restore(self.criu()?)?;
        Ok(RunningFork::new(Stack::new(&self.workspace, fork, blueprint, history.clone())))
    }

    fn inventory(&self, fork: &RunningFork, deadline: Instant) -> Result<Inventory> {
        fork.inventory(deadline)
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
