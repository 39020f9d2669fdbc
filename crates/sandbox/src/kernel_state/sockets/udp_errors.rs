//! The error that waits on a UDP socket whose datagram found no listener. To read it is to clear
//! it, so the packet that brought it is sent again, from inside the container.

use std::fs::File;
use std::io;
use std::net::{IpAddr, SocketAddr};

use rustix::io::Errno;
use rustix::net::{self, AddressFamily, SendFlags, SocketFlags, SocketType, ipproto};

/// Clears a socket's error, and says whether it had one.
pub fn take(socket: &File) -> io::Result<bool> {
    match net::sockopt::socket_error(socket)? {
        Ok(()) => Ok(false),
        Err(Errno::CONNREFUSED) => Ok(true),
        Err(other) => Err(io::Error::other(format!("an error waits on a socket: {other}"))),
    }
}

/// The thread has to be in the socket's network.
pub fn put_back(socket: &File) -> io::Result<()> {
    let own = SocketAddr::try_from(net::getsockname(socket)?)?;
    let peer = SocketAddr::try_from(net::getpeername(socket)?.ok_or(Errno::NOTCONN)?)?;
    let datagram = [own.port(), peer.port(), 8, 0].map(u16::to_be_bytes).concat();
    let (udp, own) = (libc::IPPROTO_UDP as u8, own.ip().to_canonical());
    // "Port unreachable", with the start of the packet that is refused.
    let (family, protocol, message) = match (own, peer.ip().to_canonical()) {
        (IpAddr::V4(from), IpAddr::V4(to)) => {
            let start = [3, 3, 0, 0, 0, 0, 0, 0, 0x45, 0, 0, 28, 0, 0, 0, 0, 64, udp, 0, 0];
            let mut message = [&start[..], &from.octets(), &to.octets(), &datagram].concat();
            let sum = checksum(&message);
            message[2..4].copy_from_slice(&sum);
            (AddressFamily::INET, ipproto::ICMP, message)
        }
        (IpAddr::V6(from), IpAddr::V6(to)) => {
            let start = [1, 4, 0, 0, 0, 0, 0, 0, 0x60, 0, 0, 0, 0, 8, udp, 64];
            let message = [&start[..], &from.octets(), &to.octets(), &datagram].concat();
            (AddressFamily::INET6, ipproto::ICMPV6, message)
        }
        _ => return Err(Errno::AFNOSUPPORT.into()),
    };
    let raw = net::socket_with(family, SocketType::RAW, SocketFlags::CLOEXEC, Some(protocol))?;
    net::sendto(raw, &message, SendFlags::empty(), &SocketAddr::new(own, 0))?;
    Ok(())
}

fn checksum(bytes: &[u8]) -> [u8; 2] {
    let add = |sum: u16, pair: &[u8; 2]| {
        let (sum, carry) = sum.overflowing_add(u16::from_be_bytes(*pair));
        sum + u16::from(carry)
    };
    (!bytes.as_chunks().0.iter().fold(0, add)).to_be_bytes()
}
