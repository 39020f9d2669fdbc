//! Makes forks from a snapshot. For the order of the steps, see docs/forks.md.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use forkspec_model::{Context, Logged, Result};

use crate::agent::Agent;
use crate::baseline;
use crate::container::Container;
use crate::criu::{Call, Criu, Donor};
use crate::fork::{Fork, Ground};
use crate::kernel_state::Processes;
use crate::launch::Owned;
use crate::namespace::Namespace;
use crate::parallel::parallel;
use crate::snapshot::{Entry, Snapshot};

/// Whether, and through whom, the forks of a snapshot share its memory.
#[derive(Default)]
pub(crate) struct Sharing {
    /// Loading donors costs about one plain restore, so it pays from the second fork on.
    forks: AtomicUsize,
    /// One place for each container.
    donors: OnceLock<Vec<OnceLock<Option<Donor>>>>,
    failed: AtomicBool,
}

impl Snapshot {
    /// Says how many forks will be made of it. If several, even the first shares its memory.
    pub fn expect_forks(&self, count: usize) {
        self.sharing.forks.fetch_add(count.saturating_sub(1), Ordering::Relaxed);
    }

    pub fn restore(&self, criu: &Criu) -> Result<Fork> {
        let earlier = self.sharing.forks.fetch_add(1, Ordering::Relaxed);
        let is_shared = earlier > 0 && std::env::var_os("FORKSPEC_CRIU_PLAIN").is_none();
        baseline::beside(self, criu, || {
            if is_shared && !self.sharing.failed.load(Ordering::Relaxed) {
                let mut fork = self.lay_ground()?;
                let revived = self.revive(&mut fork, criu, true);
                if revived.or_log("gave up on the donors, so each fork copies its memory").is_some()
                {
                    return Ok(fork);
                }
                // Such as with a CRIU that is linked statically. If the fault is another, it recurs.
                self.sharing.failed.store(true, Ordering::Relaxed);
            }
            let mut fork = self.lay_ground()?;
            self.revive(&mut fork, criu, false).map(|_| fork)
        })
    }

    /// A fork with its disks and no process.
    pub(crate) fn lay_ground(&self) -> Result<Fork> {
        let fork = Fork::empty(&self.sandbox, self.layout.clone())?;
        fork.ground.storage.copy(&self.storage)?;
        Ok(fork)
    }

    /// Gives the longest time that a CRIU waited for its container's network.
    pub(crate) fn revive(&self, fork: &mut Fork, criu: &Criu, is_shared: bool) -> Result<Duration> {
        let Ground { bridge, storage, .. } = &*fork.ground;
        let donors = self
            .sharing
            .donors
            .get_or_init(|| self.manifest.iter().map(|_| OnceLock::new()).collect());
        let restored = parallel(self.manifest.iter().zip(donors), |(entry, donor)| {
            let restore = || {
                let member = entry.member.clone();
                let images = self.storage.criu_folder(&member.name);
                let load = || {
                    let (start, name) = (Instant::now(), &member.name);
                    let donor =
                        Donor::load(criu, &self.sandbox, &images).or_log(format_args!(
                            "gave up on a donor for {name}, so each fork copies its memory"
                        ))??;
                    tracing::info!(
                        "loaded a donor for {name} in {} ms",
                        start.elapsed().as_millis()
                    );
                    Some(donor)
                };
                let donor = is_shared.then(|| donor.get_or_init(load).as_ref()).flatten();
                let cgroup = fork.ground.cgroup_for(member.place)?;
                let call =
                    bridge.visit(|| criu.restore(&member, &self.storage, donor, storage, &cgroup));
                let mut call = call.context("could not reach the bridge")??;
                let pid = call.hold_at("setup-namespaces")?;
                let held = Instant::now();
                let init = Owned::adopt(pid).context("could not find its first process")?;
                let namespace = Namespace::of(pid).context("could not find its network")?;
                bridge
                    .connect(member.place, &namespace, &self.layout)
                    .context("could not make its network")?;
                entry.block(&namespace)?;
                let waited = held.elapsed();
                // CRIU has started the container in its cgroup, and must not be frozen with it.
                std::thread::scope(|scope| {
                    let (own, outside) = (call.pid(), &self.sandbox.cgroup);
                    let must_leave = entry.kernel_state.may_need_freezing();
                    let left = must_leave.then(|| scope.spawn(move || outside.take(own)));
                    call.hold_at("post-restore")?;
                    left.map_or(Ok(()), |left| left.join().expect("a write doesn't panic"))
                        .context("could not move CRIU out of its cgroup")
                })?;
                let container = Container { member, init, cgroup, agent: Agent { namespace } };
                Ok((call, (container, waited)))
            };
            restore().map_err(|problem| entry.member.failed("restored", problem))
        })?;
        let (calls, (containers, waits)): (Vec<_>, (Vec<_>, Vec<_>)) = restored.into_iter().unzip();
        let watch = |container| self.sandbox.limits.watch(container);
        fork.containers = containers.into_iter().map(watch).collect::<Vec<_>>().into();
        // Every socket is back, so no packet can meet a missing peer and draw a reset.
        fork.reconnect(&self.manifest)?;
        self.resume(fork, calls)?;
        Ok(waits.into_iter().max().unwrap_or_default())
    }

    /// No container runs before all are repaired, since locks and watches reach across volumes.
    fn resume(&self, fork: &Fork, calls: Vec<Call>) -> Result<()> {
        let containers = fork.containers();
        let each = || containers.iter().zip(&self.manifest);
        let repaired = parallel(each().zip(calls), |((container, entry), call)| {
            repair(container, entry, call).map_err(|why| entry.member.failed("restored", why))
        })?;
        for ((container, entry), (processes, _)) in each().zip(&repaired) {
            entry
                .settle(container, processes)
                .map_err(|why| entry.member.failed("restored", why))?;
        }
        parallel(each().zip(repaired), |((container, entry), (_, call))| {
            let thaw = || container.cgroup.set_frozen(false).context("could not thaw it");
            call.map_or_else(thaw, Call::finish).map_err(|why| entry.member.failed("restored", why))
        })
        .map(drop)
    }
}

/// Gives CRIU back if it still holds the container. If not, the container is frozen.
fn repair(
    container: &Container,
    entry: &Entry,
    mut call: Call,
) -> Result<(Processes, Option<Call>)> {
    call.hold_at("pre-resume")?;
    let processes = Processes::of(&container.cgroup).context("could not find its processes")?;
    let mut call = Some(call);
    entry.kernel_state.repair(container, &processes, || {
        container.cgroup.set_frozen(true).context("could not freeze it")?;
        call.take().map_or(Ok(()), Call::finish)
    })?;
    Ok((processes, call))
}
