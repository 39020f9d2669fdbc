//! Snapshots of only some of a fork's containers, and forks that are put together from those.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use forkspec_model::{Context, Logged, Result};

use super::freeze::Freezer;
use super::snapshot::Snapshot;
use super::{Fork, interface};
use crate::clock::ClockPlan;
use crate::container::{Container, ContainerInfo, ContainerPlan};
use crate::criu::Criu;
use crate::network::{ContactWatch, Topology};
use crate::sandbox::Sandbox;
use crate::system::parallel;

/// Such a snapshot can be done without, so it doesn't wait long for a good moment.
const PATIENCE: Duration = Duration::from_millis(300);
const DECLINED: &str = "some services are not snapshotted by themselves";

impl Fork {
    /// As [`Fork::new`], but the containers that `parts` hold come back from there. Each must have
    /// had the same plan and place. The watch has seen all that they have sent.
    pub fn assemble(
        sandbox: &Arc<Sandbox>,
        (plans, clock): (&[ContainerPlan], &ClockPlan),
        fill: impl FnOnce(&Path) -> Result<()>,
        (criu, parts): (&Criu, &[Snapshot]),
    ) -> Result<(Self, Option<ContactWatch>)> {
        let topology = Topology { interfaces: plans.iter().map(interface).collect(), cuts: vec![] };
        let fork = Self::empty(sandbox, topology.clone())?;
        let times = parts.iter().map(|part| (&part.contents.clock, part.contents.made));
        fork.clock.begin(clock, &Vec::from_iter(times))?;
        let contacts = fork.watch_contacts();
        fork.fill_volumes(plans, fill)?;
        let mut others: Vec<_> = plans.iter().enumerate().collect();
        others.retain(|(place, _)| !parts.iter().flat_map(infos).any(|it| it.place == *place));
        fork.adopt(fork.start_containers(others, &topology)?);
        let held = parallel(parts, |part| {
            fork.take_files(part)?;
            part.hold(&fork, criu, false)
        })?;
        // Only now, so that no packet meets a missing peer.
        fork.start_bridge()?;
        parallel(parts.iter().zip(held), |(part, held)| part.resume(&fork, held))?;
        Ok((fork, contacts))
    }

    /// From now on. None if the fork has IPv6, or the kernel can't tell.
    pub fn watch_contacts(&self) -> Option<ContactWatch> {
        let topology = self.topology.lock().unwrap();
        let mut subnets = topology.interfaces.iter().flat_map(|interface| &interface.addresses);
        let is_ipv4 = subnets.all(|subnet| subnet.address.is_ipv4());
        is_ipv4.then(|| self.resources.bridge.watch_contacts().or_log(DECLINED))?
    }

    /// Snapshots these containers while the others run on. They must share no volume and no network
    /// with those, and nobody may call their agents meanwhile. Gives nothing if they can't be
    /// snapshotted now, or if `is_apart` says no once nothing can reach them. An error spoils the fork.
    pub fn snapshot_part(
        &self,
        criu: &Criu,
        containers: &[Arc<Container>],
        is_apart: impl FnOnce() -> bool,
    ) -> Result<Option<Snapshot>> {
        let _still = self.stillness.read().unwrap();
        // A later boot would take them up before the move.
        if self.clock.state().has_moved {
            return Ok(None);
        }
        let Some((files, _)) = self.files_for_snapshot(containers).or_log(DECLINED) else {
            return Ok(None);
        };
        let plug = |is_in: bool| {
            let mut own =
                containers.iter().filter(|it| !it.info.is_guest() && !it.address().is_loopback());
            let plugged = own.try_for_each(|it| self.resources.bridge.plug(it.info.place, is_in));
            plugged.context("could not change a port of the bridge")
        };
        let freezer = Freezer::for_part(self, containers, PATIENCE);
        let Some(frozen) = freezer.freeze_when_quiet().or_log(DECLINED) else {
            return freezer.thaw_all().map(|()| None);
        };
        plug(false)?;
        if !is_apart() {
            return plug(true).and_then(|()| freezer.thaw_all()).map(|()| None);
        }
        let snapshot = self.dump_frozen(criu, containers, frozen, (files, false), |files| {
            let infos: Vec<_> = containers.iter().map(|container| &container.info).collect();
            files.copy_some(&self.resources.files, &names(&infos), &volumes(&infos))?;
            plug(true)
        });
        snapshot.map(Some)
    }

    fn take_files(&self, part: &Snapshot) -> Result<()> {
        let (files, infos) = (&self.resources.files, Vec::from_iter(infos(part)));
        infos.iter().try_for_each(|it| it.add_scratch(files)).context("could not make a tmpfs")?;
        files.take_over(&part.files, &names(&infos), &volumes(&infos))
    }
}

fn infos(part: &Snapshot) -> impl Iterator<Item = &ContainerInfo> {
    part.contents.dumps.iter().map(|dump| &dump.info)
}

fn names<'a>(infos: &[&'a ContainerInfo]) -> Vec<&'a str> {
    infos.iter().map(|info| info.name.as_str()).collect()
}

fn volumes<'a>(infos: &[&'a ContainerInfo]) -> Vec<&'a str> {
    infos.iter().flat_map(|info| &info.mounts).filter_map(|mount| mount.source.volume()).collect()
}
