//! Starts a container, with only its agent running. The agent's `root.rs` goes on from inside.

use std::fs::{self, File};
use std::io::{self, Write};
use std::net::Ipv4Addr;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use forkspec_agent::options::Options;
use forkspec_agent::protocol::{Arrival, FilePlan, Mount, MountKind, PROGRAM, RESOLVER, Setup};
use forkspec_model::container::{ContainerSettings, NetworkMode};
use forkspec_model::{Context, Result};

use super::lifecycle::{Lasting, introduce};
use super::{Container, ContainerInfo, ContainerPlan, MountPlan, MountSource, settings};
use crate::clock::{Clock, Keeper};
use crate::disk::{ForkFiles, subvolume};
use crate::network::{Bridge, NetNamespace, Topology};
use crate::system::{Cgroup, Launch, OwnedProcess};

const FAILED: &str = "could not make its container";
/// Ids keep their numbers, so images need no shifting. The namespace is there because CRIU may
/// lack the right to read other users' limits outside of one.
const ID_MAP: &str = "0 0 4294967295";

/// What a fork gives to each of its new containers.
pub struct Starter<'a> {
    pub agent_program: &'a Path,
    pub files: &'a ForkFiles,
    pub bridge: &'a Bridge,
    pub topology: &'a Topology,
    pub clock: &'a Arc<Clock>,
}

impl Starter<'_> {
    /// `owner` is the container whose network it shares, if any.
    pub fn start(
        &self,
        place: usize,
        plan: &ContainerPlan,
        owner: Option<&Container>,
        cgroup: Cgroup,
    ) -> Result<Container> {
        let (&Self { files, .. }, start) = (self, Instant::now());
        files.add_container(&plan.name, &plan.image).context("could not copy its image")?;
        let settings = plan.settings.clone().unwrap_or_default();
        let mounts = self.mounts(plan, &settings);
        let addresses = match owner {
            Some(owner) => owner.info.addresses.clone(),
            None if settings.network == NetworkMode::None => vec![Ipv4Addr::LOCALHOST.into()],
            None => plan.network.interface.addresses.iter().map(|it| it.address).collect(),
        };
        let tmpfs = settings.tmpfs.iter().filter(|it| it.read_only).map(|it| it.target.as_str());
        let sealed = tmpfs.chain(settings.read_only.then_some("/")).map(PathBuf::from);
        let info = ContainerInfo {
            name: plan.name.clone(),
            place,
            addresses,
            planned: mounts.iter().map(|mount| mount.target.clone()).collect(),
            mounts,
            birth: subvolume::birth(&files.root(&plan.name)).context("could not copy its image")?,
            sealed: sealed.chain(plan.read_only.clone()).collect(),
            settings,
            has_service: plan.settings.is_some(),
            network_place: owner.map_or(place, |owner| owner.info.place),
        };
        let setup =
            info.add_scratch(files).and_then(|()| self.setup(plan, &info)).context(FAILED)?;
        let keeper = info.keeper(self.clock);
        let launch = || self.launch(&info, setup, owner, (&cgroup, &keeper));
        let init = self.bridge.visit(launch).flatten().context(FAILED)?;
        let mut container = Container::new(info, init, cgroup, keeper).context(FAILED)?;
        container.agent.lifecycle.keep(Lasting::of(container.pid()).context(FAILED)?);
        let targets = container.agent.resolve(container.info.planned.clone())?;
        for (mount, target) in container.info.mounts.iter_mut().zip(targets) {
            mount.target = target;
        }
        tracing::info!("made a container for {} in {} ms", plan.name, start.elapsed().as_millis());
        Ok(container)
    }

    /// Of two with one target, the later counts.
    fn mounts(&self, plan: &ContainerPlan, settings: &ContainerSettings) -> Vec<MountPlan> {
        // With a size it is Docker's.
        let shared = MountKind::Scratch {
            mode: Some(0o1777),
            owner: (0, 0),
            exec: settings.shm_bytes.is_none(),
        };
        let own = [
            (MountSource::Host(self.agent_program.into()), PROGRAM, MountKind::ReadOnly),
            (MountSource::Scratch { index: 0, bytes: settings.shm_bytes }, "/dev/shm", shared),
        ];
        let tmpfs = settings.tmpfs.iter().zip(1..).map(|(it, index)| {
            let kind = MountKind::Scratch { mode: it.mode, owner: (it.uid, it.gid), exec: it.exec };
            (MountSource::Scratch { index, bytes: it.bytes }, it.target.as_str(), kind)
        });
        let own = own.into_iter().chain(tmpfs);
        let own =
            own.map(|(source, target, kind)| MountPlan { source, target: target.into(), kind });
        let mut all: Vec<MountPlan> = Vec::new();
        for mount in own.chain(plan.mounts.clone()) {
            all.retain(|earlier| earlier.target != mount.target);
            all.push(mount);
        }
        all
    }

    fn setup(&self, plan: &ContainerPlan, info: &ContainerInfo) -> io::Result<Setup> {
        let settings = &info.settings;
        let on_host = |MountPlan { source, target, kind }: &MountPlan| {
            let source = source.checked_path(self.files, &plan.name)?;
            Ok(Mount { source, target: target.clone(), kind: *kind })
        };
        let hostname = settings.hostname.as_ref().unwrap_or(&plan.name);
        let files =
            Vec::from_iter(name_files(plan, info, hostname).into_iter().chain(plan.files.clone()));
        let scratch =
            info.mounts.iter().filter(|it| matches!(it.source, MountSource::Scratch { .. }));
        let options = Options {
            socket: info.socket(),
            answers_dns: !info.is_guest(),
            has_service: info.has_service,
            init: settings.init,
            tty: settings.tty,
            stdin_open: settings.stdin_open,
            scratch: scratch.map(|mount| mount.target.clone()).collect(),
            placed: files
                .iter()
                .map(|file| file.path.clone())
                .chain(info.planned.clone())
                .collect(),
            rights: settings::rights(settings),
        };
        Ok(Setup {
            root: self.files.root(&plan.name),
            hostname: hostname.clone(),
            domainname: settings.domainname.clone(),
            mounts: info.mounts.iter().map(on_host).collect::<io::Result<_>>()?,
            files,
            user: plan.user.clone(),
            owners: plan.owners.clone(),
            sysctls: settings::ipc_sysctls(settings),
            cgroup_files: settings::cgroup_files(settings),
            is_read_only: settings.read_only,
            options,
        })
    }

    fn launch(
        &self,
        info: &ContainerInfo,
        setup: Setup,
        owner: Option<&Container>,
        (cgroup, keeper): (&Cgroup, &Arc<Keeper>),
    ) -> io::Result<OwnedProcess> {
        let (mut ours, theirs) = UnixStream::pair()?;
        // Only the user namespace that owns a network has any rights in it.
        let shared = owner.map(|owner| owner.agent.lifecycle.change().network_namespaces());
        let shared: Vec<File> = shared.transpose()?.into_iter().flatten().collect();
        let network = if owner.is_some() { 0 } else { libc::CLONE_NEWUSER | libc::CLONE_NEWNET };
        let init = Launch {
            argv: &[self.agent_program.into()],
            namespaces: network
                | libc::CLONE_NEWPID
                | libc::CLONE_NEWNS
                | libc::CLONE_NEWUTS
                | libc::CLONE_NEWIPC
                | libc::CLONE_NEWTIME,
            cgroup,
            fds: &[theirs.as_fd(); 3],
            binds: &[],
            variable: None,
        }
        .start_within(&Vec::from_iter(shared.iter().map(AsFd::as_fd)))?;
        drop(theirs);
        let namespace = NetNamespace::of(init.pid)?;
        if owner.is_none() {
            for map in ["uid_map", "gid_map"] {
                fs::write(format!("/proc/{}/{map}", init.pid), ID_MAP)?;
            }
            self.bridge.connect(info.place, &namespace, self.topology)?;
            ours.write_all(b"\n")?;
        }
        settings::raise_limits(&info.settings, init.pid);
        settings::set_network_sysctls(&info.settings, &namespace)?;
        introduce((&init, ours), &Arrival::First(setup.into()), keeper).map(|()| init)
    }
}

fn name_files(plan: &ContainerPlan, info: &ContainerInfo, name: &str) -> [FilePlan; 3] {
    let (network, domain) = (&plan.network, info.settings.domainname.as_ref());
    // The first is what `hostname -f` gives.
    let full = domain.map(|domain| format!("{name}.{domain} ")).unwrap_or_default();
    let key = if plan.name == name { String::new() } else { format!(" {}", plan.name) };
    let own = info.addresses[..1].iter().chain(info.addresses.iter().filter(|it| it.is_ipv6()));
    let own: String = own.map(|address| format!("{address}\t{full}{name}{key}\n")).collect();
    let lines = format!("{}{own}", network.hosts);
    let options = "options ndots:0 timeout:1 attempts:5";
    let resolver = format!("nameserver {RESOLVER}\n{options}\n{}", network.resolver);
    [
        ("/etc/hostname", format!("{name}\n")),
        ("/etc/hosts", format!("127.0.0.1\tlocalhost\n::1\tlocalhost ip6-localhost\n{lines}")),
        ("/etc/resolv.conf", resolver),
    ]
    .map(|(path, content)| FilePlan {
        path: path.into(),
        content: content.into(),
        mode: 0o644,
        owned: false,
    })
}
