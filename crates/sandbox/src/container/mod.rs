//! One container: planned as data, then started as an agent in namespaces of its own.

mod agent;
mod attach;
pub mod lifecycle;
pub mod limits;
pub mod opens;
mod plan;
pub mod settings;
mod signal;
pub mod start;
mod stop;

use std::collections::HashSet;
use std::fs::{self, File};
use std::io;
use std::net::{IpAddr, SocketAddr, TcpStream};
use std::os::fd::AsRawFd;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

pub use self::agent::Agent;
pub use self::attach::Attached;
pub(crate) use self::plan::ContainerInfo;
pub use self::plan::{ContainerPlan, MountPlan, MountSource};
use crate::clock::Keeper;
use crate::network::{NetNamespace, tcp};
use crate::system::{Cgroup, OwnedProcess};

/// Dropping it ends its processes, and waits for them.
pub struct Container {
    pub(crate) info: ContainerInfo,
    root: File,
    pub(crate) cgroup: Cgroup,
    pub agent: Agent,
    /// In nanoseconds, what its monotonic clocks lost against its fork's own in its restore.
    pub(crate) lag: OnceLock<i128>,
}

impl Container {
    /// `init` has its root and its namespaces.
    pub(crate) fn new(
        info: ContainerInfo,
        init: OwnedProcess,
        cgroup: Cgroup,
        keeper: Arc<Keeper>,
    ) -> io::Result<Self> {
        let flags = rustix::fs::OFlags::PATH | rustix::fs::OFlags::CLOEXEC;
        let root = rustix::fs::open(format!("/proc/{}/root", init.pid), flags, 0.into())?.into();
        let agent = Agent::new(&info, NetNamespace::of(init.pid)?, init, (&cgroup, keeper));
        Ok(Self { info, root, cgroup, agent, lag: OnceLock::new() })
    }

    /// Returns when none of their processes runs, or has a tracer of the clock's.
    pub(crate) fn freeze(all: &[Arc<Self>]) -> io::Result<()> {
        all.iter().try_for_each(|it| it.cgroup.set_frozen(true))?;
        all.iter().try_for_each(|it| it.cgroup.wait_until_frozen())?;
        let mut let_go = all.iter().filter(|it| it.keeper().let_go());
        let_go.try_for_each(|it| it.cgroup.wait_until_frozen())
    }

    pub(crate) fn thaw(&self) -> io::Result<()> {
        self.keeper().take_up(&self.cgroup)?;
        self.cgroup.set_frozen(false)
    }

    pub(crate) fn keeper(&self) -> &Arc<Keeper> {
        &self.agent.lifecycle.keeper
    }

    /// That of its present PID 1.
    pub(crate) fn pid(&self) -> i32 {
        self.agent.lifecycle.init().pid
    }

    pub fn name(&self) -> &str {
        &self.info.name
    }

    /// Its files as it sees them, mounts included. Symbolic links in there must not be followed
    /// from the host.
    pub fn root(&self) -> PathBuf {
        format!("/proc/{}/fd/{}/", std::process::id(), self.root.as_raw_fd()).into()
    }

    /// The same in every fork.
    pub fn address(&self) -> IpAddr {
        self.info.addresses[0]
    }

    /// A guest in another's network has none of its own.
    pub fn has_address(&self, address: IpAddr) -> bool {
        !self.info.is_guest() && self.info.addresses.contains(&address)
    }

    /// Connects to the address at which the other containers reach this one.
    pub fn connect(&self, port: u16, limit: Duration) -> io::Result<TcpStream> {
        self.connect_to((self.address(), port).into(), limit)
    }

    /// Connects as one of its processes would.
    pub fn connect_to(&self, address: SocketAddr, limit: Duration) -> io::Result<TcpStream> {
        let stream = self.agent.namespace.visit(|| TcpStream::connect_timeout(&address, limit))?;
        // With nobody on a port in the ephemeral range, TCP can connect a socket to itself.
        match stream.local_addr()? == address {
            true => Err(io::ErrorKind::ConnectionRefused.into()),
            false => Ok(stream),
        }
    }

    /// The addresses of its TCP listeners. Those of a guest in its network count too, since Compose
    /// has the owner publish their ports.
    pub fn listeners(&self) -> Vec<SocketAddr> {
        let mut sockets = tcp::list(self.pid());
        if self.info.is_guest() {
            let own = self.open_files();
            sockets.retain(|socket| {
                own.contains(&PathBuf::from(format!("socket:[{}]", socket.inode)))
            });
        }
        sockets.iter().filter(|socket| socket.is_listening()).map(|socket| socket.local).collect()
    }

    /// Whether a Unix socket that has a file listens in its network.
    pub fn has_unix_listener(&self) -> bool {
        const ACCEPTING: &str = "00010000";
        let table = fs::read(format!("/proc/{}/net/unix", self.pid())).unwrap_or_default();
        String::from_utf8_lossy(&table).lines().any(|line| {
            let fields: Vec<_> = line.split_whitespace().collect();
            matches!(fields[..], [_, _, _, ACCEPTING, _, _, _, path, ..] if !path.starts_with('@'))
        })
    }

    fn open_files(&self) -> HashSet<PathBuf> {
        self.pids().into_iter().flat_map(files_of).collect()
    }

    fn pids(&self) -> Vec<i32> {
        let pids = self.cgroup.read("cgroup.procs").unwrap_or_default();
        pids.lines().flat_map(str::parse).collect()
    }
}

fn files_of(pid: i32) -> impl Iterator<Item = PathBuf> {
    let fds = fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten();
    fds.flatten().flat_map(|fd| fs::read_link(fd.path()))
}

impl Drop for Container {
    fn drop(&mut self) {
        self.agent.lifecycle.close();
    }
}
