//! Makes forks from a snapshot. For the order of the steps, see docs/forks.md.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use forkspec_host::settings::CRIU_PLAIN;
use forkspec_model::{Context, Logged, Result};

use super::snapshot::{ContainerDump, Snapshot};
use super::{Fork, ForkResources};
use crate::container::{Agent, Container};
use crate::criu::{Criu, CriuOperation, Donor};
use crate::kernel_state::Processes;
use crate::network::NetNamespace;
use crate::system::{OwnedProcess, join, parallel};

impl Snapshot {
    /// Says how many forks will be made of it. If several, even the first shares its memory.
    pub fn expect_forks(&self, count: usize) {
        self.forks.fetch_add(count.saturating_sub(1), Relaxed);
    }

    pub fn restore(&self, criu: &Criu) -> Result<Fork> {
        // Loading donors costs about one plain restore, so it pays from the second fork on.
        let is_shared = self.forks.fetch_add(1, Relaxed) > 0 && !CRIU_PLAIN.is_set();
        if is_shared && !self.have_donors_failed.load(Relaxed) {
            let gave_up = "gave up on the donors, so each fork copies its memory";
            if let Some(fork) = self.revive(self.empty_fork()?, criu, true).or_log(gave_up) {
                return Ok(fork);
            }
            // Such as with a CRIU that is linked statically. If the fault is another, it recurs.
            self.have_donors_failed.store(true, Relaxed);
        }
        self.revive(self.empty_fork()?, criu, false)
    }

    /// It has its disks and no process.
    fn empty_fork(&self) -> Result<Fork> {
        let fork = Fork::empty(&self.sandbox, self.contents.topology.clone())?;
        fork.resources.files.copy(&self.files).map(|()| fork)
    }

    fn revive(&self, fork: Fork, criu: &Criu, is_shared: bool) -> Result<Fork> {
        let (start, dumps) = (Instant::now(), &self.contents.dumps);
        let restored = parallel(dumps.iter().zip(&self.donors), |(dump, donor)| {
            let load = || self.load_donor(criu, &dump.info.name);
            let donor = is_shared.then(|| donor.get_or_init(load).as_ref()).flatten();
            self.restore_container(&fork.resources, criu, dump, donor)
                .map_err(|problem| dump.info.failed("restored", problem))
        })?;
        let (operations, containers, waits): (_, _, Vec<_>) = restored.into_iter().collect();
        fork.adopt(containers);
        // Every socket is back, so no packet can meet a missing peer and draw a reset.
        fork.reconnect(dumps)?;
        self.resume(&fork, operations)?;
        // Without the making of disks and a network, which is not CRIU's work.
        let criu_ms = (start.elapsed() - waits.into_iter().max().unwrap_or_default()).as_millis();
        tracing::info!(bytes = self.memory_bytes(), criu_ms, "brought the processes back");
        Ok(fork)
    }

    fn load_donor(&self, criu: &Criu, name: &str) -> Option<Donor> {
        let (start, into) = (Instant::now(), self.sandbox.memory().join(self.sandbox.new_name()));
        let gave_up = format!("gave up on a donor for {name}, so each fork copies its memory");
        let donor = criu.load_donor(&self.files.criu_folder(name), into).or_log(gave_up)??;
        tracing::info!("loaded a donor for {name} in {} ms", start.elapsed().as_millis());
        Some(donor)
    }

    /// Leaves CRIU holding the container. Also gives the time that it waited for the network.
    fn restore_container(
        &self,
        resources @ ForkResources { bridge, files, .. }: &ForkResources,
        criu: &Criu,
        dump: &ContainerDump,
        donor: Option<&Donor>,
    ) -> Result<(CriuOperation, Container, Duration)> {
        let (info, cgroup) = (dump.info.clone(), resources.cgroup_for(dump.info.place)?);
        let operation = bridge.visit(|| criu.restore(&info, &self.files, donor, files, &cgroup));
        let mut operation = operation.context("could not reach the bridge")??;
        let pid = operation.hold_at("setup-namespaces")?;
        let held = Instant::now();
        let init = OwnedProcess::adopt(pid).context("could not find its first process")?;
        let namespace = NetNamespace::of(pid).context("could not find its network")?;
        let connected = bridge.connect(info.place, &namespace, &self.contents.topology);
        connected.context("could not make its network")?;
        dump.block(&namespace)?;
        let waited = held.elapsed();
        // CRIU has started the container in its cgroup, and must not be frozen with it.
        std::thread::scope(|scope| {
            let (own, outside) = (operation.pid(), &self.sandbox.cgroup);
            let must_leave = dump.kernel_state.may_need_freezing();
            let left = must_leave.then(|| scope.spawn(move || outside.take(own)));
            operation.hold_at("post-restore")?;
            left.map_or(Ok(()), join).context("could not move CRIU out of its cgroup")
        })?;
        Ok((operation, Container { info, init, cgroup, agent: Agent { namespace } }, waited))
    }

    /// No container runs before all are repaired, since locks and watches reach across volumes.
    fn resume(&self, fork: &Fork, operations: Vec<CriuOperation>) -> Result<()> {
        let containers = fork.containers();
        let each = || containers.iter().zip(&self.contents.dumps);
        let repaired = parallel(each().zip(operations), |((container, dump), operation)| {
            repair(container, dump, operation).map_err(|why| dump.info.failed("restored", why))
        })?;
        for ((container, dump), (processes, _)) in each().zip(&repaired) {
            dump.settle(container, processes).map_err(|why| dump.info.failed("restored", why))?;
        }
        parallel(each().zip(repaired), |((container, dump), (_, operation))| {
            let thaw = || container.cgroup.set_frozen(false).context("could not thaw it");
            let resumed = operation.map_or_else(thaw, CriuOperation::finish);
            resumed.map_err(|why| dump.info.failed("restored", why))
        })
        .map(drop)
    }
}

/// Gives CRIU back if it still holds the container. If not, the container is frozen.
fn repair(
    container: &Container,
    dump: &ContainerDump,
    mut operation: CriuOperation,
) -> Result<(Processes, Option<CriuOperation>)> {
    operation.hold_at("pre-resume")?;
    let processes = Processes::of(&container.cgroup).context("could not find its processes")?;
    let mut operation = Some(operation);
    dump.kernel_state.repair(&processes, || {
        container.cgroup.set_frozen(true).context("could not freeze it")?;
        operation.take().map_or(Ok(()), CriuOperation::finish)
    })?;
    Ok((processes, operation))
}
