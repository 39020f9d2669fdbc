//! Starts a container, with only its agent running. The agent's `root.rs` goes on from inside.

use std::fs;
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Instant;

use forkspec_agent::protocol::{FilePlan, GREETING, Mount, MountKind, PROGRAM, RESOLVER, Setup};
use forkspec_model::{Context, Result};

use super::{Agent, Container, ContainerInfo, ContainerPlan, MountPlan, MountSource};
use crate::disk::{ForkFiles, subvolume};
use crate::network::{Bridge, NetNamespace, Topology};
use crate::system::{Cgroup, Launch, OwnedProcess};

/// Ids keep their numbers, so images need no shifting. The namespace is there because CRIU may
/// lack the right to read other users' limits outside of one.
const ID_MAP: &str = "0 0 4294967295";

/// What a fork gives to each of its new containers.
pub struct Starter<'a> {
    pub agent_program: &'a Path,
    pub files: &'a ForkFiles,
    pub bridge: &'a Bridge,
    pub topology: &'a Topology,
}

impl Starter<'_> {
    pub fn start(&self, place: usize, plan: &ContainerPlan, cgroup: Cgroup) -> Result<Container> {
        let (&Self { files, .. }, start) = (self, Instant::now());
        files.add_container(&plan.name, &plan.image).context("could not copy its image")?;
        let own = [
            (MountSource::Host(self.agent_program.into()), PROGRAM, MountKind::ReadOnly),
            (MountSource::SharedMemory, "/dev/shm", MountKind::Writable),
        ]
        .map(|(source, target, kind)| MountPlan { source, target: target.into(), kind });
        let is_free = |own: &MountPlan| plan.mounts.iter().all(|mount| mount.target != own.target);
        let mut mounts = Vec::from_iter(own.into_iter().filter(is_free).chain(plan.mounts.clone()));
        let on_host = |mount: &MountPlan| Mount {
            source: mount.source.path(files, &plan.name),
            target: mount.target.clone(),
            kind: mount.kind,
        };
        let setup = Setup {
            root: files.root(&plan.name),
            hostname: plan.name.clone(),
            mounts: mounts.iter().map(on_host).collect(),
            files: name_files(plan).into_iter().chain(plan.files.clone()).collect(),
            user: plan.user.clone(),
        };
        let birth = subvolume::birth(&setup.root).context("could not copy its image")?;
        let launched = self.bridge.visit(|| self.launch(place, &setup, &cgroup)).flatten();
        let (init, agent) = launched.context("could not make its container")?;
        let planned: Vec<_> = mounts.iter().map(|mount| mount.target.clone()).collect();
        for (mount, target) in mounts.iter_mut().zip(agent.resolve(planned.clone())?) {
            mount.target = target;
        }
        tracing::info!("made a container for {} in {} ms", plan.name, start.elapsed().as_millis());
        let addresses = plan.network.interface.addresses.iter().map(|it| it.address).collect();
        let info =
            ContainerInfo { name: plan.name.clone(), place, addresses, mounts, planned, birth };
        Ok(Container { info, init, cgroup, agent })
    }

    fn launch(
        &self,
        place: usize,
        setup: &Setup,
        cgroup: &Cgroup,
    ) -> io::Result<(OwnedProcess, Agent)> {
        let (mut ours, theirs) = UnixStream::pair()?;
        let init = Launch {
            argv: &[self.agent_program.into()],
            namespaces: libc::CLONE_NEWUSER
                | libc::CLONE_NEWPID
                | libc::CLONE_NEWNS
                | libc::CLONE_NEWNET
                | libc::CLONE_NEWUTS
                | libc::CLONE_NEWIPC
                | libc::CLONE_NEWTIME,
            cgroup,
            fds: &[theirs.as_fd(); 3],
            binds: &[],
            variable: None,
        }
        .start()?;
        drop(theirs);
        for map in ["uid_map", "gid_map"] {
            fs::write(format!("/proc/{}/{map}", init.pid), ID_MAP)?;
        }
        let namespace = NetNamespace::of(init.pid)?;
        self.bridge.connect(place, &namespace, self.topology)?;

        ours.write_all(b"\n")?;
        ours.write_all(&serde_json::to_vec(setup)?)?;
        ours.shutdown(Shutdown::Write)?;
        let mut answer = String::new();
        ours.read_to_string(&mut answer)?;
        match answer.as_str() {
            GREETING => Ok((init, Agent { namespace })),
            "" => Err(io::Error::other("its agent ended without a word")),
            _ => Err(io::Error::other(answer)),
        }
    }
}

fn name_files(ContainerPlan { name, network, .. }: &ContainerPlan) -> [FilePlan; 3] {
    let lines = format!("{}{}\t{name}\n", network.hosts, network.interface.address());
    let options = "options ndots:0 timeout:1 attempts:5";
    let resolver = format!("nameserver {RESOLVER}\n{options}\n{}", network.resolver);
    [
        ("/etc/hostname", format!("{name}\n")),
        ("/etc/hosts", format!("127.0.0.1\tlocalhost\n::1\tlocalhost ip6-localhost\n{lines}")),
        ("/etc/resolv.conf", resolver),
    ]
    .map(|(path, content)| FilePlan { path: path.into(), content, mode: 0o644, owned: false })
}
