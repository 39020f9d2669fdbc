//! Who has talked to whom over a fork's bridge, by IPv4.

use std::collections::BTreeSet;
use std::io;
use std::net::IpAddr;
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::Mutex;

use libc::{BPF_ABS, BPF_ALU, BPF_AND, BPF_B, BPF_IND, BPF_JEQ, BPF_JMP, BPF_LD, BPF_LDX};
use libc::{BPF_MSH, BPF_RET, BPF_W, SKF_AD_OFF, SKF_AD_PROTOCOL, sock_filter};
use rustix::net::{self, AddressFamily, RecvFlags, SocketFlags, SocketType};

use super::namespace::NetNamespace;
use crate::system::call;

/// An IPv4 header, as far as its addresses.
const HEADER: usize = 20;
const BUFFER_BYTES: usize = 8 << 20;
const SYN_ACK: u32 = 0x12;

/// A TCP connection that was accepted, or any other packet. A refused connection is none.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Contact {
    pub from: IpAddr,
    pub to: IpAddr,
}

pub struct ContactWatch {
    socket: Option<OwnedFd>,
    /// None once a packet has been missed.
    seen: Mutex<Option<BTreeSet<Contact>>>,
}

impl ContactWatch {
    pub(super) fn start(bridge: &NetNamespace) -> io::Result<Self> {
        let (family, every_protocol) = (AddressFamily::PACKET, Some(net::eth::ALL));
        let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
        let socket = bridge
            .visit(|| Ok(net::socket_with(family, SocketType::DGRAM, flags, every_protocol)?))?;
        net::sockopt::set_socket_recv_buffer_size_force(&socket, BUFFER_BYTES)?;
        let mut steps = filter();
        let program = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
        let [fd, level, name] =
            [socket.as_raw_fd(), libc::SOL_SOCKET, libc::SO_ATTACH_FILTER].map(|it| it as usize);
        let (address, size) = ((&raw const program).expose_provenance(), size_of_val(&program));
        // SAFETY: the option takes such a program, which the kernel copies.
        unsafe { call(libc::SYS_setsockopt, [fd, level, name, address, size]) }?;
        Ok(Self { socket: Some(socket), seen: Some(BTreeSet::new()).into() })
    }

    /// All since its start. None if some are not known.
    pub fn all(&self) -> Option<BTreeSet<Contact>> {
        let (socket, mut seen) = (self.socket.as_ref()?, self.seen.lock().unwrap());
        let mut header = [0; HEADER];
        while net::recv(socket, &mut header, RecvFlags::empty()).is_ok() {
            let address =
                |at: usize| IpAddr::from(std::array::from_fn::<u8, 4, _>(|n| header[at + n]));
            let (source, target) = (address(12), address(16));
            // Of a connection, it is the answer that is seen.
            seen.as_mut()?.insert(match i32::from(header[9]) {
                libc::IPPROTO_TCP => Contact { from: target, to: source },
                _ => Contact { from: source, to: target },
            });
        }
        if !matches!(dropped(socket), Ok(0)) {
            *seen = None;
        }
        seen.clone()
    }
}

impl Drop for ContactWatch {
    /// The kernel takes its time to close such a socket.
    fn drop(&mut self) {
        let socket = self.socket.take();
        std::thread::spawn(move || drop(socket));
    }
}

/// Passes the header of every IPv4 packet, but of TCP only of those that accept a connection.
fn filter() -> [sock_filter; 10] {
    let step = |code: u32, k: u32| sock_filter { code: code as u16, jt: 0, jf: 0, k };
    let unless = |k: i32, skip: u8| sock_filter { jf: skip, ..step(BPF_JMP | BPF_JEQ, k as u32) };
    [
        step(BPF_LD | BPF_W | BPF_ABS, (SKF_AD_OFF + SKF_AD_PROTOCOL) as u32),
        unless(libc::ETH_P_IP, 7),
        step(BPF_LD | BPF_B | BPF_ABS, 9),
        unless(libc::IPPROTO_TCP, 4),
        // The length of the header, and then TCP's flags.
        step(BPF_LDX | BPF_B | BPF_MSH, 0),
        step(BPF_LD | BPF_B | BPF_IND, 13),
        step(BPF_ALU | BPF_AND, SYN_ACK),
        unless(SYN_ACK as i32, 1),
        step(BPF_RET, HEADER as u32),
        step(BPF_RET, 0),
    ]
}

/// How many packets found the buffer full, since the last call.
fn dropped(socket: &OwnedFd) -> io::Result<u32> {
    let mut counts = libc::tpacket_stats { tp_packets: 0, tp_drops: 0 };
    let mut size = size_of_val(&counts) as libc::socklen_t;
    let [fd, level, name] =
        [socket.as_raw_fd(), libc::SOL_PACKET, libc::PACKET_STATISTICS].map(|it| it as usize);
    let (into, size) = ((&raw mut counts).expose_provenance(), (&raw mut size).expose_provenance());
    // SAFETY: the kernel writes no more than `size` says.
    unsafe { call(libc::SYS_getsockopt, [fd, level, name, into, size]) }?;
    Ok(counts.tp_drops)
}
