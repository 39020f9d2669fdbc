//! Turns a command's connections to the environment towards a listener of the runner's.
//!
//! A program on the commands' cgroup sees each `connect`. It notes the caller's group and where
//! that wanted to go under a *ticket*, which is a random loopback address, and sends the connection
//! to that address. A ticket is good for one connection, so nobody else on the host gets through.

use std::collections::BTreeSet;
use std::io;
use std::net::{IpAddr, Ipv4Addr, TcpListener, TcpStream};
use std::os::fd::AsRawFd;
use std::time::Duration;

use forkspec_model::{Annotate, Context, Result};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::GroupId;
use crate::network::tcp;
use crate::system::bpf::Operation::{And, Or, Set};
use crate::system::bpf::{CURRENT_CGROUP, Map, Program, RESULT, Register, STACK};
use crate::system::{Cgroup, checked};

/// The first two bytes of the addresses that stand for the environment's names.
const NAMES: [u8; 2] = [127, 77];
const CONNECT_4: u32 = 10;
const CONNECT_6: u32 = 11;
const SEND_DATAGRAM_4: u32 = 14;
const RANDOM: u32 = 7;

const SCRATCH: Register = Register(1);
const CALL: Register = Register(6);
const ADDRESS: Register = Register(7);
const PORT: Register = Register(8);
// Fields of `struct bpf_sock_addr`.
const WANTED_4: (Register, i16) = (CALL, 4);
const WANTED_6: [(Register, i16); 4] = [(CALL, 8), (CALL, 12), (CALL, 16), (CALL, 20)];
const WANTED_PORT: (Register, i16) = (CALL, 24);
const SOCKET_TYPE: (Register, i16) = (CALL, 32);
// On the stack: a ticket, and its group, address and port.
const TICKET: i16 = -24;
const NOTE: i16 = -16;

pub struct Redirect {
    listener: TcpListener,
    tickets: Map,
    /// The groups that have connected to a server which the run didn't start.
    outside: Map,
}

pub struct Arrival {
    pub stream: TcpStream,
    pub group: GroupId,
    pub destination: Destination,
    pub port: u16,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Destination {
    Localhost,
    /// By the number that [`stand_in`] was given.
    Name(u16),
}

/// The address that a command is to be given for one of the environment's names.
pub fn stand_in(number: u16) -> Ipv4Addr {
    let [high, low] = (number + 1).to_be_bytes();
    Ipv4Addr::new(NAMES[0], NAMES[1], high, low)
}

impl Redirect {
    pub(super) fn attach(cgroup: &Cgroup, published: &[u16]) -> Result<Self> {
        let listener = listen_on_loopback().context("could not listen on loopback")?;
        let hosts = tcp::list(std::process::id() as i32).into_iter().filter(|it| it.is_listening());
        let hosts: BTreeSet<_> = hosts.map(|socket| socket.local.port()).collect();
        let attach = || {
            let redirect = Self { listener, tickets: Map::new(4, 16)?, outside: Map::new(8, 8)? };
            for hook in [CONNECT_4, CONNECT_6, SEND_DATAGRAM_4] {
                redirect.program(hook, published, &hosts)?.attach(&cgroup.open()?, hook)?;
            }
            io::Result::Ok(redirect)
        };
        attach()
            .context("could not lead the command's connections to its forks")
            .help("`forkspec run` needs a kernel with CONFIG_CGROUP_BPF, and the bpf system call")
    }

    /// The next connection, unless none comes in time.
    pub fn accept(&self, limit: Duration) -> Option<Arrival> {
        let limit = Timespec::try_from(limit).ok()?;
        poll(&mut [PollFd::new(&self.listener, PollFlags::IN)], Some(&limit)).ok()?;
        let (stream, _) = self.listener.accept().ok()?;
        let IpAddr::V4(ticket) = stream.local_addr().ok()?.ip() else { return None };
        // SAFETY: these are the lengths that the map was made with.
        let note: [u8; 16] = unsafe { self.tickets.remove(&ticket.octets()) }?;
        let [group @ .., a, b, c, d, high, low, _, _] = note;
        let destination = match [a, b] == NAMES {
            true => Destination::Name(u16::from_be_bytes([c, d]).checked_sub(1)?),
            false => Destination::Localhost,
        };
        let (group, port) = (GroupId(u64::from_le_bytes(group)), u16::from_be_bytes([high, low]));
        Some(Arrival { stream, group, destination, port })
    }

    /// Whether the group has connected, since the last call, to another machine or to a server that
    /// was on the host before the run.
    pub fn has_gone_outside(&self, group: GroupId) -> bool {
        // SAFETY: these are the lengths that the map was made with.
        unsafe { self.outside.remove::<8>(&group.0.to_le_bytes()) }.is_some()
    }

    /// Addresses and ports are in the network's byte order throughout.
    fn program(&self, hook: u32, published: &[u16], hosts: &BTreeSet<u16>) -> io::Result<Program> {
        let word = u32::from_le_bytes;
        let (localhost, mapped) = (word([127, 0, 0, 1]), word([0, 0, 255, 255]));
        let mut p = Program::default();
        p.copy(CALL, Register(1));
        p.read(PORT, WANTED_PORT);
        if hook == CONNECT_6 {
            for field in &WANTED_6[..2] {
                p.read(SCRATCH, *field);
                p.jump_unless(SCRATCH, 0, "elsewhere");
            }
            p.read(SCRATCH, WANTED_6[2]);
            p.read(ADDRESS, WANTED_6[3]);
            p.jump_if(SCRATCH, mapped, "as IPv4");
            p.jump_unless(SCRATCH, 0, "elsewhere");
            p.jump_unless(ADDRESS, word([0, 0, 0, 1]), "as IPv4");
            p.apply(Set, ADDRESS, localhost);
            p.label("as IPv4");
        } else {
            p.read(ADDRESS, WANTED_4);
        }
        p.copy(SCRATCH, ADDRESS);
        p.apply(And, SCRATCH, 0xffff);
        p.jump_if(SCRATCH, word([NAMES[0], NAMES[1], 0, 0]), "to a name");
        p.apply(And, SCRATCH, 0xff);
        p.jump_if(ADDRESS, 0, "to localhost");
        p.jump_unless(SCRATCH, 127, "elsewhere");

        p.label("to localhost");
        unless_stream(&mut p, "leave it");
        published.iter().for_each(|port| p.jump_if(PORT, port.to_be().into(), "issue a ticket"));
        hosts.iter().for_each(|port| p.jump_if(PORT, port.to_be().into(), "elsewhere"));
        p.jump("leave it");

        p.label("elsewhere");
        unless_stream(&mut p, "leave it");
        p.call(CURRENT_CGROUP);
        p.write_wide((STACK, NOTE), RESULT);
        p.insert(&self.outside, NOTE, NOTE);
        p.jump("leave it");

        // A datagram must not reach a server of the host's. At our port, none listens for it.
        p.label("to a name");
        p.read(SCRATCH, SOCKET_TYPE);
        p.jump_if(SCRATCH, libc::SOCK_STREAM as u32, "issue a ticket");
        p.apply(Set, ADDRESS, localhost);
        p.jump("turn it");

        p.label("issue a ticket");
        p.call(CURRENT_CGROUP);
        p.write_wide((STACK, NOTE), RESULT);
        p.write((STACK, NOTE + 8), ADDRESS);
        p.write((STACK, NOTE + 12), PORT);
        for _try in 0..4 {
            p.call(RANDOM);
            p.copy(ADDRESS, RESULT);
            p.apply(And, ADDRESS, word([0, 63, 255, 255]));
            p.apply(Or, ADDRESS, word([127, 128, 0, 0]));
            p.write((STACK, TICKET), ADDRESS);
            p.insert(&self.tickets, TICKET, NOTE);
            p.jump_if(RESULT, 0, "turn it");
        }
        p.exit(0);

        p.label("turn it");
        p.apply(Set, SCRATCH, self.listener.local_addr()?.port().to_be().into());
        p.write(WANTED_PORT, SCRATCH);
        if hook == CONNECT_6 {
            p.apply(Set, SCRATCH, mapped);
            p.write(WANTED_6[2], SCRATCH);
        }
        p.write(if hook == CONNECT_6 { WANTED_6[3] } else { WANTED_4 }, ADDRESS);
        p.label("leave it");
        p.exit(1);
        Ok(p)
    }
}

fn unless_stream(program: &mut Program, label: &'static str) {
    program.read(SCRATCH, SOCKET_TYPE);
    program.jump_unless(SCRATCH, libc::SOCK_STREAM as u32, label);
}

/// At every loopback address, and at no other.
fn listen_on_loopback() -> io::Result<TcpListener> {
    use rustix::net::{AddressFamily, SocketFlags, SocketType, bind, listen, socket_with};
    let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
    let socket = socket_with(AddressFamily::INET, SocketType::STREAM, flags, None)?;
    let (level, option) = (libc::SOL_SOCKET, libc::SO_BINDTODEVICE);
    // SAFETY: the name has the length that is given.
    checked(unsafe {
        libc::setsockopt(socket.as_raw_fd(), level, option, c"lo".as_ptr().cast(), 3)
    })?;
    bind(&socket, &std::net::SocketAddrV4::new(Ipv4Addr::UNSPECIFIED, 0))?;
    listen(&socket, 4096)?;
    Ok(socket.into())
}
