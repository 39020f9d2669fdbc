//! One container: planned as data, then started as an agent in namespaces of its own.

use std::fs;
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpStream};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::Duration;

use forkspec_agent::protocol::{File, GREETING, MountKind, Setup};
use forkspec_model::Problem;
use serde::{Deserialize, Serialize};

use crate::agent::Agent;
use crate::cgroup::Cgroup;
use crate::launch::{Launch, Owned};
use crate::namespace::Namespace;
use crate::network;
use crate::sandbox::Sandbox;
use crate::sockets;
use crate::storage::Storage;

/// Ids keep their numbers, so images need no shifting. The namespace is there because CRIU may
/// lack the right to read other users' limits outside of one.
const ID_MAP: &str = "0 0 4294967295";

#[derive(Debug, Clone)]
pub struct ContainerPlan {
    /// Also its hostname.
    pub name: String,
    /// From [`crate::Disk::image_root`].
    pub image: PathBuf,
    pub mounts: Vec<MountPlan>,
    pub files: Vec<File>,
    pub user: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct MountPlan {
    pub source: Source,
    pub target: PathBuf,
    pub kind: MountKind,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Source {
    /// The same in every fork, so it must be read-only.
    Host(PathBuf),
    /// An entry in the fork's folder of volumes.
    Volume(String),
    /// The container's own /dev/shm.
    SharedMemory,
}

impl Source {
    pub(crate) fn path(&self, storage: &Storage, container: &str) -> PathBuf {
        match self {
            Self::Host(path) => path.clone(),
            Self::Volume(name) => storage.volumes().join(name),
            Self::SharedMemory => storage.shared_memory(container),
        }
    }
}

/// What a restore has to know of a container, beyond its memory and its files.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Member {
    pub name: String,
    /// Its place in the fork, which gives its address.
    pub place: usize,
    /// Their targets are free of symbolic links.
    pub mounts: Vec<MountPlan>,
    /// The same targets, as they were planned.
    pub planned: Vec<PathBuf>,
    /// When its root was copied from its image, as btrfs counts time.
    pub birth: u64,
}

impl Member {
    pub fn failed(&self, verb: &str, problem: Problem) -> Problem {
        problem.within(format!("service {:?} can't be {verb}", self.name))
    }

    /// Gives the host's mount that was planned for `target` another source.
    pub fn rebind(&mut self, target: &Path, source: &Path) {
        for (mount, planned) in self.mounts.iter_mut().zip(&self.planned) {
            if planned == target && matches!(mount.source, Source::Host(_)) {
                mount.source = Source::Host(source.into());
            }
        }
    }
}

pub struct Container {
    pub(crate) member: Member,
    pub(crate) init: Owned,
    pub(crate) cgroup: Cgroup,
    pub agent: Agent,
}

impl Container {
    /// Starts the agent alone. The service is started through it.
    pub(crate) fn start(
        sandbox: &Sandbox,
        member: Member,
        setup: &Setup,
        cgroup: Cgroup,
        connect: impl FnOnce(&Namespace) -> io::Result<()>,
    ) -> io::Result<Self> {
        let (mut ours, theirs) = UnixStream::pair()?;
        let init = Launch {
            argv: &[sandbox.agent().into()],
            namespaces: libc::CLONE_NEWUSER
                | libc::CLONE_NEWPID
                | libc::CLONE_NEWNS
                | libc::CLONE_NEWNET
                | libc::CLONE_NEWUTS
                | libc::CLONE_NEWIPC
                | libc::CLONE_NEWTIME,
            cgroup: &cgroup,
            fds: &[theirs.as_fd(); 3],
            binds: &[],
            variable: None,
        }
        .start()?;
        drop(theirs);
        for map in ["uid_map", "gid_map"] {
            fs::write(format!("/proc/{}/{map}", init.pid), ID_MAP)?;
        }
        let namespace = Namespace::of(init.pid)?;
        connect(&namespace)?;

        ours.write_all(b"\n")?;
        ours.write_all(&serde_json::to_vec(setup)?)?;
        ours.shutdown(Shutdown::Write)?;
        let mut answer = String::new();
        ours.read_to_string(&mut answer)?;
        match answer.as_str() {
            GREETING => Ok(Self { member, init, cgroup, agent: Agent { namespace } }),
            "" => Err(io::Error::other("its agent ended without a word")),
            _ => Err(io::Error::other(answer)),
        }
    }

    pub fn name(&self) -> &str {
        &self.member.name
    }

    /// Its files as it sees them, mounts included. Symbolic links in there must not be followed
    /// from the host.
    pub fn root(&self) -> PathBuf {
        format!("/proc/{}/root", self.init.pid).into()
    }

    /// The same in every fork.
    pub fn address(&self) -> Ipv4Addr {
        network::address(self.member.place)
    }

    /// Connects to the address at which the other containers reach this one.
    pub fn connect(&self, port: u16, limit: Duration) -> io::Result<TcpStream> {
        let address = SocketAddr::from((self.address(), port));
        let stream = self.agent.namespace.visit(|| TcpStream::connect_timeout(&address, limit))?;
        // With nobody on a port in the ephemeral range, TCP can connect a socket to itself.
        match stream.local_addr()? == address {
            true => Err(io::ErrorKind::ConnectionRefused.into()),
            false => Ok(stream),
        }
    }

    /// The addresses of its TCP listeners.
    pub fn listeners(&self) -> Vec<SocketAddr> {
        let sockets = sockets::list(self.init.pid);
        sockets.iter().filter(|socket| socket.is_listening()).map(|socket| socket.local).collect()
    }
}
