//! Reads the datagrams that wait on a socket, and leaves them there.

use std::fs::File;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::AsRawFd;

use crate::kernel_state::inspect::sockopt;
use crate::system::checked;

pub struct Peeked {
    /// A `struct sockaddr`, or nothing if the sender has no name.
    pub sender: Vec<u8>,
    /// If the socket has been told to give it.
    pub recipient: Option<SocketAddr>,
    /// A message of more than 64 KiB comes in parts.
    pub bytes: Vec<u8>,
    /// Whether another part follows.
    pub is_cut: bool,
}

/// The kernel shows an empty datagram only once, so after one this can't be repeated. At the end
/// of a connection it gives them for ever, so `goes_on` has to stop it.
pub fn all(socket: &File, goes_on: impl Fn(&Peeked) -> bool) -> io::Result<Vec<Peeked>> {
    sockopt::with(socket, (libc::SOL_SOCKET, libc::SO_PEEK_OFF, 0), || {
        let mut all = Vec::new();
        while all.last().is_none_or(&goes_on) {
            match next(socket) {
                Ok(datagram) => all.push(datagram),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => break,
                // A stream's peer has gone with bytes unread, and all of its own have been seen.
                Err(error) if error.kind() == io::ErrorKind::ConnectionReset => break,
                // The refusal of an earlier datagram has only just come.
                Err(error) if error.kind() == io::ErrorKind::ConnectionRefused => {}
                Err(error) => return Err(error),
            }
        }
        Ok(all)
    })
}

fn next(socket: &File) -> io::Result<Peeked> {
    let (mut bytes, mut sender, mut control) = (vec![0u8; 64 << 10], [0u8; 128], [0u64; 128]);
    let mut part = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: bytes.len() };
    // With room for control messages, a Unix socket would hand over the descriptors in them.
    let is_unix = sockopt::number(socket, libc::SOL_SOCKET, libc::SO_DOMAIN)? == libc::AF_UNIX;
    let mut recipient = None;
    // SAFETY: the header gives the true size of each buffer, and the kernel that of each message.
    let (length, sender_length, is_cut) = unsafe {
        let mut header: libc::msghdr = std::mem::zeroed();
        (header.msg_name, header.msg_namelen) = (sender.as_mut_ptr().cast(), sender.len() as _);
        (header.msg_iov, header.msg_iovlen) = (&raw mut part, 1);
        header.msg_control = control.as_mut_ptr().cast();
        header.msg_controllen = if is_unix { 0 } else { size_of_val(&control) as _ };
        let flags = libc::MSG_PEEK | libc::MSG_DONTWAIT;
        let length = checked(libc::recvmsg(socket.as_raw_fd(), &mut header, flags) as libc::c_int)?;
        let mut message = libc::CMSG_FIRSTHDR(&header);
        while let Some(own) = message.as_ref() {
            if let (libc::SOL_IP, libc::IP_ORIGDSTADDR) | (libc::SOL_IPV6, libc::IPV6_ORIGDSTADDR) =
                (own.cmsg_level, own.cmsg_type)
            {
                let length = own.cmsg_len - libc::CMSG_LEN(0) as usize;
                recipient = address(std::slice::from_raw_parts(libc::CMSG_DATA(message), length));
            }
            message = libc::CMSG_NXTHDR(&header, message);
        }
        (length as usize, header.msg_namelen as usize, header.msg_flags & libc::MSG_TRUNC != 0)
    };
    Ok(Peeked {
        sender: sender[..sender_length].into(),
        recipient,
        bytes: bytes[..length].into(),
        is_cut,
    })
}

/// From a `struct sockaddr`.
pub fn address(bytes: &[u8]) -> Option<SocketAddr> {
    let (family, rest) = bytes.split_first_chunk()?;
    let (port, rest) = rest.split_first_chunk()?;
    let ip = match u16::from_ne_bytes(*family).into() {
        libc::AF_INET => IpAddr::from(*rest.first_chunk::<4>()?),
        libc::AF_INET6 => IpAddr::from(*rest.get(4..)?.first_chunk::<16>()?).to_canonical(),
        _ => return None,
    };
    Some(SocketAddr::new(ip, u16::from_be_bytes(*port)))
}
