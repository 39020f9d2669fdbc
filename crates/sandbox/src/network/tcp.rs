//! A container's TCP sockets, as /proc lists them.

use std::net::{IpAddr, SocketAddr, TcpStream};

use forkspec_model::network::OUTSIDE;

const SYN_RECEIVED: u8 = 3;
const TIME_WAIT: u8 = 6;
const LISTEN: u8 = 10;

#[derive(Debug, PartialEq, Eq)]
pub struct TcpSocket {
    pub local: SocketAddr,
    pub remote: SocketAddr,
    state: u8,
    /// Bytes that the peer has not acknowledged.
    pub unsent: u32,
    /// Bytes that have not been read or, on a listener, connections not accepted.
    pub unread: u32,
    /// Whether a process holds it. CRIU finds sockets through their holders.
    held: bool,
    pub inode: u64,
    uid: u32,
}

pub fn list(pid: i32) -> Vec<TcpSocket> {
    let table = |version| std::fs::read_to_string(format!("/proc/{pid}/net/tcp{version}"));
    let tables = [table(""), table("6")];
    tables.iter().flatten().flat_map(|table| table.lines().filter_map(TcpSocket::parse)).collect()
}

/// Whose socket the other end is, if that is still open in this thread's network.
pub fn peer_uid(stream: &TcpStream) -> Option<u32> {
    let ends = (stream.peer_addr().ok()?, stream.local_addr().ok()?);
    let sockets = list(rustix::thread::gettid().as_raw_pid());
    // One that has been closed may be listed as root's.
    sockets.iter().find(|it| it.held && (it.local, it.remote) == ends).map(|it| it.uid)
}

impl TcpSocket {
    fn parse(line: &str) -> Option<Self> {
        let fields: Vec<_> = line.split_whitespace().collect();
        let [_, local, remote, state, queues, _, _, uid, _, inode, ..] = fields[..] else {
            return None;
        };
        let (unsent, unread) = queues.split_once(':')?;
        Some(Self {
            local: parse_address(local)?,
            remote: parse_address(remote)?,
            state: u8::from_str_radix(state, 16).ok()?,
            unsent: u32::from_str_radix(unsent, 16).ok()?,
            unread: u32::from_str_radix(unread, 16).ok()?,
            held: inode != "0",
            inode: inode.parse().ok()?,
            uid: uid.parse().ok()?,
        })
    }

    pub fn is_listening(&self) -> bool {
        self.state == LISTEN
    }

    /// A connection that no process has accepted yet. A snapshot would lose it.
    pub fn is_arriving(&self) -> bool {
        self.state == SYN_RECEIVED || (self.is_listening() && self.unread > 0)
    }

    /// Closed by its process while the kernel still has bytes to send. A snapshot would lose them.
    pub fn is_leaving(&self) -> bool {
        !self.held && self.unsent > 0 && self.state != TIME_WAIT
    }

    pub fn leads_outside(&self) -> bool {
        OUTSIDE.contains(self.remote.ip())
    }

    /// The other end of a live connection, unless that is on loopback.
    pub fn peer(&self) -> Option<IpAddr> {
        let peer = self.remote.ip().to_canonical();
        (self.held && !self.is_listening() && !peer.is_loopback()).then_some(peer)
    }

    /// A live connection whose two ends are in this container.
    pub fn is_internal(&self) -> bool {
        let peer = self.remote.ip();
        self.held && !self.is_listening() && (peer.is_loopback() || peer == self.local.ip())
    }
}

/// The address is printed as 32-bit words in the machine's byte order.
fn parse_address(text: &str) -> Option<SocketAddr> {
    let (words, port) = text.split_once(':')?;
    let mut bytes = Vec::new();
    for start in (0..words.len()).step_by(8) {
        bytes.extend(u32::from_str_radix(words.get(start..start + 8)?, 16).ok()?.to_ne_bytes());
    }
    let ip = match <[u8; 4]>::try_from(&bytes[..]) {
        Ok(four) => IpAddr::from(four),
        Err(_) => IpAddr::from(<[u8; 16]>::try_from(bytes).ok()?).to_canonical(),
    };
    Some(SocketAddr::new(ip, u16::from_str_radix(port, 16).ok()?))
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::net::{TcpListener, TcpStream};

    use super::*;

    fn at(address: SocketAddr) -> Vec<TcpSocket> {
        let all = list(std::process::id() as i32);
        all.into_iter().filter(|socket| socket.local == address).collect()
    }

    #[test]
    fn sees_what_a_snapshot_would_lose() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = listener.local_addr().unwrap();
        let mut client = TcpStream::connect(server).unwrap();
        assert!(at(server).iter().any(TcpSocket::is_arriving));
        let _accepted = listener.accept().unwrap();
        assert!(!at(server).iter().any(TcpSocket::is_arriving));

        let sender = client.local_addr().unwrap();
        client.set_nonblocking(true).unwrap();
        while client.write(&[0; 65536]).is_ok() {}
        assert!(at(sender).iter().any(|socket| socket.is_internal() && !socket.is_leaving()));
        drop(client);
        assert!(at(sender).iter().any(TcpSocket::is_leaving));
    }

    #[test]
    fn a_peer_has_an_owner_only_while_it_is_open() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let client = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let (accepted, _) = listener.accept().unwrap();
        assert_eq!(peer_uid(&accepted), Some(rustix::process::geteuid().as_raw()));
        drop(client);
        assert_eq!(peer_uid(&accepted), None);
    }

    #[test]
    fn reads_an_ipv4_address_on_an_ipv6_socket() {
        let address = parse_address("0000000000000000FFFF00000100007F:0050");
        assert_eq!(address, "127.0.0.1:80".parse().ok());
    }
}
