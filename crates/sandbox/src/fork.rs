//! One live copy of an environment.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use forkspec_agent::protocol::{File, Mount, MountKind, PROGRAM, RESOLVER, Setup};
use forkspec_model::{Context, Result};

use crate::cgroup::Cgroup;
use crate::container::{Container, ContainerPlan, Member, MountPlan, Source};
use crate::network::{self, Bridge};
use crate::parallel::parallel;
use crate::sandbox::Sandbox;
use crate::storage::Storage;

/// Dropping it kills its processes at once, and removes the rest in the background.
pub struct Fork {
    pub(crate) sandbox: Arc<Sandbox>,
    pub(crate) containers: Vec<Container>,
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
        Cgroup::create(self.cgroup.path.join(place.to_string()))
    }
}

impl Drop for Ground {
    fn drop(&mut self) {
        let _ = self.cgroup.remove();
    }
}

impl Fork {
    pub(crate) fn empty(sandbox: &Arc<Sandbox>, size: usize) -> Result<Self> {
        let storage = Storage::new(sandbox);
        let bridge = Bridge::new(size).context("could not make a fork's bridge")?;
        let cgroup = Cgroup::create(sandbox.cgroup.path.join(&storage.name))?;
        let ground = Arc::new(Ground { bridge, storage, cgroup });
        Ok(Self { sandbox: sandbox.clone(), containers: Vec::new(), ground })
    }

    /// Makes the containers, with only their agents running. If they have volumes, `fill` makes
    /// them in the folder that it is given.
    pub fn new(
        sandbox: &Arc<Sandbox>,
        plans: &[ContainerPlan],
        fill: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<Self> {
        let mut fork = Self::empty(sandbox, plans.len())?;
        let Ground { bridge, storage, .. } = &*fork.ground;
        let mut mounts = plans.iter().flat_map(|plan| &plan.mounts);
        if mounts.any(|mount| matches!(mount.source, Source::Volume(_))) {
            storage.add_volumes().context("could not make a fork's volumes")?;
            fill(&storage.volumes())?;
        }
        let names = plans.iter().map(|plan| plan.name.clone());
        let hosts = names.zip((0..).map(network::address)).collect();
        let containers = parallel(plans.iter().enumerate(), |(place, plan)| {
            fork.start(place, plan, &hosts)
                .map_err(|problem| problem.within(format!("service {:?}", plan.name)))
        })?;
        bridge.set_up(true).context("could not start a fork's bridge")?;
        fork.containers = containers;
        Ok(fork)
    }

    fn start(
        &self,
        place: usize,
        plan: &ContainerPlan,
        hosts: &BTreeMap<String, Ipv4Addr>,
    ) -> Result<Container> {
        let Ground { bridge, storage, .. } = &*self.ground;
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
        let targets = mounts.iter().map(|mount| mount.target.clone()).collect();
        let member = Member { name: plan.name.clone(), place, mounts };
        let cgroup = self.ground.cgroup_for(place)?;
        let mut container = Container::start(&self.sandbox, member, &setup, cgroup, bridge)
            .context("could not make its container")?;
        container.agent.set_hosts(hosts.clone())?;
        for (mount, target) in
            container.member.mounts.iter_mut().zip(container.agent.resolve(targets)?)
        {
            mount.target = target;
        }
        Ok(container)
    }

    /// In the order of their plans.
    pub fn containers(&self) -> &[Container] {
        &self.containers
    }

    /// Ends every process, and with that every call that waits for one.
    pub fn kill(&self) {
        for container in &self.containers {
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

/// Names are in /etc/hosts as well as DNS, since a snapshot can't hold a datagram in flight.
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
