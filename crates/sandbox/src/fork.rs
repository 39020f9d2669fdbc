//! One live copy of an environment.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, RwLock};
use std::time::Instant;

use forkspec_agent::protocol::{File, Mount, MountKind, PROGRAM, RESOLVER, Setup};
use forkspec_model::{Context, Logged, Result};

use crate::cgroup::Cgroup;
use crate::container::{Container, ContainerPlan, Member, MountPlan, Source};
use crate::network::{self, Bridge, Layout};
use crate::parallel::parallel;
use crate::sandbox::Sandbox;
use crate::storage::Storage;
use crate::{kernel, subvolume};

/// Dropping it kills its processes at once, and removes the rest in the background.
pub struct Fork {
    pub(crate) sandbox: Arc<Sandbox>,
    /// In the order of their places.
    pub(crate) containers: RwLock<Vec<Arc<Container>>>,
    /// Locked for the whole of a change to the fork.
    pub(crate) layout: Mutex<Layout>,
    pub(crate) ground: Arc<Ground>,
}

/// What a fork's containers stand on.
pub(crate) struct Ground {
    pub bridge: Bridge,
    pub storage: Storage,
    cgroup: Cgroup,
}

impl Ground {
    pub fn cgroup_for(&self, place: usize) -> Result<Cgroup> {
        let cgroup = Cgroup { path: self.cgroup.path.join(place.to_string()) };
        // Left by a container that could not be made.
        cgroup.remove().or_log("an old cgroup stays");
        Cgroup::create(cgroup.path)
    }
}

impl Drop for Ground {
    fn drop(&mut self) {
        self.cgroup.remove().or_log("a fork's cgroup stays until the run ends");
    }
}

impl Fork {
    pub(crate) fn empty(sandbox: &Arc<Sandbox>, layout: Layout) -> Result<Self> {
        let storage = Storage::new(sandbox);
        let bridge = Bridge::new().context("could not make a fork's bridge")?;
        let cgroup = Cgroup::create(sandbox.cgroup.path.join(&storage.name))?;
        let ground = Arc::new(Ground { bridge, storage, cgroup });
        Ok(Self {
            sandbox: sandbox.clone(),
            containers: RwLock::default(),
            layout: layout.into(),
            ground,
        })
    }

    /// See [`Fork::add`].
    pub fn new(
        sandbox: &Arc<Sandbox>,
        plans: &[ContainerPlan],
        fill: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<Self> {
        let start = || {
            let fork = Self::empty(sandbox, Layout::default())?;
            fork.add(plans, fill)?;
            fork.ground.bridge.set_up(true).context("could not start a fork's bridge")?;
            Ok(fork)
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
        let (mut layout, earlier) = (self.layout.lock().unwrap(), self.containers());
        let storage = &self.ground.storage;
        let mut mounts = plans.iter().flat_map(|plan| &plan.mounts);
        if mounts.any(|mount| matches!(mount.source, Source::Volume(_))) {
            storage.add_volumes().context("could not make a fork's volumes")?;
            fill(&storage.volumes())?;
        }
        let names = earlier.iter().map(|container| container.name().to_owned());
        let names = names.chain(plans.iter().map(|plan| plan.name.clone()));
        let hosts = names.zip((0..).map(network::address)).collect();
        let grown = Layout { size: earlier.len() + plans.len(), ..layout.clone() };
        let added = parallel((earlier.len()..).zip(plans), |(place, plan)| {
            self.start(place, plan, &hosts, &grown)
                .map_err(|problem| problem.within(format!("service {:?}", plan.name)))
        })?;
        apply(&grown, &earlier)?;
        *layout = grown;
        self.containers
            .write()
            .unwrap()
            .extend(added.into_iter().map(|container| self.sandbox.limits.watch(container)));
        Ok(())
    }

    /// Replaces the pairs of containers between which no packet passes. Other names are ignored.
    pub fn set_cuts(&self, pairs: &[(String, String)]) -> Result<()> {
        let (mut layout, containers) = (self.layout.lock().unwrap(), self.containers());
        let place = |name: &str| containers.iter().position(|container| container.name() == name);
        layout.cuts = pairs.iter().filter_map(|(a, b)| place(a).zip(place(b))).collect();
        apply(&layout, &containers)
    }

    fn start(
        &self,
        place: usize,
        plan: &ContainerPlan,
        hosts: &BTreeMap<String, Ipv4Addr>,
        layout: &Layout,
    ) -> Result<Container> {
        let (Ground { bridge, storage, .. }, start) = (&*self.ground, Instant::now());
        storage.add_container(&plan.name, &plan.image).context("could not copy its image")?;
        let own = [
            (Source::Host(self.sandbox.agent()), PROGRAM, MountKind::ReadOnly),
            (Source::SharedMemory, "/dev/shm", MountKind::Writable),
        ];
        let own =
            own.map(|(source, target, kind)| MountPlan { source, target: target.into(), kind });
        let is_free = |own: &MountPlan| plan.mounts.iter().all(|mount| mount.target != own.target);
        let mounts: Vec<_> = own.into_iter().filter(is_free).chain(plan.mounts.clone()).collect();
        let on_host = |mount: &MountPlan| Mount {
            source: mount.source.path(storage, &plan.name),
            target: mount.target.clone(),
            kind: mount.kind,
        };
        let setup = Setup {
            root: storage.root(&plan.name),
            hostname: plan.name.clone(),
            mounts: mounts.iter().map(on_host).collect(),
            files: name_files(&plan.name, hosts).into_iter().chain(plan.files.clone()).collect(),
            user: plan.user.clone(),
        };
        let targets: Vec<_> = mounts.iter().map(|mount| mount.target.clone()).collect();
        let birth = subvolume::birth(&setup.root).context("could not copy its image")?;
        let member =
            Member { name: plan.name.clone(), place, mounts, planned: targets.clone(), birth };
        let cgroup = self.ground.cgroup_for(place)?;
        let connect = |namespace: &_| bridge.connect(place, namespace, layout);
        let mut container = bridge
            .visit(|| Container::start(&self.sandbox, member, &setup, cgroup, connect))
            .flatten()
            .context("could not make its container")?;
        container.agent.set_hosts(hosts.clone())?;
        for (mount, target) in
            container.member.mounts.iter_mut().zip(container.agent.resolve(targets)?)
        {
            mount.target = target;
        }
        tracing::info!("made a container for {} in {} ms", plan.name, start.elapsed().as_millis());
        Ok(container)
    }

    /// In the order in which they were added.
    pub fn containers(&self) -> Vec<Arc<Container>> {
        self.containers.read().unwrap().clone()
    }

    /// Ends every process, and with that every call that waits for one.
    pub fn kill(&self) {
        for container in self.containers() {
            container.init.kill();
        }
    }

    /// A container's root, as the host sees it.
    pub fn root(&self, container: &Container) -> PathBuf {
        self.ground.storage.root(container.name())
    }
}

impl Drop for Fork {
    fn drop(&mut self) {
        self.kill();
        // The parts of a tuple are dropped in order: processes end before their files go.
        let remains = (std::mem::take(&mut self.containers), self.ground.clone());
        std::thread::spawn(move || drop(remains));
    }
}

fn apply(layout: &Layout, containers: &[Arc<Container>]) -> Result<()> {
    containers.iter().try_for_each(|container| {
        layout
            .apply(container.member.place, &container.agent.namespace)
            .context("could not change the network")
    })
}

/// Names are in /etc/hosts as well as DNS, which spares most programs a query.
fn name_files(name: &str, hosts: &BTreeMap<String, Ipv4Addr>) -> [File; 3] {
    let lines: String =
        hosts.iter().map(|(name, address)| format!("{address}\t{name}\n")).collect();
    [
        ("/etc/hostname", format!("{name}\n")),
        ("/etc/hosts", format!("127.0.0.1\tlocalhost\n::1\tlocalhost ip6-localhost\n{lines}")),
        (
            "/etc/resolv.conf",
            format!("nameserver {RESOLVER}\noptions ndots:0 timeout:1 attempts:5\n"),
        ),
    ]
    .map(|(path, content)| File { path: path.into(), content, mode: 0o644, owned: false })
}
