//! One live copy of an environment, its snapshots, and the forks that are made from those.

mod ahead;
mod clock;
pub mod file_copy;
mod freeze;
pub mod opens;
mod parts;
mod restore;
pub mod snapshot;

use std::collections::HashMap;
use std::io;
use std::mem::take;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, RwLock};

use forkspec_model::container::NetworkMode;
use forkspec_model::{Context, Logged, ProblemKind, Result, problem};

use self::opens::ForkOpens;
use crate::clock::{Clock, ClockPlan};
use crate::container::start::Starter;
use crate::container::{Container, ContainerInfo, ContainerPlan};
use crate::criu::Donor;
use crate::disk::ForkFiles;
use crate::kernel;
use crate::network::outlet::Outlet;
use crate::network::tap::{Tap, Wire};
use crate::network::{Bridge, Interface, Topology};
use crate::sandbox::Sandbox;
use crate::system::{Cgroup, parallel};

const NO_OUTLET: &str = "could not listen for connections to the allowed hosts";

/// Dropping it kills its processes at once, and removes the rest in the background.
pub struct Fork {
    sandbox: Arc<Sandbox>,
    /// In the order of their places.
    containers: RwLock<Vec<Arc<Container>>>,
    /// Locked for the whole of a change to the fork.
    topology: Mutex<Topology>,
    resources: Arc<ForkResources>,
    /// Those of the last snapshot on its path, by their containers' names.
    donors: Mutex<HashMap<String, Arc<Donor>>>,
    clock: Arc<Clock>,
    /// Snapshots share it, and a move of the clock has it alone.
    stillness: RwLock<()>,
    opens: Arc<ForkOpens>,
}

/// What a fork holds besides its containers. It outlasts their processes.
struct ForkResources {
    bridge: Bridge,
    files: ForkFiles,
    cgroup: Cgroup,
}

impl ForkResources {
    fn cgroup_for(&self, place: usize) -> Result<Cgroup> {
        let cgroup = Cgroup { path: self.cgroup.path.join(place.to_string()) };
        // Left by a container that could not be made.
        cgroup.remove().or_log("an old cgroup stays");
        Cgroup::create(cgroup.path)
    }
}

impl Drop for ForkResources {
    fn drop(&mut self) {
        self.cgroup.remove().or_log("a fork's cgroup stays until the run ends");
    }
}

impl Fork {
    fn empty(sandbox: &Arc<Sandbox>, topology: Topology) -> Result<Self> {
        let name = sandbox.new_name();
        let bridge = Bridge::new().context("could not make a fork's bridge")?;
        bridge.open_outlet(&topology).context(NO_OUTLET)?;
        let cgroup = Cgroup::create(sandbox.cgroup.path.join(&name))?;
        let resources = Arc::new(ForkResources { bridge, files: sandbox.files_for(&name), cgroup });
        let (sandbox, topology) = (sandbox.clone(), topology.into());
        let (containers, donors, clock, stillness, opens) = Default::default();
        Ok(Self { sandbox, containers, topology, resources, donors, clock, stillness, opens })
    }

    /// One container, with no volumes and the host's clock.
    pub fn of_one(sandbox: &Arc<Sandbox>, plan: ContainerPlan) -> Result<Self> {
        Self::new(sandbox, (&[plan], &ClockPlan::default()), |_| Ok(()))
    }

    /// See [`Fork::add`].
    pub fn new(
        sandbox: &Arc<Sandbox>,
        (plans, clock): (&[ContainerPlan], &ClockPlan),
        fill: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<Self> {
        let start = || {
            let fork = Self::empty(sandbox, Topology::default())?;
            fork.clock.begin(clock, &[])?;
            fork.add(plans, fill)?;
            fork.start_bridge().map(|()| fork)
        };
        // A missing feature of the kernel shows as any error at all.
        start().or_else(|problem| kernel::check_containers().and(Err(problem)))
    }

    /// Makes containers, with only their agents running. If they have volumes, `fill` makes the
    /// new ones in the folder that it is given.
    pub fn add(
        &self,
        plans: &[ContainerPlan],
        fill: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<()> {
        let (mut topology, earlier) = (self.topology.lock().unwrap(), self.containers());
        self.fill_volumes(plans, fill)?;
        let mut grown = topology.clone();
        grown.interfaces.extend(plans.iter().map(interface));
        self.resources.bridge.open_outlet(&grown).context(NO_OUTLET)?;
        let added = self.start_containers((earlier.len()..).zip(plans).collect(), &grown)?;
        apply(&grown, &earlier)?;
        *topology = grown;
        self.adopt(added);
        Ok(())
    }

    fn fill_volumes(
        &self,
        plans: &[ContainerPlan],
        fill: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<()> {
        let mut mounts = plans.iter().flat_map(|plan| &plan.mounts);
        if !mounts.any(|mount| mount.source.volume().is_some()) {
            return Ok(());
        }
        self.resources.files.add_volumes().context("could not make a fork's volumes")?;
        fill(&self.resources.files.volumes())
    }

    /// Each plan comes with its place.
    fn start_containers(
        &self,
        placed: Vec<(usize, &ContainerPlan)>,
        topology: &Topology,
    ) -> Result<Vec<Container>> {
        let (ForkResources { bridge, files, .. }, earlier) = (&*self.resources, self.containers());
        let agent_program = &self.sandbox.agent();
        let starter = Starter { agent_program, files, bridge, topology, clock: &self.clock };
        let start = |(place, plan): (usize, &ContainerPlan), owner| {
            let cgroup = self.resources.cgroup_for(place);
            cgroup.and_then(|cgroup| starter.start(place, plan, owner, cgroup)).map_err(|problem| {
                let kind = ProblemKind::Container(plan.name.as_str().into());
                problem.within(format!("service {:?}", plan.name)).of_kind(kind)
            })
        };
        let (guests, others): (Vec<_>, Vec<_>) =
            placed.into_iter().partition(|(_, plan)| plan.network_owner().is_some());
        let mut added = parallel(others, |placed| start(placed, None))?;
        let guests = parallel(guests, |placed| {
            let mut all = earlier.iter().map(|it| &**it).chain(&added);
            start(placed, all.find(|it| Some(it.name()) == placed.1.network_owner()))
        })?;
        added.extend(guests);
        Ok(added)
    }

    /// Gives them in the same order.
    fn adopt(&self, containers: Vec<Container>) -> Vec<Arc<Container>> {
        containers.iter().for_each(|container| self.opens.add(container));
        let watched = containers.into_iter().map(|container| self.sandbox.limits.watch(container));
        let (watched, mut all) = (Vec::from_iter(watched), self.containers.write().unwrap());
        all.extend(watched.iter().cloned());
        all.sort_by_key(|container| container.info.place);
        watched
    }

    pub fn opens(&self) -> Arc<ForkOpens> {
        self.opens.clone()
    }

    fn start_bridge(&self) -> Result<()> {
        self.resources.bridge.set_up(true).context("could not start a fork's bridge")
    }

    /// Replaces the pairs of containers between which no packet passes. Other names are ignored.
    pub fn set_cuts(&self, pairs: &[(String, String)]) -> Result<()> {
        let (mut topology, containers) = (self.topology.lock().unwrap(), self.containers());
        let named = |name: &str| containers.iter().find(|container| container.name() == name);
        let place = |name: &str| named(name).map(|container| container.info.network_place);
        if let Some((a, b)) =
            pairs.iter().find(|(a, b)| a != b && place(a).is_some() && place(a) == place(b))
        {
            return Err(problem!(
                "{a:?} and {b:?} share one network, so no cut can come between them"
            ));
        }
        topology.cuts = pairs.iter().filter_map(|(a, b)| place(a).zip(place(b))).collect();
        apply(&topology, &containers)
    }

    /// Where connections to the allowed hosts arrive, if there are any such hosts.
    pub fn outlet(&self) -> Option<&Arc<Outlet>> {
        self.resources.bridge.outlet()
    }

    /// All that passes between its containers from now on.
    pub fn tap_bridge(&self) -> io::Result<Tap> {
        self.resources.bridge.tap()
    }

    /// All that a container sends to itself from now on. A guest has no loopback of its own.
    pub fn tap_loopback(container: &Container) -> Option<io::Result<Tap>> {
        (!container.info.is_guest()).then(|| Tap::open(&container.agent.namespace, Wire::Loopback))
    }

    /// In the order in which they were added.
    pub fn containers(&self) -> Vec<Arc<Container>> {
        self.containers.read().unwrap().clone()
    }

    /// Stops every process where it is, or lets them go on. Their clocks don't stop.
    pub fn set_paused(&self, is_paused: bool) -> Result<()> {
        let set = |container: &Arc<Container>| container.cgroup.set_frozen(is_paused);
        self.containers().iter().try_for_each(set).context("could not pause or resume a fork")
    }

    /// Ends every process, and with that every call that waits for one.
    pub fn kill(&self) {
        for container in self.containers() {
            container.agent.lifecycle.kill();
        }
    }

    /// The volume that was planned for `target` in a container, as the host sees it.
    pub fn volume(&self, container: &Container, target: &Path) -> io::Result<PathBuf> {
        let ContainerInfo { mounts, planned, name, .. } = &container.info;
        let mut volumes = mounts.iter().zip(planned).filter(|(it, _)| it.source.volume().is_some());
        let (mount, _) = volumes.find(|(_, own)| *own == target).ok_or(io::ErrorKind::NotFound)?;
        mount.source.checked_path(&self.resources.files, name)
    }

    /// A container's root, as the host sees it.
    pub fn root(&self, container: &Container) -> PathBuf {
        self.resources.files.root(container.name())
    }
}

impl Drop for Fork {
    fn drop(&mut self) {
        self.kill();
        // The parts of a tuple are dropped in order: processes end before their files go.
        let remains = (take(&mut self.containers), self.resources.clone(), take(&mut self.donors));
        std::thread::spawn(move || drop(remains));
    }
}

fn interface(plan: &ContainerPlan) -> Interface {
    match &plan.settings {
        Some(settings) if settings.network != NetworkMode::Own => {
            Interface { addresses: Vec::new(), ..Interface::default() }
        }
        _ => plan.network.interface.clone(),
    }
}

fn apply(topology: &Topology, containers: &[Arc<Container>]) -> Result<()> {
    let tell = |each: &Arc<Container>| topology.apply(each.info.place, &each.agent.namespace);
    containers.iter().try_for_each(tell).context("could not change the network")
}
