//! One container: planned as data, then started as an agent in namespaces of its own.

mod agent;
mod attach;
pub mod limits;
pub mod opens;
mod plan;
pub mod start;

use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpStream};
use std::path::PathBuf;
use std::time::Duration;

pub use self::agent::Agent;
pub use self::attach::Attached;
pub(crate) use self::plan::ContainerInfo;
pub use self::plan::{ContainerPlan, MountPlan, MountSource};
use crate::network::tcp;
use crate::system::{Cgroup, OwnedProcess};

pub struct Container {
    pub(crate) info: ContainerInfo,
    pub(crate) init: OwnedProcess,
    pub(crate) cgroup: Cgroup,
    pub agent: Agent,
}

impl Container {
    pub fn name(&self) -> &str {
        &self.info.name
    }

    /// Its files as it sees them, mounts included. Symbolic links in there must not be followed
    /// from the host.
    pub fn root(&self) -> PathBuf {
        format!("/proc/{}/root", self.init.pid).into()
    }

    /// The same in every fork.
    pub fn address(&self) -> Ipv4Addr {
        self.info.addresses[0]
    }

    pub fn has_address(&self, address: Ipv4Addr) -> bool {
        self.info.addresses.contains(&address)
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
        let sockets = tcp::list(self.init.pid);
        sockets.iter().filter(|socket| socket.is_listening()).map(|socket| socket.local).collect()
    }
}
