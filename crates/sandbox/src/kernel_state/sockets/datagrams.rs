//! The UDP datagrams that wait to be read. CRIU drops them, so they are sent again, from inside
//! the container and in their senders' names.

use std::fs::File;
use std::io;
use std::net::{IpAddr, SocketAddr, SocketAddrV6};

use libc::{SO_RCVBUF, SO_RCVBUFFORCE, SOL_IP, SOL_IPV6, SOL_SOCKET};
use rustix::net::{self, AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, ipproto};
use serde::{Deserialize, Serialize};

use super::{peek, udp_errors};
use crate::kernel_state::inspect::{FdSlot, OpenHandles, OpenSocket, Processes, sockopt};
use crate::network;

/// Whether the program has chosen the sizes of its buffers.
const SO_BUF_LOCK: i32 = 72;

#[derive(Clone, Serialize, Deserialize)]
pub struct DatagramQueue {
    slot: FdSlot,
    datagrams: Vec<Datagram>,
    /// Whether the socket also has an error to report.
    is_refused: bool,
}

#[derive(Clone, Serialize, Deserialize)]
struct Datagram {
    sender: SocketAddr,
    recipient: SocketAddr,
    bytes: Vec<u8>,
}

pub fn capture(handles: &OpenHandles) -> io::Result<Vec<DatagramQueue>> {
    let udp = handles.sockets.iter().filter(|socket| socket.is_udp());
    let waiting = udp.filter(|socket| socket.is_readable() || socket.has_error());
    waiting.map(|socket| DatagramQueue::of(socket, &handles.processes)).collect()
}

pub fn repair(queues: &[DatagramQueue], processes: &Processes) -> io::Result<()> {
    queues.iter().try_for_each(|queue| {
        let socket = processes.open(queue.slot)?;
        queue.deliver(&socket, processes)?;
        queue.put_back_error(&socket, processes)
    })
}

impl DatagramQueue {
    pub fn of(socket: &OpenSocket, processes: &Processes) -> io::Result<Self> {
        let file = processes.open(socket.slot)?;
        let is_refused = udp_errors::take(&file)?;
        let peek = || {
            sockopt::with(&file, (SOL_IP, libc::IP_RECVORIGDSTADDR, 1), || {
                peek::all(&file, |_| true)
            })
        };
        let peeked = match socket.family {
            libc::AF_INET => peek()?,
            _ => sockopt::with(&file, (SOL_IPV6, libc::IPV6_RECVORIGDSTADDR, 1), peek)?,
        };
        let datagram = |peek::Peeked { sender, recipient, bytes, .. }| {
            Some(Datagram { sender: peek::address(&sender)?, recipient: recipient?, bytes })
        };
        let datagrams = peeked.into_iter().map(datagram).collect::<Option<_>>();
        let datagrams = datagrams.ok_or_else(|| io::Error::other("one has no address"))?;
        let queue = Self { slot: socket.slot, datagrams, is_refused };
        // The next look would miss an empty one, unless it is new.
        if queue.datagrams.iter().any(|each| each.bytes.is_empty()) && !queue.has_broadcast() {
            while net::recv(&file, &mut [0u8; 0], RecvFlags::DONTWAIT).is_ok() {}
            queue.deliver(&file, processes)?;
        }
        queue.put_back_error(&file, processes)?;
        Ok(queue)
    }

    /// Whether one was sent to many. Sent again, it would reach the others twice.
    pub fn has_broadcast(&self) -> bool {
        self.datagrams.iter().any(|datagram| network::is_for_many(datagram.recipient.ip()))
    }

    fn put_back_error(&self, socket: &File, processes: &Processes) -> io::Result<()> {
        if self.is_refused { processes.in_network(|| udp_errors::put_back(socket)) } else { Ok(()) }
    }

    fn deliver(&self, socket: &File, processes: &Processes) -> io::Result<()> {
        // They may take more room than they did.
        let room = sockopt::number(socket, SOL_SOCKET, SO_RCVBUF)?;
        sockopt::with(socket, (SOL_SOCKET, SO_BUF_LOCK, 0), || {
            sockopt::set_number(socket, SOL_SOCKET, SO_RCVBUFFORCE, room)?;
            processes.in_network(|| self.datagrams.iter().try_for_each(Datagram::send))?;
            sockopt::set_number(socket, SOL_SOCKET, SO_RCVBUFFORCE, room / 2)
        })
    }
}

impl Datagram {
    fn send(&self) -> io::Result<()> {
        let header = [self.sender.port(), self.recipient.port(), self.bytes.len() as u16 + 8, 0];
        let mut packet = [header.map(u16::to_be_bytes).as_flattened(), &self.bytes].concat();
        let raw = |family, protocol| {
            net::socket_with(family, SocketType::RAW, SocketFlags::CLOEXEC, Some(protocol))
        };
        let socket =
            if let (IpAddr::V4(from), IpAddr::V4(to)) = (self.sender.ip(), self.recipient.ip()) {
                // The kernel fills in the length and the checksum.
                let header = [0x45, 0, 0, 0, 0, 0, 0, 0, 64, libc::IPPROTO_UDP as u8, 0, 0];
                packet = [&header[..], &from.octets(), &to.octets(), &packet].concat();
                raw(AddressFamily::INET, ipproto::RAW)?
            } else {
                let socket = raw(AddressFamily::INET6, ipproto::UDP)?;
                sockopt::set_number(&socket, SOL_IPV6, libc::IPV6_CHECKSUM, 6)?;
                sockopt::set_number(&socket, SOL_IPV6, libc::IPV6_FREEBIND, 1)?;
                net::bind(&socket, &without_port(self.sender))?;
                socket
            };
        net::sendto(socket, &packet, SendFlags::empty(), &without_port(self.recipient))?;
        Ok(())
    }
}

/// For a raw socket. Only a link-local address has a use for the interface.
fn without_port(address: SocketAddr) -> SocketAddr {
    match address.ip() {
        IpAddr::V4(ip) => (ip, 0).into(),
        IpAddr::V6(ip) => SocketAddrV6::new(ip, 0, 0, network::ETH0).into(),
    }
}
