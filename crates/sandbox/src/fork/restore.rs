//! Makes forks from a snapshot. For the order of the steps, see docs/forks.md.

use std::fs::File;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use forkspec_model::{Context, Logged, Problem, Result};

use super::snapshot::{ContainerDump, Snapshot, unblock};
use super::{Fork, ForkResources};
use crate::container::lifecycle::Lasting;
use crate::container::{Container, settings};
use crate::criu::{Criu, CriuOperation, Donor, RestoreExtras};
use crate::kernel_state::{Process, Processes};
use crate::network::NetNamespace;
use crate::system::{OwnedProcess, join, parallel};

/// What the containers of one restore need of each other.
struct Shared {
    /// The ends of the Unix connections between them, each with the index of its dump, and its
    /// old inode.
    sockets: Vec<(usize, u32, OwnedFd)>,
    /// By their places: the network and user namespaces once they are ready, for guests to enter.
    networks: Vec<OnceLock<Option<[File; 2]>>>,
}

/// Restored containers that CRIU still holds, in the order of their dumps.
pub(super) struct Held {
    containers: Vec<Arc<Container>>,
    operations: Vec<CriuOperation>,
    /// The longest time that one waited for its network.
    waited: Duration,
}

impl Snapshot {
    pub fn restore(&self, criu: &Criu) -> Result<Fork> {
        // Loading donors costs about one plain restore, so it pays from the second fork on.
        let is_worth_it = self.count_fork() > 1 || self.made().next().is_some();
        if is_worth_it && Donor::is_allowed() && !self.have_donors_failed.load(Relaxed) {
            let gave_up = "gave up on the donors, so each fork copies its memory";
            if let Some(fork) = self.revive(self.empty_fork()?, criu, true).or_log(gave_up) {
                fork.descend_from(self);
                return Ok(fork);
            }
            // Such as with a CRIU that is linked statically. If the fault is another, it recurs.
            self.have_donors_failed.store(true, Relaxed);
        }
        self.revive(self.empty_fork()?, criu, false)
    }

    fn revive(&self, fork: Fork, criu: &Criu, is_shared: bool) -> Result<Fork> {
        let start = Instant::now();
        fork.clock.go_on(&self.contents.clock, self.contents.made);
        let held = self.hold(&fork, criu, is_shared)?;
        let waited = held.waited;
        // Every socket is back, so no packet can meet a missing peer and draw a reset.
        fork.start_bridge()?;
        self.resume(&fork, held)?;
        // Without the making of disks and a network, which is not CRIU's work.
        let criu_ms = (start.elapsed() - waited).as_millis();
        tracing::info!(bytes = self.memory_bytes(), criu_ms, "brought the processes back");
        Ok(fork)
    }

    /// Restores its containers in a fork that has their disks, and whose bridge is down.
    pub(super) fn hold(&self, fork: &Fork, criu: &Criu, is_shared: bool) -> Result<Held> {
        let (dumps, places) = (&self.contents.dumps, &self.contents.topology.interfaces);
        let sockets = fork.resources.bridge.visit(|| self.contents.crossings.remake()).flatten();
        let sockets = sockets.context("could not make the Unix connections between services")?;
        let shared = Shared { sockets, networks: places.iter().map(|_| OnceLock::new()).collect() };
        let restored = parallel(dumps.iter().zip(&self.donors), |(dump, donor)| {
            let load = || self.load_donor(criu, &dump.info.name);
            let donor = if is_shared { Some(donor.get_or_init(load)) } else { donor.get() };
            let own = self.files.criu_folder(&dump.info.name);
            let from = match donor.and_then(Option::as_deref) {
                Some(donor) if is_shared => Ok((donor.images(), Some(donor))),
                Some(donor) => donor.whole_images().map(|images| (images, None)),
                None => Ok((&*own, None)),
            };
            let restored = (from.context("could not read its memory"))
                .and_then(|from| self.restore_container(fork, criu, dump, from, &shared));
            // Its guests must not wait for ever.
            shared.networks[dump.info.place].get_or_init(|| None);
            restored.map_err(|problem| dump.info.failed("restored", problem))
        })?;
        // Or no service would see its peer hang up.
        drop(shared);
        let (operations, containers, waits): (_, _, Vec<_>) = restored.into_iter().collect();
        let waited = waits.into_iter().max().unwrap_or_default();
        Ok(Held { containers: fork.adopt(containers), operations, waited })
    }

    fn load_donor(&self, criu: &Criu, name: &str) -> Option<Arc<Donor>> {
        let (start, into) = (Instant::now(), self.sandbox.memory().join(self.sandbox.new_name()));
        let gave_up = format!("gave up on a donor for {name}, so each fork copies its memory");
        let donor = criu.load_donor(&self.files.criu_folder(name), into).or_log(gave_up)??;
        tracing::info!("loaded a donor for {name} in {} ms", start.elapsed().as_millis());
        Some(donor.into())
    }

    /// Leaves CRIU holding the container. Also gives the time that it waited for the network.
    fn restore_container(
        &self,
        Fork { resources, clock, .. }: &Fork,
        criu: &Criu,
        dump: &ContainerDump,
        from: (&Path, Option<&Donor>),
        shared: &Shared,
    ) -> Result<(CriuOperation, Container, Duration)> {
        let ForkResources { bridge, files, .. } = &**resources;
        let (info, cgroup) = (dump.info.clone(), resources.cgroup_for(dump.info.place)?);
        let owner = info.is_guest().then(|| shared.networks[info.network_place].wait().as_ref());
        let owner = owner
            .map(|it| it.ok_or_else(|| Problem::new("the network that it shares is not back")));
        let is_own = |index: usize| self.contents.dumps[index].info.place == info.place;
        let (owner, own) = (owner.transpose()?, shared.sockets.iter().filter(|it| is_own(it.0)));
        let extras = RestoreExtras {
            agent: dump.agent,
            shared: owner.map(|namespaces| namespaces.each_ref().map(AsFd::as_fd)),
            sockets: own.map(|(_, inode, socket)| (*inode, socket.as_fd())).collect(),
        };
        let begun = bridge.visit(|| criu.restore((&info, &extras), from, files, &cgroup));
        let (mut operation, pid) = begun.context("could not reach the bridge")??;
        let held = Instant::now();
        let init = OwnedProcess::adopt(pid).context("could not find its first process")?;
        let namespace = NetNamespace::of(pid).context("could not find its network")?;
        match owner {
            Some([net, _]) if namespace.inode().ok() != net.metadata().map(|it| it.ino()).ok() => {
                return Err(Problem::new("this CRIU can't put it into another service's network"));
            }
            Some(_) => {}
            None => {
                let connected = bridge.connect(info.place, &namespace, &self.contents.topology);
                connected.context("could not make its network")?;
                dump.block(&namespace)?;
            }
        }
        settings::set_network_sysctls(&info.settings, &namespace)
            .context("could not make its network")?;
        let open = |name| File::open(format!("/proc/{pid}/ns/{name}")).ok();
        shared.networks[info.place].get_or_init(|| Some([open("net")?, open("user")?]));
        let waited = held.elapsed();
        // CRIU has started the container in its cgroup, and must not be frozen with it.
        std::thread::scope(|scope| {
            let (own, outside) = (operation.pid(), &self.sandbox.cgroup);
            let must_leave =
                dump.kernel_state.may_need_freezing() || self.contents.clock.shift.is_some();
            let left = must_leave.then(|| scope.spawn(move || outside.take(own)));
            operation.hold_at("post-restore")?;
            left.map_or(Ok(()), join).context("could not move CRIU out of its cgroup")
        })?;
        let keeper = info.keeper(clock);
        let container =
            Container::new(info, init, cgroup, keeper).context("could not find its root")?;
        Ok((operation, container, waited))
    }

    /// No container runs before all are repaired, since locks and watches reach across volumes.
    pub(super) fn resume(
        &self,
        fork: &Fork,
        Held { containers, operations, .. }: Held,
    ) -> Result<()> {
        unblock(&containers, &self.contents.dumps)?;
        let each = || containers.iter().zip(&self.contents.dumps);
        let offsets = self.contents.clock.offset().zip(fork.clock_offset());
        let delay = offsets.map(|(then, now)| i128::from(then) - i128::from(now));
        let repaired = parallel(each().zip(operations), |((container, dump), operation)| {
            repair(container, dump, operation, delay)
                .map_err(|why| dump.info.failed("restored", why))
        })?;
        let processes: Vec<_> = repaired.iter().map(|(processes, _)| processes).collect();
        let connected = self.contents.crossings.reconnect(&processes);
        connected.context("could not connect a Unix socket to another service's")?;
        for ((container, dump), (processes, _)) in each().zip(&repaired) {
            dump.settle(container, processes).map_err(|why| dump.info.failed("restored", why))?;
        }
        parallel(each().zip(repaired), |((container, dump), (_, operation))| {
            let thaw = || container.thaw().context("could not thaw it");
            let resumed = operation.map_or_else(thaw, CriuOperation::finish);
            resumed.map_err(|why| dump.info.failed("restored", why))
        })
        .map(drop)
    }
}

/// Gives CRIU back if it still holds the container. If not, the container is frozen. A fork with
/// a clock of its own has a `delay`: the nanoseconds for which that has stood still.
fn repair(
    container: &Container,
    dump: &ContainerDump,
    mut operation: CriuOperation,
    delay: Option<i128>,
) -> Result<(Processes, Option<CriuOperation>)> {
    operation.hold_at("pre-resume")?;
    let processes = Processes::of(&container.cgroup).context("could not find its processes")?;
    let lasting = processes.agent().and_then(|agent| Lasting::of(agent.pid));
    container.agent.lifecycle.keep(lasting.context("could not find its streams")?);
    let mut operation = Some(operation);
    let mut freeze = || {
        container.cgroup.set_frozen(true).context("could not freeze it")?;
        operation.take().map_or(Ok(()), CriuOperation::finish)
    };
    let delayed = delay.map(|delay| dump.kernel_state.delayed(delay));
    delayed.as_ref().unwrap_or(&dump.kernel_state).repair(&processes, &mut freeze)?;
    if let Some((delay, uptime)) = delay.zip(dump.uptime) {
        let lag = uptime.lag(&processes, delay).context("could not read its clocks")?;
        container.lag.get_or_init(|| lag);
        // CRIU has put the kernel's own vDSO back.
        freeze()?;
        let tell = |process: &Process| container.keeper().tell(process.pid);
        processes.iter().try_for_each(tell).context("could not give it the fork's time")?;
    }
    Ok((processes, operation))
}
