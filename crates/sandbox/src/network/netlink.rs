//! Just enough of netlink to send a request and learn whether it worked.

use std::io;
use std::os::fd::OwnedFd;

use rustix::net::{self, AddressFamily, Protocol, RecvFlags, SendFlags, SocketFlags, SocketType};

const HEADER_BYTES: usize = 16;

/// A request's fixed part, followed by its attributes.
pub struct Body(Vec<u8>);

impl Body {
    pub fn new(fields: &[&[u8]]) -> Self {
        Self(fields.concat())
    }

    pub fn of_words(words: &[u32]) -> Self {
        Self(words.iter().flat_map(|word| word.to_ne_bytes()).collect())
    }

    pub fn with(mut self, kind: u16, value: impl AsRef<[u8]>) -> Self {
        let value = value.as_ref();
        self.0.extend((4 + value.len() as u16).to_ne_bytes());
        self.0.extend(kind.to_ne_bytes());
        self.0.extend(value);
        self.0.resize(self.0.len().next_multiple_of(4), 0);
        self
    }

    pub fn with_number(self, kind: u16, value: u32) -> Self {
        self.with(kind, value.to_ne_bytes())
    }

    pub fn with_text(self, kind: u16, value: &str) -> Self {
        self.with(kind, [value.as_bytes(), &[0]].concat())
    }
}

impl AsRef<[u8]> for Body {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

/// A socket in the calling thread's network namespace.
pub struct Netlink(OwnedFd);

impl Netlink {
    /// For links, addresses and filters.
    pub fn open() -> io::Result<Self> {
        Self::speaking(None)
    }

    pub fn for_sockets() -> io::Result<Self> {
        Self::speaking(Some(net::netlink::SOCK_DIAG))
    }

    fn speaking(protocol: Option<Protocol>) -> io::Result<Self> {
        let (family, flags) = (AddressFamily::NETLINK, SocketFlags::CLOEXEC);
        Ok(Self(net::socket_with(family, SocketType::RAW, flags, protocol)?))
    }

    pub fn create(&self, kind: u16, body: Body) -> io::Result<()> {
        self.request(kind, libc::NLM_F_CREATE | libc::NLM_F_EXCL | libc::NLM_F_ACK, body).map(drop)
    }

    pub fn replace(&self, kind: u16, body: Body) -> io::Result<()> {
        self.request(kind, libc::NLM_F_CREATE | libc::NLM_F_REPLACE | libc::NLM_F_ACK, body)
            .map(drop)
    }

    pub fn change(&self, kind: u16, body: Body) -> io::Result<()> {
        self.request(kind, libc::NLM_F_ACK, body).map(drop)
    }

    /// Gives the body of the one reply.
    pub fn get(&self, kind: u16, body: Body) -> io::Result<Vec<u8>> {
        self.request(kind, 0, body)
    }

    /// Asks for a list that will be empty.
    pub fn list_none(&self, kind: u16, body: Body) -> io::Result<()> {
        self.request(kind, libc::NLM_F_DUMP, body).map(drop)
    }

    fn request(&self, kind: u16, flags: libc::c_int, body: Body) -> io::Result<Vec<u8>> {
        let length = (HEADER_BYTES + body.0.len()) as u32;
        let flags = (flags | libc::NLM_F_REQUEST) as u16;
        let header =
            [&length.to_ne_bytes()[..], &kind.to_ne_bytes(), &flags.to_ne_bytes(), &[0; 8]];
        net::send(&self.0, &[header.concat(), body.0].concat(), SendFlags::empty())?;

        let mut reply = vec![0; 8192];
        net::recv(&self.0, &mut reply, RecvFlags::empty())?;
        let body = reply.split_off(HEADER_BYTES);
        let kind = u16::from_ne_bytes([reply[4], reply[5]]).into();
        let is_status = [libc::NLMSG_ERROR, libc::NLMSG_DONE].contains(&kind);
        match i32::from_ne_bytes([body[0], body[1], body[2], body[3]]) {
            status if is_status && status != 0 => Err(io::Error::from_raw_os_error(-status)),
            _ => Ok(body),
        }
    }
}
