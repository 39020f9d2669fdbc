//! The options of sockets that CRIU forgets.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::io;
use std::os::fd::{AsFd, FromRawFd, OwnedFd};

use libc::*;
use serde::{Deserialize, Serialize};

use super::multicast;
use crate::kernel_state::inspect::{FdSlot, OpenHandles, OpenSocket, Processes, sockopt};
use crate::system::checked;

const PASS_PIDFD: i32 = 76;
const PASS_RIGHTS: i32 = 83;

#[rustfmt::skip]
mod names {
    use super::*;

    pub const ANY: &[i32] = &[
        SO_TIMESTAMP, SO_TIMESTAMPNS, SO_TIMESTAMPING, SO_PEEK_OFF, SO_RXQ_OVFL, SO_ZEROCOPY,
        SO_MAX_PACING_RATE, SO_BUSY_POLL, SO_SELECT_ERR_QUEUE, SO_LOCK_FILTER, PASS_PIDFD, PASS_RIGHTS,
    ];
    pub const IP: &[i32] = &[
        IP_TOS, IP_TTL, IP_OPTIONS, IP_PKTINFO, IP_RECVERR, IP_RECVTOS, IP_RECVTTL, IP_RECVOPTS,
        IP_RETOPTS, IP_RECVORIGDSTADDR, IP_RECVFRAGSIZE, IP_MTU_DISCOVER, IP_TRANSPARENT, IP_MINTTL,
        IP_BIND_ADDRESS_NO_PORT, IP_UNICAST_IF,
    ];
    pub const IP_MULTICAST: &[i32] =
        &[IP_MULTICAST_IF, IP_MULTICAST_TTL, IP_MULTICAST_LOOP, IP_MULTICAST_ALL];
    pub const IPV6: &[i32] = &[
        IPV6_TCLASS, IPV6_UNICAST_HOPS, IPV6_RECVERR, IPV6_RECVTCLASS, IPV6_RECVHOPLIMIT,
        IPV6_RECVORIGDSTADDR, IPV6_RECVPATHMTU, IPV6_MTU_DISCOVER, IPV6_DONTFRAG, IPV6_TRANSPARENT,
        IPV6_MINHOPCOUNT,
    ];
    pub const IPV6_MULTICAST: &[i32] =
        &[IPV6_MULTICAST_IF, IPV6_MULTICAST_HOPS, IPV6_MULTICAST_LOOP, IPV6_MULTICAST_ALL];
    pub const TCP: &[i32] = &[
        TCP_USER_TIMEOUT, TCP_NOTSENT_LOWAT, TCP_SYNCNT, TCP_LINGER2, TCP_CONGESTION,
        TCP_THIN_LINEAR_TIMEOUTS, TCP_INQ,
    ];
    /// On a connection, the kernel sets these.
    pub const TCP_LISTENER: &[i32] =
        &[TCP_DEFER_ACCEPT, TCP_FASTOPEN, TCP_MAXSEG, TCP_WINDOW_CLAMP, TCP_SAVE_SYN];
    /// `UDP_SEGMENT` and `UDP_GRO`.
    pub const UDP: &[i32] = &[103, 104];
    pub const NETLINK: &[i32] = &[
        NETLINK_PKTINFO, NETLINK_BROADCAST_ERROR, NETLINK_NO_ENOBUFS, NETLINK_CAP_ACK,
        NETLINK_EXT_ACK, NETLINK_GET_STRICT_CHK,
    ];
}

#[derive(Clone, Serialize, Deserialize)]
pub struct SocketOption {
    slot: FdSlot,
    level: i32,
    name: i32,
    value: Vec<u8>,
}

/// The levels and names of those that a socket may have.
pub fn names_for(socket: &OpenSocket) -> impl Iterator<Item = (i32, i32)> {
    let (is_ipv6, is_stream) = (socket.family == AF_INET6, socket.kind == SOCK_STREAM);
    let groups = [
        (true, SOL_SOCKET, names::ANY),
        (socket.is_internet(), SOL_IP, names::IP),
        (socket.is_internet() && !is_stream, SOL_IP, names::IP_MULTICAST),
        (is_ipv6, SOL_IPV6, names::IPV6),
        (is_ipv6 && !is_stream, SOL_IPV6, names::IPV6_MULTICAST),
        (socket.is_internet() && is_stream, SOL_TCP, names::TCP),
        (socket.is_internet() && socket.is_listening, SOL_TCP, names::TCP_LISTENER),
        (socket.is_udp(), SOL_UDP, names::UDP),
        (!socket.is_internet(), SOL_SOCKET, &[SO_REUSEADDR]),
        (socket.family == AF_NETLINK, SOL_NETLINK, names::NETLINK),
    ];
    let groups = groups.into_iter().filter(|(applies, ..)| *applies);
    groups.flat_map(|(_, level, names)| names.iter().map(move |&name| (level, name)))
}

/// Those that differ from a new socket's.
pub fn capture(handles: &OpenHandles) -> io::Result<Vec<SocketOption>> {
    let groups = multicast::groups(&handles.processes)?;
    let (mut defaults, mut settings) = (HashMap::new(), Vec::new());
    // A new packet socket is slow to close, and CRIU knows their options.
    for socket in handles.sockets.iter().filter(|socket| socket.family != AF_PACKET) {
        let sort = (socket.family, socket.kind, socket.protocol, socket.is_listening);
        let defaults = match defaults.entry(sort) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(values(another(socket, &handles.processes)?, socket)),
        };
        let (slot, file) = (socket.slot, handles.processes.open(socket.slot)?);
        let own = names_for(socket).zip(values(&file, socket)).zip(defaults.iter());
        for (((level, name), value), _) in own.filter(|((_, value), default)| value != *default) {
            settings.extend(value.map(|value| SocketOption { slot, level, name, value }));
        }
        // CRIU turns it on to bind a connection, and leaves it on.
        if socket.is_internet() && socket.kind == SOCK_STREAM && !socket.is_listening {
            let (level, name) = (SOL_SOCKET, SO_REUSEPORT);
            settings.push(SocketOption {
                slot,
                level,
                name,
                value: sockopt::get(&file, level, name)?,
            });
        }
        if socket.is_internet() && socket.kind != SOCK_STREAM {
            for (level, value) in multicast::joined(&file, &groups)? {
                settings.push(SocketOption { slot, level, name: MCAST_JOIN_GROUP, value });
            }
        }
    }
    Ok(settings)
}

pub fn repair(settings: &[SocketOption], processes: &Processes) -> io::Result<()> {
    for SocketOption { slot, level, name, value } in settings {
        let socket = processes.open(*slot)?;
        if sockopt::get(&socket, *level, *name).ok().as_ref() != Some(value) {
            sockopt::set(&socket, *level, *name, value).map_err(|error| {
                io::Error::other(format!("option {name} of level {level}: {error}"))
            })?;
        }
    }
    Ok(())
}

/// An option that this kernel lacks has none.
fn values(file: impl AsFd, socket: &OpenSocket) -> Vec<Option<Vec<u8>>> {
    names_for(socket).map(|(level, name)| sockopt::get(&file, level, name).ok()).collect()
}

fn another(like: &OpenSocket, processes: &Processes) -> io::Result<OwnedFd> {
    // SAFETY: the call takes no pointer, and nothing else owns the descriptor that it makes.
    processes.in_network(|| unsafe {
        let fd = checked(socket(like.family, like.kind | SOCK_CLOEXEC, like.protocol))?;
        Ok(OwnedFd::from_raw_fd(fd))
    })
}
