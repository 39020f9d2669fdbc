//! Gets a copy of each packet on a bridge or on a loopback. No sender waits for it.

use std::io::{self, IoSliceMut};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::time::{Duration, UNIX_EPOCH};

use forkspec_agent::bpf::{equals, give, load_fact};
use libc::{SKF_AD_HATYPE, SKF_AD_IFINDEX, SKF_AD_PKTTYPE, sock_filter};
use nix::errno::Errno;
use nix::sys::socket::{self, ControlMessageOwned, MsgFlags, sockopt};
use nix::sys::time::TimeSpec;
use rustix::net::{self, AddressFamily, SocketFlags, SocketType};

use super::namespace::NetNamespace;
use crate::system::call;

/// The kernel takes this only while packets wait to be read.
const BUFFER_BYTES: usize = 32 << 20;

#[derive(Clone, Copy)]
pub(crate) enum Wire {
    /// With the index of its own link.
    Bridge(u32),
    Loopback,
}

/// The kernel takes its time to close one, so drop it where nobody waits.
pub struct Tap {
    socket: OwnedFd,
    wire: Wire,
}

impl Tap {
    pub(crate) fn open(namespace: &NetNamespace, wire: Wire) -> io::Result<Self> {
        let socket = packet_socket(namespace)?;
        net::sockopt::set_socket_recv_buffer_size_force(&socket, BUFFER_BYTES)?;
        socket::setsockopt(&socket, sockopt::ReceiveTimestampns, &true)?;
        let tap = Self { socket, wire };
        tap.set_open(true).map(|()| tap)
    }

    /// While it is shut, the kernel copies nothing for it.
    pub fn set_open(&self, is_open: bool) -> io::Result<()> {
        let (pass, drop) = (give(u32::MAX), give(0));
        let outgoing = libc::PACKET_OUTGOING.into();
        // A packet is taken where it comes in, which is before anyone can answer it. Only the
        // outlet's never come in: the bridge itself sends them.
        let program: &[_] = match self.wire {
            _ if !is_open => &[drop],
            Wire::Bridge(own) => &[
                load_fact(SKF_AD_PKTTYPE),
                equals(outgoing, 0, 2),
                load_fact(SKF_AD_IFINDEX),
                equals(own, 0, 1),
                pass,
                drop,
            ],
            Wire::Loopback => &[
                load_fact(SKF_AD_HATYPE),
                equals(libc::ARPHRD_LOOPBACK.into(), 0, 3),
                load_fact(SKF_AD_PKTTYPE),
                equals(outgoing, 1, 0),
                pass,
                drop,
            ],
        };
        attach_filter(&self.socket, program)
    }

    /// The next packet from its IP header on, and when it passed, since 1970 by the host's clock.
    pub fn receive<'a>(&self, buffer: &'a mut [u8]) -> io::Result<Option<(&'a [u8], Duration)>> {
        let (mut space, mut parts) = (nix::cmsg_space!(TimeSpec), [IoSliceMut::new(buffer)]);
        let (socket, flags) = (self.socket.as_raw_fd(), MsgFlags::empty());
        let message = match socket::recvmsg::<()>(socket, &mut parts, Some(&mut space), flags) {
            Err(Errno::EAGAIN) => return Ok(None),
            message => message?,
        };
        let (length, at) = match message.cmsgs()?.next() {
            Some(ControlMessageOwned::ScmTimestampns(at)) => (message.bytes, at.into()),
            _ => (message.bytes, UNIX_EPOCH.elapsed().unwrap_or_default()),
        };
        Ok(Some((&buffer[..length], at)))
    }

    /// How many packets found the buffer full, since the last call.
    pub fn dropped(&self) -> io::Result<u32> {
        dropped(&self.socket)
    }
}

impl AsFd for Tap {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

/// It gets the packets of every link in the namespace, without their Ethernet headers.
pub(super) fn packet_socket(namespace: &NetNamespace) -> io::Result<OwnedFd> {
    let (family, every_protocol) = (AddressFamily::PACKET, Some(net::eth::ALL));
    let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
    namespace.visit(|| Ok(net::socket_with(family, SocketType::DGRAM, flags, every_protocol)?))
}

pub(super) fn attach_filter(socket: &OwnedFd, steps: &[sock_filter]) -> io::Result<()> {
    let program = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_ptr().cast_mut() };
    let [fd, level, name] =
        [socket.as_raw_fd(), libc::SOL_SOCKET, libc::SO_ATTACH_FILTER].map(|it| it as usize);
    let (address, size) = ((&raw const program).expose_provenance(), size_of_val(&program));
    // SAFETY: the option takes such a program, which the kernel copies.
    unsafe { call(libc::SYS_setsockopt, [fd, level, name, address, size]) }.map(drop)
}

/// How many packets found the buffer full, since the last call.
pub(super) fn dropped(socket: &OwnedFd) -> io::Result<u32> {
    let mut counts = libc::tpacket_stats { tp_packets: 0, tp_drops: 0 };
    let mut size = size_of_val(&counts) as libc::socklen_t;
    let [fd, level, name] =
        [socket.as_raw_fd(), libc::SOL_PACKET, libc::PACKET_STATISTICS].map(|it| it as usize);
    let (into, size) = ((&raw mut counts).expose_provenance(), (&raw mut size).expose_provenance());
    // SAFETY: the kernel writes no more than `size` says.
    unsafe { call(libc::SYS_getsockopt, [fd, level, name, into, size]) }?;
    Ok(counts.tp_drops)
}
