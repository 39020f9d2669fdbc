//! Who has talked to whom over a fork's bridge, by IPv4.

use std::collections::BTreeSet;
use std::io;
use std::net::IpAddr;
use std::os::fd::OwnedFd;
use std::sync::Mutex;

use forkspec_agent::bpf::{equals, give, load_fact, step};
use libc::{BPF_ABS, BPF_ALU, BPF_AND, BPF_B, BPF_IND, BPF_LD, BPF_LDX, BPF_MSH, sock_filter};
use rustix::net::{self, RecvFlags};

use super::namespace::NetNamespace;
use super::tap::{attach_filter, dropped, packet_socket};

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
        let socket = packet_socket(bridge)?;
        net::sockopt::set_socket_recv_buffer_size_force(&socket, BUFFER_BYTES)?;
        attach_filter(&socket, &filter())?;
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
    let unless = |value: i32, skipped| equals(value as u32, 0, skipped);
    [
        load_fact(libc::SKF_AD_PROTOCOL),
        unless(libc::ETH_P_IP, 7),
        step(BPF_LD | BPF_B | BPF_ABS, 9),
        unless(libc::IPPROTO_TCP, 4),
        // The length of the header, and then TCP's flags.
        step(BPF_LDX | BPF_B | BPF_MSH, 0),
        step(BPF_LD | BPF_B | BPF_IND, 13),
        step(BPF_ALU | BPF_AND, SYN_ACK),
        unless(SYN_ACK as i32, 1),
        give(HEADER as u32),
        give(0),
    ]
}
