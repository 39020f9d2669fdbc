//! All that the processes of a container have open.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io;

use libc::{AF_INET, AF_INET6, SO_DOMAIN, SO_PROTOCOL, SO_TYPE, SOL_SOCKET};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::posix_timers::PosixTimer;
use super::processes::{FdSlot, Processes};
use super::sockopt;
use crate::system::Cgroup;

/// It is true only until the container runs again.
pub struct OpenHandles {
    pub processes: Processes,
    pub descriptors: Vec<Descriptor>,
    /// Each once, however many descriptors it has.
    pub sockets: Vec<OpenSocket>,
    pub timers: Vec<PosixTimer>,
    /// Each inotify descriptor, and the number of its watches.
    pub watchers: Vec<(FdSlot, usize)>,
}

pub struct Descriptor {
    pub slot: FdSlot,
    /// What /proc calls it: a path, or a name such as `pipe:[12]`.
    pub link: String,
}

pub struct OpenSocket {
    pub slot: FdSlot,
    pub link: String,
    pub family: i32,
    pub kind: i32,
    pub protocol: i32,
    pub is_listening: bool,
    pub ready: PollFlags,
}

impl OpenHandles {
    pub fn of(cgroup: &Cgroup) -> io::Result<Self> {
        let processes = Processes::of(cgroup)?;
        let (mut descriptors, mut sockets, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
        let mut timers = Vec::new();
        for process in processes.iter() {
            timers.extend(PosixTimer::all_of(process)?);
            for fd in process.list("fd")? {
                let link = fs::read_link(process.path(&format!("fd/{fd}")))?;
                let (slot, link) = (FdSlot { process: process.id, fd }, link.display().to_string());
                if link.starts_with("socket:") && seen.insert(link.clone()) {
                    sockets.push(OpenSocket::of(&processes.open(slot)?, slot, link.clone())?);
                }
                descriptors.push(Descriptor { slot, link });
            }
        }
        let watchers = descriptors.iter().filter(|each| each.link == "anon_inode:inotify");
        let watchers = watchers.map(|each| Ok((each.slot, count_watches(&processes, each.slot)?)));
        let watchers = watchers.collect::<io::Result<_>>()?;
        Ok(Self { processes, descriptors, sockets, timers, watchers })
    }

    /// Those whose name starts so.
    pub fn named<'a>(&'a self, start: &'a str) -> impl Iterator<Item = &'a Descriptor> {
        self.descriptors.iter().filter(move |descriptor| descriptor.link.starts_with(start))
    }

    /// Where those are.
    pub fn slots<'a>(&'a self, start: &'a str) -> impl Iterator<Item = FdSlot> {
        self.named(start).map(|descriptor| descriptor.slot)
    }

    /// Says `what` of a process.
    pub fn blame(&self, id: i32, what: &str) -> String {
        let name = self.processes.get(id).map_or("", |process| &process.name);
        format!("process {name:?}: {what}")
    }
}

impl OpenSocket {
    fn of(socket: &File, slot: FdSlot, link: String) -> io::Result<Self> {
        let option = |name| sockopt::number(socket, SOL_SOCKET, name);
        Ok(Self {
            slot,
            link,
            family: option(SO_DOMAIN)?,
            kind: option(SO_TYPE)?,
            protocol: option(SO_PROTOCOL)?,
            is_listening: option(libc::SO_ACCEPTCONN)? != 0,
            ready: readiness(socket, PollFlags::IN)?,
        })
    }

    pub fn is_internet(&self) -> bool {
        matches!(self.family, AF_INET | AF_INET6)
    }

    pub fn is_connection(&self) -> bool {
        matches!(self.kind, libc::SOCK_STREAM | libc::SOCK_SEQPACKET)
    }

    pub fn is_udp(&self) -> bool {
        self.is_internet() && (self.kind, self.protocol) == (libc::SOCK_DGRAM, libc::IPPROTO_UDP)
    }

    pub fn has_error(&self) -> bool {
        self.ready.contains(PollFlags::ERR)
    }

    pub fn is_readable(&self) -> bool {
        self.ready.contains(PollFlags::IN)
    }
}

pub fn count_watches(processes: &Processes, inotify: FdSlot) -> io::Result<usize> {
    Ok(processes.fdinfo(inotify)?.matches("inotify wd:").count())
}

/// Urgent data and a hang-up are always asked for.
pub fn readiness(file: &File, asked: PollFlags) -> io::Result<PollFlags> {
    let mut fds = [PollFd::new(file, asked | PollFlags::PRI | PollFlags::RDHUP)];
    rustix::io::retry_on_intr(|| poll(&mut fds, Some(&Timespec::default())))?;
    Ok(fds[0].revents())
}
