//! Unix connections between containers, as through a volume. CRIU dumps each container by itself
//! and can't save half of one. So it is shown unconnected sockets, and a restore gives it new ends.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};

use libc::{SO_RCVBUF, SO_SNDBUF, SOCK_DGRAM, SOL_SOCKET};
use rustix::fs::{OFlags, fcntl_getfl, fcntl_setfl};
use rustix::net::{self, AddressFamily, SendFlags, Shutdown, SocketAddrUnix, SocketFlags};
use rustix::net::{SocketType, getsockname};
use serde::{Deserialize, Serialize};

use super::diagnosis::{Diagnoser, Diagnosis};
use super::peek::{self, Peeked};
use super::socket_files;
use crate::kernel_state::inspect::{FdSlot, OpenHandles, OpenSocket, Processes, sockopt};
use crate::network::NetNamespace;

/// Those that CRIU would have put back, but for the sizes of the buffers.
const OPTIONS: [i32; 8] = [
    libc::SO_RCVTIMEO,
    libc::SO_SNDTIMEO,
    libc::SO_RCVLOWAT,
    libc::SO_PASSCRED,
    libc::SO_KEEPALIVE,
    libc::SO_REUSEADDR,
    libc::SO_LINGER,
    libc::SO_PRIORITY,
];
const BOTH_WAYS: u8 = 3;
const UNACCEPTED: &str = "another service doesn't accept its Unix connection";
const DESCRIPTORS: &str = "it doesn't read the descriptors that another service has sent it";

/// Those of one fork.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Crossings {
    /// Each has both its ends, or only one if the other is closed.
    connections: Vec<Vec<End>>,
    /// Datagram sockets, each with the one that it is connected to, such as another's /dev/log.
    senders: Vec<(Holder, Holder)>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Holder {
    /// Its container's, among those that are snapshotted.
    place: usize,
    slot: FdSlot,
    inode: u32,
    kind: i32,
}

#[derive(Clone, Serialize, Deserialize)]
struct End {
    holder: Holder,
    flags: u32,
    options: Vec<Vec<u8>>,
    /// For receiving and for sending.
    buffers: [i32; 2],
    shutdown: u8,
    unread: Vec<Vec<u8>>,
}

/// The Unix sockets of a frozen fork.
pub struct Survey<'a> {
    /// By the containers' places.
    handles: &'a [OpenHandles],
    sockets: Vec<Surveyed<'a>>,
    by_inode: HashMap<u32, usize>,
}

struct Surveyed<'a> {
    holder: Holder,
    socket: &'a OpenSocket,
    diagnosis: Diagnosis,
    /// Whether it is in another network namespace than its holder, where CRIU doesn't look.
    is_abroad: bool,
}

impl<'a> Survey<'a> {
    pub fn of(handles: &'a [OpenHandles]) -> io::Result<Self> {
        let (mut diagnoser, mut sockets) = (Diagnoser::default(), Vec::new());
        for (place, own) in handles.iter().enumerate() {
            let home = NetNamespace::of(own.processes.agent()?.pid)?.inode()?;
            let unix = own.sockets.iter().filter(|socket| socket.family == libc::AF_UNIX);
            for socket in unix.filter(|socket| !socket.is_listening) {
                let diagnosis = diagnoser.ask(&own.processes.open(socket.slot)?)?;
                let (inode, is_abroad) = (diagnosis.inode, diagnosis.namespace != home);
                let holder = Holder { place, slot: socket.slot, inode, kind: socket.kind };
                sockets.push(Surveyed { holder, socket, diagnosis, is_abroad });
            }
        }
        let by_inode = sockets.iter().map(|each| each.holder.inode).zip(0..).collect();
        Ok(Self { handles, sockets, by_inode })
    }

    /// What stands in the way, until it is read or accepted, in the container at `place`.
    pub fn obstacles(&self, place: usize) -> io::Result<Vec<String>> {
        let (handles, mut found) = (&self.handles[place], Vec::new());
        let is_waited_on = |it: &OpenSocket| it.is_listening && it.is_readable();
        let may_be_own = handles.sockets.iter().any(is_waited_on);
        for own in self.sockets.iter().filter(|own| own.holder.place == place) {
            let Diagnosis { peer, shutdown, .. } = own.diagnosis;
            let is_waiting = own.socket.is_connection() && peer == Some(0) && shutdown != BOTH_WAYS;
            let what = if is_waiting && !may_be_own {
                UNACCEPTED
            } else if self.is_crossing(own) && self.has_descriptors(own)? {
                DESCRIPTORS
            } else {
                continue;
            };
            found.push(handles.blame(own.holder.slot.process, what));
        }
        Ok(found)
    }

    pub fn capture(&self) -> io::Result<Crossings> {
        let mut found = Crossings::default();
        for own in self.sockets.iter().filter(|own| self.is_crossing(own)) {
            match self.peer(own) {
                None => found.connections.push(vec![self.end(own)?]),
                Some(peer) if own.holder.kind == SOCK_DGRAM => {
                    // A sender with a name of its own may get answers, and is left for CRIU to refuse.
                    let is_unnamed = getsockname(self.open(own)?)?.addr_len() <= 2;
                    found.senders.extend(is_unnamed.then_some((own.holder, peer.holder)));
                }
                Some(peer) if own.holder.inode < peer.holder.inode => {
                    found.connections.push(vec![self.end(own)?, self.end(peer)?]);
                }
                Some(_) => {}
            }
        }
        Ok(found)
    }

    fn peer(&self, own: &Surveyed) -> Option<&Surveyed<'a>> {
        Some(&self.sockets[*self.by_inode.get(&own.diagnosis.peer?)?])
    }

    fn is_crossing(&self, own: &Surveyed) -> bool {
        match self.peer(own) {
            Some(peer) => peer.holder.place != own.holder.place || own.is_abroad,
            None => own.is_abroad && own.socket.is_connection() && own.diagnosis.peer == Some(0),
        }
    }

    fn has_descriptors(&self, own: &Surveyed) -> io::Result<bool> {
        self.handles[own.holder.place].processes.has_descriptors(own.holder.slot)
    }

    fn open(&self, own: &Surveyed) -> io::Result<File> {
        self.handles[own.holder.place].processes.open(own.holder.slot)
    }

    fn end(&self, own: &Surveyed) -> io::Result<End> {
        let file = self.open(own)?;
        let options = OPTIONS.iter().map(|&name| sockopt::get(&file, SOL_SOCKET, name));
        let size = |name| sockopt::number(&file, SOL_SOCKET, name);
        // To look at a socket with nothing in it would take its error.
        let unread = match rustix::io::ioctl_fionread(&file)? {
            0 => Vec::new(),
            _ => peek::all(&file, |part| !part.bytes.is_empty())?,
        };
        Ok(End {
            holder: own.holder,
            flags: fcntl_getfl(&file)?.bits(),
            options: options.collect::<io::Result<_>>()?,
            buffers: [size(SO_RCVBUF)?, size(SO_SNDBUF)?],
            shutdown: own.diagnosis.shutdown,
            unread: messages(unread),
        })
    }
}

impl Crossings {
    /// The inode and the type of each socket that the container at `place` has of them.
    pub fn hidden(&self, place: usize) -> Vec<[u32; 2]> {
        let ends = self.connections.iter().flatten().map(|end| &end.holder);
        let all = ends.chain(self.senders.iter().map(|(sender, _)| sender));
        all.filter(|it| it.place == place).map(|it| [it.inode, it.kind as u32]).collect()
    }

    /// New connections like the old. Each end comes with its container's place and its old inode.
    pub fn remake(&self) -> io::Result<Vec<(usize, u32, OwnedFd)>> {
        let mut made = Vec::new();
        for ends in &self.connections {
            let (family, kind) = (AddressFamily::UNIX, ends[0].holder.kind as u32);
            let pair =
                net::socketpair(family, SocketType::from_raw(kind), SocketFlags::CLOEXEC, None)?;
            let pair = [pair.0, pair.1];
            for (end, other) in ends.iter().zip(pair.iter().rev()) {
                // The bytes may have come in pieces that took less room.
                sockopt::set_number(other, SOL_SOCKET, libc::SO_SNDBUFFORCE, i32::MAX / 2)?;
                for bytes in &end.unread {
                    if net::send(other, bytes, SendFlags::DONTWAIT)? < bytes.len() {
                        return Err(io::ErrorKind::WriteZero.into());
                    }
                }
            }
            for (end, socket) in ends.iter().zip(pair) {
                end.shape(&socket)?;
                made.push((end.holder.place, end.holder.inode, socket));
            }
        }
        Ok(made)
    }

    /// Connects the senders again, once every container is restored.
    pub fn reconnect(&self, processes: &[&Processes]) -> io::Result<()> {
        let open = |holder: &Holder| processes[holder.place].open(holder.slot);
        self.senders.iter().try_for_each(|(sender, receiver)| {
            let (sender, receiver) = (open(sender)?, open(receiver)?);
            let name = SocketAddrUnix::try_from(getsockname(&receiver)?)?;
            if name.abstract_name().is_some() {
                return Ok(net::connect(&sender, &name)?);
            }
            let file = socket_files::open_file_of(&receiver)?;
            let path = SocketAddrUnix::new(format!("/proc/self/fd/{}", file.as_raw_fd()))?;
            Ok(net::connect(&sender, &path)?)
        })
    }
}

/// Puts together those that came in parts. In a stream it doesn't matter where they end.
fn messages(parts: Vec<Peeked>) -> Vec<Vec<u8>> {
    let whole = parts.split_inclusive(|part| !part.is_cut);
    let whole = whole.map(|parts| parts.iter().flat_map(|part| &part.bytes).copied().collect());
    whole.filter(|bytes: &Vec<u8>| !bytes.is_empty()).collect()
}

impl End {
    fn shape(&self, socket: &OwnedFd) -> io::Result<()> {
        for (name, value) in OPTIONS.into_iter().zip(&self.options) {
            sockopt::set(socket, SOL_SOCKET, name, value)?;
        }
        for (name, size) in
            [libc::SO_RCVBUFFORCE, libc::SO_SNDBUFFORCE].into_iter().zip(self.buffers)
        {
            // The kernel doubles what it is given.
            sockopt::set_number(socket, SOL_SOCKET, name, size / 2)?;
        }
        for (bit, way) in [(1, Shutdown::Read), (2, Shutdown::Write)] {
            if self.shutdown & bit != 0 {
                net::shutdown(socket, way)?;
            }
        }
        Ok(fcntl_setfl(socket, OFlags::from_bits_retain(self.flags))?)
    }
}
