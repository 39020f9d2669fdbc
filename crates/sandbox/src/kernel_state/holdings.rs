//! All that the processes of a container have open.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io;

use libc::{AF_INET, AF_INET6, SO_DOMAIN, SO_PROTOCOL, SO_TYPE, SOL_SOCKET};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::posix_timers::PosixTimer;
use super::processes::{Processes, Slot};
use super::sockopt;
use crate::cgroup::Cgroup;

/// It is true only until the container runs again.
pub struct Holdings {
    pub processes: Processes,
    pub descriptors: Vec<Descriptor>,
    /// Each once, however many descriptors it has.
    pub sockets: Vec<Socket>,
    pub timers: Vec<PosixTimer>,
    /// Each inotify descriptor, and the number of its watches.
    pub watchers: Vec<(Slot, usize)>,
}

pub struct Descriptor {
    pub slot: Slot,
    /// What /proc calls it: a path, or a name such as `pipe:[12]`.
    pub link: String,
}

pub struct Socket {
    pub slot: Slot,
    pub link: String,
    pub family: i32,
    pub kind: i32,
    pub protocol: i32,
    pub is_listening: bool,
    pub ready: PollFlags,
}

impl Holdings {
    pub fn of(cgroup: &Cgroup) -> io::Result<Self> {
        let processes = Processes::of(cgroup)?;
        let (mut descriptors, mut sockets, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
        let mut timers = Vec::new();
        for process in processes.iter() {
            timers.extend(PosixTimer::all_of(process)?);
            for fd in process.list("fd")? {
                let link = fs::read_link(process.path(&format!("fd/{fd}")))?;
                let (slot, link) = (Slot { process: process.id, fd }, link.display().to_string());
                if link.starts_with("socket:") && seen.insert(link.clone()) {
                    sockets.push(Socket::of(&processes.open(slot)?, slot, link.clone())?);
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

    /// Says `what` of the process that holds a descriptor.
    pub fn blame(&self, slot: Slot, what: &str) -> String {
        self.blame_process(slot.process, what)
    }

    pub fn blame_process(&self, id: i32, what: &str) -> String {
        let name = self.processes.get(id).map_or("", |process| &process.name);
        format!("process {name:?}: {what}")
    }
}

impl Socket {
    fn of(socket: &File, slot: Slot, link: String) -> io::Result<Self> {
        let option = |name| sockopt::number(socket, SOL_SOCKET, name);
        Ok(Self {
            slot,
            link,
            family: option(SO_DOMAIN)?,
            kind: option(SO_TYPE)?,
            protocol: option(SO_PROTOCOL)?,
            is_listening: option(libc::SO_ACCEPTCONN)? != 0,
            ready: readiness(socket)?,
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

pub fn count_watches(processes: &Processes, inotify: Slot) -> io::Result<usize> {
    Ok(processes.fdinfo(inotify)?.matches("inotify wd:").count())
}

fn readiness(file: &File) -> io::Result<PollFlags> {
    let mut fds = [PollFd::new(file, PollFlags::IN | PollFlags::PRI | PollFlags::RDHUP)];
    rustix::io::retry_on_intr(|| poll(&mut fds, Some(&Timespec::default())))?;
    Ok(fds[0].revents())
}
