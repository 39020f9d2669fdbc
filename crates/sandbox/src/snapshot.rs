//! Snapshots of a whole fork. An idle fork would survive these steps in
//! any order. A busy one survives only this order: see docs/forks.md.

use std::fs;
use std::sync::Arc;
use std::time::SystemTime;

use forkspec_model::{Context, Logged, Result};
use serde::{Deserialize, Serialize};

use crate::container::{Container, Member};
use crate::criu::{Call, Criu, reservations};
use crate::fork::Fork;
use crate::kernel_state::compare::{self, Description};
use crate::kernel_state::{KernelState, Processes, TimerWatch};
use crate::memory;
use crate::namespace::Namespace;
use crate::network::{Layout, block_loopback};
use crate::parallel::parallel;
use crate::quiet::Quiet;
use crate::restore::Sharing;
use crate::sandbox::Sandbox;
use crate::sockets::Socket;
use crate::storage::Storage;

/// Memory images and disks, with a manifest of the containers. A restore follows the manifest,
/// never the environment's definition.
pub struct Snapshot {
    pub(crate) sandbox: Arc<Sandbox>,
    pub(crate) storage: Storage,
    pub(crate) manifest: Vec<Entry>,
    pub(crate) layout: Layout,
    pub(crate) made: SystemTime,
    pub(crate) sharing: Sharing,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub member: Member,
    /// Whether it has connections to itself, which the bridge can't hold back.
    talks_to_itself: bool,
    pub kernel_state: KernelState,
    /// Only in the test mode that compares.
    description: Option<Description>,
}

impl Fork {
    /// The fork goes on afterwards, unless this fails. Whoever connected to it from outside must
    /// have hung up.
    pub fn snapshot(&self, criu: &Criu) -> Result<Snapshot> {
        let expected = self.containers().iter().map(|each| memory::held_by(&each.cgroup)).sum();
        let storage = Storage::for_snapshot(&self.sandbox, expected)?;
        self.containers().iter().try_for_each(|container| container.agent.hang_up())?;
        let (quiet, containers) = (self.freeze_when_quiet()?, self.containers());
        let (layout, made) = (self.layout.lock().unwrap().clone(), SystemTime::now());
        self.ground.bridge.set_up(false).context("could not stop the bridge")?;
        let dumps = parallel(containers.iter().zip(&quiet), |(container, quiet)| {
            self.dump(criu, container, quiet, &storage)
                .map_err(|problem| container.member.failed("snapshotted", problem))
        })?;
        let (dumps, manifest): (Vec<_>, Vec<_>) = dumps.into_iter().unzip();
        // All memory is dumped and nothing has run since, so the disks agree with it.
        storage.copy(&self.ground.storage)?;
        self.reconnect(&manifest)?;
        parallel(dumps.into_iter().zip(&manifest), |(call, entry)| {
            call.finish().map_err(|problem| entry.member.failed("snapshotted", problem))
        })?;
        for ((container, entry), quiet) in containers.iter().zip(&manifest).zip(&quiet) {
            entry
                .settle(container, &quiet.holdings.processes)
                .map_err(|problem| entry.member.failed("snapshotted", problem))?;
        }
        for container in containers {
            container.cgroup.set_frozen(false).context("could not thaw a container")?;
        }
        for entry in &manifest {
            reservations::mark(&storage.criu_folder(&entry.member.name))
                .or_log("a large reservation may fail to restore");
        }
        Ok(Snapshot {
            sandbox: self.sandbox.clone(),
            storage,
            manifest,
            layout,
            made,
            sharing: Sharing::default(),
        })
    }

    /// Leaves CRIU holding the container.
    fn dump(
        &self,
        criu: &Criu,
        container: &Container,
        Quiet { tcp, holdings, mapped_locks }: &Quiet,
        storage: &Storage,
    ) -> Result<(Call, Entry)> {
        let mut entry = Entry {
            member: container.member.clone(),
            talks_to_itself: tcp.iter().any(Socket::is_internal),
            description: compare::describe(container)?,
            kernel_state: KernelState::capture(container, holdings, mapped_locks)?,
        };
        entry.block(&container.agent.namespace)?;
        let images = storage.criu_folder(container.name());
        let failed = "could not read its timers";
        let mut timers = TimerWatch::start(holdings, &container.cgroup).context(failed)?;
        // A signal stays pending while nothing runs, so each timer costs one more dump at most.
        loop {
            entry.kernel_state.capture_wall_timers(container, holdings)?;
            let mut call = criu.dump(&self.sandbox, container, storage)?;
            call.hold_at("post-dump")?;
            if !timers.has_fired().context(failed)? {
                entry.kernel_state.complete(holdings, &images)?;
                return Ok((call, entry));
            }
            tracing::info!("a timer of {} fired during its dump", container.name());
            call.finish()?;
            let undone = fs::remove_dir_all(&images).and(container.cgroup.wait_until_frozen());
            undone.context("could not dump it again")?;
        }
    }

    pub(crate) fn reconnect(&self, manifest: &[Entry]) -> Result<()> {
        self.ground.bridge.set_up(true).context("could not start the bridge")?;
        let blocked =
            self.containers().into_iter().zip(manifest).filter(|(_, entry)| entry.talks_to_itself);
        parallel(blocked, |(container, _)| {
            block_loopback(&container.agent.namespace, false).context("could not unblock loopback")
        })
        .map(drop)
    }
}

impl Snapshot {
    /// The size of its memory images, which is about what a fork of it takes.
    pub fn memory_bytes(&self) -> u64 {
        crate::space::taken_by(&self.storage.memory)
    }
}

impl Entry {
    pub fn block(&self, namespace: &Namespace) -> Result<()> {
        if !self.talks_to_itself {
            return Ok(());
        }
        block_loopback(namespace, true).context("could not block loopback")
    }

    /// The last step before a container runs again, after a dump as after a restore.
    pub fn settle(&self, container: &Container, processes: &Processes) -> Result<()> {
        self.kernel_state.settle(processes)?;
        compare::check(self.description.as_ref(), container)
    }
}
