//! Snapshots of a whole fork. An idle fork would survive these steps in
//! any order. A busy one survives only this order: see docs/forks.md.

use std::fs;
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::SystemTime;

use forkspec_model::{Context, Logged, Problem, Result};
use serde::{Deserialize, Serialize};

use super::Fork;
use super::ahead::Ahead;
use super::freeze::{Freezer, Frozen, FrozenContainer};
use crate::clock::ClockState;
use crate::container::{Container, ContainerInfo, settings};
use crate::criu::{Criu, CriuOperation, Donor, DumpedMemory, Withheld};
use crate::disk::ForkFiles;
use crate::kernel_state::{
    Crossings, Description, KernelState, OpenHandles, Processes, TimerWatch, Uptime, compare,
};
use crate::network::{NetNamespace, Topology, block_loopback};
use crate::sandbox::Sandbox;
use crate::system::{memory, parallel, size};

/// Memory images and disks. A restore follows `contents`, never the environment's definition.
pub struct Snapshot {
    pub(super) sandbox: Arc<Sandbox>,
    pub(crate) files: Arc<ForkFiles>,
    pub(crate) contents: SnapshotContents,
    /// For each container, through whom its forks share memory. If the dump has made none, one is
    /// loaded when it is needed.
    pub(super) donors: Vec<OnceLock<Option<Arc<Donor>>>>,
    pub(super) have_donors_failed: AtomicBool,
    pub(super) ahead: Mutex<Ahead>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct SnapshotContents {
    /// In the order of their places.
    pub dumps: Vec<ContainerDump>,
    pub topology: Topology,
    pub crossings: Crossings,
    pub made: SystemTime,
    pub clock: ClockState,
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
    /// Only if its fork has a clock of its own.
    pub uptime: Option<Uptime>,
    /// Only in the test mode that compares.
    description: Option<Description>,
}

impl Fork {
    /// The fork goes on afterwards, unless this fails. Whoever connected to it from outside must
    /// have hung up.
    pub fn snapshot(&self, criu: &Criu) -> Result<Snapshot> {
        self.snapshot_all(criu, true)
    }

    /// For one that is only to be stored, and so has no use for donors.
    pub fn snapshot_whole(&self, criu: &Criu) -> Result<Snapshot> {
        self.snapshot_all(criu, false)
    }

    /// Says why a snapshot would be refused just now. Unlike a refusal, it leaves the fork running.
    pub fn check_snapshot(&self) -> Result<()> {
        let (_still, containers) = (self.stillness.read().unwrap(), &self.containers());
        self.files_for_snapshot(containers)?;
        let freezer = Freezer::for_all(self, containers);
        let frozen = freezer.freeze_when_quiet().map(drop);
        freezer.thaw_all().and(frozen)
    }

    fn snapshot_all(&self, criu: &Criu, wants_donors: bool) -> Result<Snapshot> {
        let (_still, containers) = (self.stillness.read().unwrap(), &self.containers());
        let (files, has_room) = self.files_for_snapshot(containers)?;
        let mut outlet = self.outlet().map(|outlet| outlet.pause());
        let frozen = Freezer::for_all(self, containers).freeze_when_quiet()?;
        outlet.iter_mut().for_each(|outlet| outlet.reset_all());
        self.resources.bridge.set_up(false).context("could not stop the bridge")?;
        let may_share = wants_donors && has_room && Donor::is_allowed();
        self.dump_frozen(criu, containers, frozen, (files, may_share), |files| {
            files.copy(&self.resources.files)?;
            self.start_bridge()
        })
    }

    pub(super) fn files_for_snapshot(
        &self,
        containers: &[Arc<Container>],
    ) -> Result<(ForkFiles, bool)> {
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
        (files, may_share): (ForkFiles, bool),
        copy_and_connect: impl FnOnce(&ForkFiles) -> Result<()>,
    ) -> Result<Snapshot> {
        let (topology, made) = (self.topology.lock().unwrap().clone(), SystemTime::now());
        let each = || containers.iter().zip(&frozen);
        let read = parallel(each(), |(container, frozen)| {
            read(container, frozen, self.clock.is_own())
                .map_err(|problem| container.info.failed("snapshotted", problem))
        })?;
        // Between the two, since a guest's sockets are in there too.
        let looping = containers.iter().zip(&read).filter(|(_, dump)| dump.talks_to_itself);
        parallel(looping, |(container, dump)| dump.block(&container.agent.namespace))?;
        let dumped =
            parallel(each().zip(read).enumerate(), |(index, ((container, frozen), read))| {
                let hidden = crossings.hidden(index);
                self.dump(
                    criu,
                    (container, &frozen.handles),
                    read,
                    &hidden,
                    (&files, may_share, made),
                )
                .map_err(|problem| container.info.failed("snapshotted", problem))
            })?;
        let (operations, dumps, donors): (Vec<_>, Vec<_>, Vec<_>) = dumped.into_iter().collect();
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
        let clock = self.clock.state().clone();
        for container in containers {
            container.thaw().context("could not thaw a container")?;
        }
        let contents = SnapshotContents { dumps, topology, crossings, made, clock };
        let mut snapshot = Snapshot::new(&self.sandbox, files, contents);
        if may_share {
            snapshot.donors = donors.into_iter().map(|it| it.map(Arc::new).into()).collect();
            self.descend_from(&snapshot);
        }
        Ok(snapshot)
    }

    /// Leaves CRIU holding the container.
    fn dump(
        &self,
        criu: &Criu,
        (container, handles): (&Container, &OpenHandles),
        mut dump: ContainerDump,
        hidden: &[[u32; 2]],
        (files, may_share, made): (&ForkFiles, bool, SystemTime),
    ) -> Result<(CriuOperation, ContainerDump, Option<Donor>)> {
        let (name, failed) = (container.name(), "could not read its timers");
        let images = &files.criu_folder(name);
        let parent = self.donors.lock().unwrap().get(name).cloned();
        let gave_up = &format!("gave up on a donor for {name}, so each fork copies its memory");
        let ids = handles.processes.iter().map(|process| (process.pid, process.id));
        let chosen = may_share.then(|| Withheld::choose(ids).or_log(gave_up));
        let mut withheld = chosen.flatten().unwrap_or_default();
        let mut timers = TimerWatch::start(handles).context(failed)?;
        // A signal stays pending while nothing runs, so each timer costs one more dump at most.
        loop {
            dump.kernel_state.capture_wall_timers(handles)?;
            let dumped = criu.dump(container, hidden, &withheld, images)?;
            if timers.has_fired().context(failed)? {
                tracing::info!("a timer of {name} fired during its dump");
                undo(dumped.operation, container, images)?;
                continue;
            }
            let saved = dump.uptime.map_or(Ok(()), |uptime| uptime.save(images, made));
            saved.context("could not save its clocks")?;
            let spare = self.sandbox.memory().join(self.sandbox.new_name());
            let Some(donor) = criu.take_donor(&dumped, spare, parent.as_deref()).or_log(gave_up)
            else {
                undo(dumped.operation, container, images)?;
                withheld = Withheld::default();
                continue;
            };
            let holder = donor.as_ref().map(|donor| donor as _);
            dump.kernel_state.complete(handles, &DumpedMemory { images, holder })?;
            return Ok((dumped.operation, dump, donor));
        }
    }

    /// Its next snapshot will build on this one's donors.
    pub(super) fn descend_from(&self, snapshot: &Snapshot) {
        let donors = snapshot.made().map(|(name, donor)| (name.into(), donor.clone())).collect();
        let earlier = std::mem::replace(&mut *self.donors.lock().unwrap(), donors);
        std::thread::spawn(move || drop(earlier));
    }
}

fn undo(operation: CriuOperation, container: &Container, images: &Path) -> Result<()> {
    operation.finish()?;
    let undone = fs::remove_dir_all(images).and(container.cgroup.wait_until_frozen());
    undone.context("could not dump it again")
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
    has_clock: bool,
) -> Result<ContainerDump> {
    let lag = container.lag.get().copied().unwrap_or(0);
    let uptime = has_clock.then(|| Uptime::of(&handles.processes, lag)).transpose();
    Ok(ContainerDump {
        info: container.info.clone(),
        agent: handles.processes.agent().context("could not find its processes")?.id,
        talks_to_itself: !container.info.is_guest() && tcp.iter().any(|it| it.is_internal()),
        uptime: uptime.context("could not read its clocks")?,
        description: compare::describe(container)?,
        kernel_state: KernelState::capture(handles, locks)?,
    })
}

impl Snapshot {
    pub(crate) fn new(
        sandbox: &Arc<Sandbox>,
        files: ForkFiles,
        contents: SnapshotContents,
    ) -> Self {
        let donors = contents.dumps.iter().map(|_| OnceLock::new()).collect();
        let (have_donors_failed, ahead) = Default::default();
        let (sandbox, files) = (sandbox.clone(), files.into());
        Self { sandbox, files, contents, donors, have_donors_failed, ahead }
    }

    /// The size of its memory, which is about what a fork of it takes.
    pub fn memory_bytes(&self) -> u64 {
        size::taken_by(&self.files.memory) + self.made().map(|it| it.1.bytes_taken()).sum::<u64>()
    }

    /// The donors that it has so far, with their containers' names.
    pub(crate) fn made(&self) -> impl Iterator<Item = (&str, &Arc<Donor>)> {
        let each = self.contents.dumps.iter().zip(&self.donors);
        each.filter_map(|(dump, donor)| Some((dump.info.name.as_str(), donor.get()?.as_ref()?)))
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
