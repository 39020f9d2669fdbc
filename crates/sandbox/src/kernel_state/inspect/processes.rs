//! The processes of a container that stands still, as the runner reaches them through /proc.

use std::fs::{self, File};
use std::io;
use std::os::fd::OwnedFd;
use std::path::PathBuf;

use forkspec_agent::protocol;
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open};
use serde::{Deserialize, Serialize};

use crate::network::NetNamespace;
use crate::system::Cgroup;
use crate::system::status::{field, hex_field, inner_id, read_text, unreadable, user};

/// Where a descriptor is, in a fork and in all its copies.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct FdSlot {
    /// Its process's id in the container.
    pub process: i32,
    pub fd: i32,
}

pub struct Process {
    /// As the runner knows it.
    pub pid: i32,
    /// As its container knows it.
    pub id: i32,
    /// As the runner knows it.
    pub parent: i32,
    pub name: String,
    /// Its effective user and group.
    pub user: (u32, u32),
    /// For any signal but the two that the C library keeps for its threads.
    pub has_handlers: bool,
    pub has_locked_memory: bool,
    pidfd: OwnedFd,
}

pub struct Processes {
    /// In the order of their ids.
    all: Vec<Process>,
    pub cgroup: Cgroup,
}

impl Processes {
    pub fn of(cgroup: &Cgroup) -> io::Result<Self> {
        let mut all = Vec::new();
        for pid in cgroup.read("cgroup.procs")?.lines() {
            let pid = pid.parse().map_err(io::Error::other)?;
            let status = read_text(format!("/proc/{pid}/status"))?;
            // A CRIU that restores the container is in its cgroup, but has no id in it.
            let Some(id) = inner_id(&status) else { continue };
            all.push(Process {
                pid,
                id,
                parent: field(&status, "PPid").and_then(|pid| pid.parse().ok()).unwrap_or(0),
                name: field(&status, "Name").unwrap_or_default().into(),
                user: user(&status).ok_or_else(unreadable)?,
                has_handlers: hex_field(&status, "SigCgt")? & !(3 << 31) != 0,
                has_locked_memory: field(&status, "VmLck").is_some_and(|size| size != "0 kB"),
                pidfd: pidfd_open(Pid::from_raw(pid).ok_or_else(unreadable)?, PidfdFlags::empty())?,
            });
        }
        all.sort_by_key(|process| process.id);
        Ok(Self { all, cgroup: cgroup.clone() })
    }

    pub fn iter(&self) -> impl Iterator<Item = &Process> {
        self.all.iter()
    }

    pub fn get(&self, id: i32) -> io::Result<&Process> {
        let place = self.all.binary_search_by_key(&id, |process| process.id);
        Ok(&self.all[place.map_err(|_| io::Error::other(format!("no process {id}")))?])
    }

    pub fn agent(&self) -> io::Result<&Process> {
        let agent = self.all.iter().find(|process| process.name == protocol::NAME);
        agent.ok_or_else(|| io::Error::other("its agent is gone"))
    }

    /// Runs `step` with this thread in their network.
    pub fn in_network<T>(&self, step: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
        NetNamespace::of(self.agent()?.pid)?.visit(step)
    }

    /// A descriptor of the runner's own, for the very same open file.
    pub fn open(&self, slot: FdSlot) -> io::Result<File> {
        Ok(pidfd_getfd(&self.get(slot.process)?.pidfd, slot.fd, PidfdGetfdFlags::empty())?.into())
    }

    pub fn fdinfo(&self, slot: FdSlot) -> io::Result<String> {
        self.get(slot.process)?.read(&format!("fdinfo/{}", slot.fd))
    }

    /// Whether descriptors wait to be read from a Unix socket.
    pub fn has_descriptors(&self, socket: FdSlot) -> io::Result<bool> {
        Ok(field(&self.fdinfo(socket)?, "scm_fds").is_some_and(|count| count != "0"))
    }
}

impl Process {
    pub fn path(&self, name: &str) -> PathBuf {
        format!("/proc/{}/{name}", self.pid).into()
    }

    pub fn read(&self, name: &str) -> io::Result<String> {
        read_text(self.path(name))
    }

    /// The numbers in one of its folders, in order.
    pub fn list(&self, folder: &str) -> io::Result<Vec<i32>> {
        let number = |entry: fs::DirEntry| entry.file_name().to_str()?.parse().ok();
        let mut all: Vec<_> =
            fs::read_dir(self.path(folder))?.flatten().filter_map(number).collect();
        all.sort_unstable();
        Ok(all)
    }

    pub fn memory(&self) -> io::Result<File> {
        File::options().read(true).write(true).open(self.path("mem"))
    }
}
