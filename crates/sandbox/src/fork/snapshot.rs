//! Snapshots of a whole fork. An idle fork would survive these steps in
//! any order. A busy one survives only this order: see docs/forks.md.

use std::fs;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, OnceLock};
use std::time::SystemTime;

use forkspec_model::{Context, Logged, Problem, Result};
use serde::{Deserialize, Serialize};

use super::Fork;
use super::freeze::{Freezer, Frozen, FrozenContainer};
use crate::container::{Container, ContainerInfo, settings};
use crate::criu::{Criu, CriuOperation, Donor, reservations};
use crate::disk::ForkFiles;
use crate::kernel_state::{
    Crossings, Description, KernelState, OpenHandles, Processes, TimerWatch, compare,
};
use crate::network::{NetNamespace, Topology, block_loopback};
use crate::sandbox::Sandbox;
use crate::system::{memory, parallel, size};

/// Memory images and disks. A restore follows `contents`, never the environment's definition.
pub struct Snapshot {
    pub(super) sandbox: Arc<Sandbox>,
    pub(crate) files: ForkFiles,
    pub(crate) contents: SnapshotContents,
    /// How many forks have been made of it, or are expected.
    pub(super) forks: AtomicUsize,
    /// For each container, through whom its forks share memory, once that is needed.
    pub(super) donors: Vec<OnceLock<Option<Donor>>>,
    pub(super) have_donors_failed: AtomicBool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct SnapshotContents {
    /// In the order of their places.
    pub dumps: Vec<ContainerDump>,
    pub topology: Topology,
    pub crossings: Crossings,
    pub made: SystemTime,
}

/// What goes with CRIU's images of one container.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ContainerDump {
    pub info: ContainerInfo,
    /// Its agent's id in it.
    pub agent: i32,
    /// Whether its own network has connections to itself, which the bridge can't hold back.
    talks_to_itself: bool,
    pub kernel_state: KernelState,
    /// Only in the test mode that compares.
    description: Option<Description>,
}

impl Fork {
    /// The fork goes on afterwards, unless this fails. Whoever connected to it from outside must
    /// have hung up.
    pub fn snapshot(&self, criu: &Criu) -> Result<Snapshot> {
        let containers = &self.containers();
        let files = self.files_for_snapshot(containers)?;
        let mut outlet = self.outlet().map(|outlet| outlet.pause());
        let frozen = Freezer::for_all(self, containers).freeze_when_quiet()?;
        outlet.iter_mut().for_each(|outlet| outlet.reset_all());
        self.resources.bridge.set_up(false).context("could not stop the bridge")?;
        self.dump_frozen(criu, containers, frozen, files, |files| {
            files.copy(&self.resources.files)?;
            self.start_bridge()
        })
    }

    pub(super) fn files_for_snapshot(&self, containers: &[Arc<Container>]) -> Result<ForkFiles> {
        containers.iter().try_for_each(|container| check_rights(&container.info))?;
        let expected = containers.iter().map(|each| memory::held_by(&each.cgroup)).sum();
        self.sandbox.files_for_snapshot(expected)
    }

    /// Dumps containers that no packet can reach, and thaws them. In between, `copy_and_connect`
    /// copies their disks and gives them their network back.
    pub(super) fn dump_frozen(
        &self,
        criu: &Criu,
        containers: &[Arc<Container>],
        (frozen, crossings): Frozen,
        files: ForkFiles,
        copy_and_connect: impl FnOnce(&ForkFiles) -> Result<()>,
    ) -> Result<Snapshot> {
        let (topology, made) = (self.topology.lock().unwrap().clone(), SystemTime::now());
        let each = || containers.iter().zip(&frozen);
        let read = parallel(each(), |(container, frozen)| {
            read(container, frozen).map_err(|problem| container.info.failed("snapshotted", problem))
        })?;
        // Between the two, since a guest's sockets are in there too.
        let looping = containers.iter().zip(&read).filter(|(_, dump)| dump.talks_to_itself);
        parallel(looping, |(container, dump)| dump.block(&container.agent.namespace))?;
        let dumped =
            parallel(each().zip(read).enumerate(), |(index, ((container, frozen), read))| {
                let hidden = crossings.hidden(index);
                dump(criu, container, &frozen.handles, read, &hidden, &files)
                    .map_err(|problem| container.info.failed("snapshotted", problem))
            })?;
        let (operations, dumps): (Vec<_>, Vec<_>) = dumped.into_iter().unzip();
        // All memory is dumped and nothing has run since, so the disks agree with it.
        copy_and_connect(&files)?;
        unblock(containers, &dumps)?;
        parallel(operations.into_iter().zip(&dumps), |(operation, dump)| {
            operation.finish().map_err(|problem| dump.info.failed("snapshotted", problem))
        })?;
        for ((container, dump), frozen) in containers.iter().zip(&dumps).zip(&frozen) {
            dump.settle(container, &frozen.handles.processes)
                .map_err(|problem| dump.info.failed("snapshotted", problem))?;
        }
        for container in containers {
            container.cgroup.set_frozen(false).context("could not thaw a container")?;
        }
        for dump in &dumps {
            reservations::mark(&files.criu_folder(&dump.info.name))
                .or_log("a large reservation may fail to restore");
        }
        Ok(Snapshot::new(
            &self.sandbox,
            files,
            SnapshotContents { dumps, topology, crossings, made },
        ))
    }
}

pub(super) fn unblock(containers: &[Arc<Container>], dumps: &[ContainerDump]) -> Result<()> {
    let blocked = containers.iter().zip(dumps).filter(|(_, dump)| dump.talks_to_itself);
    parallel(blocked, |(container, _)| {
        block_loopback(&container.agent.namespace, false).context("could not unblock loopback")
    })
    .map(drop)
}

fn check_rights(info: &ContainerInfo) -> Result<()> {
    if !settings::may_change_network(&info.settings) {
        return Ok(());
    }
    let why = Problem::new("it has NET_ADMIN, and a fork would lack its routes and firewall rules");
    Err(info.failed("snapshotted", why.help("drop that capability if no test needs it")))
}

/// What has to be known before the dump.
fn read(
    container: &Container,
    FrozenContainer { tcp, handles, locks }: &FrozenContainer,
) -> Result<ContainerDump> {
    Ok(ContainerDump {
        info: container.info.clone(),
        agent: handles.processes.agent().context("could not find its processes")?.id,
        talks_to_itself: !container.info.is_guest() && tcp.iter().any(|it| it.is_internal()),
        description: compare::describe(container)?,
        kernel_state: KernelState::capture(handles, locks)?,
    })
}

/// Leaves CRIU holding the container.
fn dump(
    criu: &Criu,
    container: &Container,
    handles: &OpenHandles,
    mut dump: ContainerDump,
    hidden: &[[u32; 2]],
    files: &ForkFiles,
) -> Result<(CriuOperation, ContainerDump)> {
    let images = files.criu_folder(container.name());
    let failed = "could not read its timers";
    let mut timers = TimerWatch::start(handles).context(failed)?;
    // A signal stays pending while nothing runs, so each timer costs one more dump at most.
    loop {
        dump.kernel_state.capture_wall_timers(handles)?;
        let mut operation = criu.dump(container, hidden, &images)?;
        operation.hold_at("post-dump")?;
        if !timers.has_fired().context(failed)? {
            dump.kernel_state.complete(handles, &images)?;
            return Ok((operation, dump));
        }
        tracing::info!("a timer of {} fired during its dump", container.name());
        operation.finish()?;
        let undone = fs::remove_dir_all(&images).and(container.cgroup.wait_until_frozen());
        undone.context("could not dump it again")?;
    }
}

impl Snapshot {
    pub(crate) fn new(
        sandbox: &Arc<Sandbox>,
        files: ForkFiles,
        contents: SnapshotContents,
    ) -> Self {
        let donors = contents.dumps.iter().map(|_| OnceLock::new()).collect();
        let (forks, have_donors_failed) = Default::default();
        Self { sandbox: sandbox.clone(), files, contents, forks, donors, have_donors_failed }
    }

    /// The size of its memory images, which is about what a fork of it takes.
    pub fn memory_bytes(&self) -> u64 {
        size::taken_by(&self.files.memory)
    }
}

impl ContainerDump {
    pub fn block(&self, namespace: &NetNamespace) -> Result<()> {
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
