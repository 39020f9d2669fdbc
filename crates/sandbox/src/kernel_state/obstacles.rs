//! Finds what a snapshot would lose in silence, and can't be put back.

use std::io;
use std::time::Duration;

use rustix::event::PollFlags;
use rustix::net::{RecvFlags, getpeername, recv};

use super::files::watchers;
use super::inspect::{FdSlot, OpenHandles, OpenSocket, Process, sockopt};
use super::ipc::message_queues;
use super::sockets::datagrams::DatagramQueue;
use super::sockets::{peek, peers};
use super::timers::wall_timers;
use crate::system::call;

/// How long a process gets to read what waits for it.
const READING: Duration = Duration::from_secs(5);
/// CRIU keeps such a connection unless bytes wait in it, and else says so.
const ACCEPTING: Duration = Duration::from_millis(200);
/// A fork would lose the error, but a connection may lie in a pool with it for hours.
const NOTICING: Duration = Duration::from_millis(20);
const STRANGER: &str = "it doesn't accept a Unix connection, whose user a fork would take for root";
const EMPTY: &str = "it doesn't read an empty message on a Unix socket";

/// How long it gets to be read, and what to say if it isn't.
type Unread = (Duration, &'static str);

/// Something that may go away if its container runs on.
pub struct Obstacle {
    pub patience: Duration,
    /// Why there can be no snapshot if it stays. Without one, it is worth a try.
    pub reason: Option<String>,
}

impl Obstacle {
    pub fn unread(reason: String) -> Self {
        Self { patience: READING, reason: Some(reason) }
    }
}

pub fn passing(handles: &OpenHandles) -> io::Result<Vec<Obstacle>> {
    let blame = |slot: FdSlot, what| Some(handles.blame(slot.process, what));
    let mut found = Vec::new();
    for slot in watchers::with_unread_events(handles)? {
        let reason = blame(slot, "it doesn't read its inotify events");
        found.push(Obstacle { patience: READING, reason });
    }
    for process in handles.processes.iter().filter(|process| shares_parents_memory(process)) {
        let reason = handles.blame(process.id, "it stays between vfork and exec");
        found.push(Obstacle { patience: READING, reason: Some(reason) });
    }
    for socket in &handles.sockets {
        if socket.family == libc::AF_UNIX && socket.is_listening && socket.is_readable() {
            found.push(match peers::has_other_users(socket, handles)? {
                true => Obstacle { patience: READING, reason: blame(socket.slot, STRANGER) },
                false => Obstacle { patience: ACCEPTING, reason: None },
            });
        } else if socket.has_error() && is_error_lost(socket, handles)? {
            let reason = blame(socket.slot, "it doesn't read the error on a socket");
            found.push(Obstacle { patience: READING, reason });
        } else if socket.is_connection() && socket.has_error() {
            found.push(Obstacle { patience: NOTICING, reason: None });
        } else if let Some((patience, what)) = unread(socket, handles)? {
            found.push(Obstacle { patience, reason: blame(socket.slot, what) });
        } else if peers::is_unheard(socket, handles)? || awaits_descriptors(socket, handles)? {
            found.push(Obstacle { patience: ACCEPTING, reason: None });
        }
    }
    Ok(found)
}

/// The reasons that waiting doesn't change.
pub fn lasting(own: &OpenHandles) -> io::Result<Vec<String>> {
    let mut reasons = Vec::new();
    for (process, name) in message_queues::open_ones(own)? {
        reasons.push(own.blame(process, &format!("it has the POSIX message queue {name} open")));
    }
    for (process, name) in watchers::of_deleted_files(own)? {
        reasons.push(own.blame(process, &format!("it watches {name}, which is deleted")));
    }
    for process in wall_timers::silent_ones(own) {
        reasons.push(own.blame(process, "it has a wall-clock timer that sends no signal"));
    }
    Ok(reasons)
}

/// CRIU can't always send those again, and they get none of the repairs.
fn awaits_descriptors(socket: &OpenSocket, handles: &OpenHandles) -> io::Result<bool> {
    let may = socket.family == libc::AF_UNIX && socket.is_readable();
    Ok(may && handles.processes.has_descriptors(socket.slot)?)
}

/// Whether a fork would have no sign of it. A connection that was reset is at least closed.
fn is_error_lost(socket: &OpenSocket, handles: &OpenHandles) -> io::Result<bool> {
    /// The place in `struct tcp_info` of the options that the two ends have agreed on.
    const AGREED: usize = 5;
    let file = handles.processes.open(socket.slot)?;
    let is_on = |level, name| sockopt::number(&file, level, name).is_ok_and(|value| value != 0);
    Ok(if socket.is_connection() {
        // A `connect` that has failed would seem to have worked.
        socket.is_internet() && sockopt::get(&file, libc::SOL_TCP, libc::TCP_INFO)?[AGREED] == 0
    } else {
        !socket.is_udp()
            || is_on(libc::SOL_IP, libc::IP_RECVERR)
            || is_on(libc::SOL_IPV6, libc::IPV6_RECVERR)
    })
}

/// Its parent then waits where no tracer can stop it.
pub(super) fn shares_parents_memory(process: &Process) -> bool {
    const KCMP_VM: usize = 1;
    let arguments = [process.pid as usize, process.parent as usize, KCMP_VM];
    // SAFETY: it takes no pointer.
    matches!(unsafe { call(libc::SYS_kcmp, arguments) }, Ok(0))
}

fn unread(socket: &OpenSocket, handles: &OpenHandles) -> io::Result<Option<Unread>> {
    let what = match socket.kind {
        libc::SOCK_STREAM if socket.ready.contains(PollFlags::PRI) => "it doesn't read urgent data",
        libc::SOCK_STREAM => return Ok(None),
        _ if !socket.is_readable() || socket.is_listening => return Ok(None),
        _ if socket.family == libc::AF_NETLINK => "it doesn't read its netlink messages",
        _ if socket.family == libc::AF_UNIX => return unread_messages(socket, handles),
        _ if !socket.is_udp() => "it doesn't read the packets on a raw socket",
        _ if DatagramQueue::of(socket, &handles.processes)?.has_broadcast() => {
            "it doesn't read a multicast or broadcast datagram"
        }
        _ => return Ok(None),
    };
    Ok(Some((READING, what)))
}

/// CRIU takes an empty message for the last, and sends the others again from one socket.
fn unread_messages(socket: &OpenSocket, handles: &OpenHandles) -> io::Result<Option<Unread>> {
    let file = handles.processes.open(socket.slot)?;
    let has_ended = socket.kind == libc::SOCK_SEQPACKET && socket.ready.contains(PollFlags::RDHUP);
    let first = recv(&file, &mut [0u8; 1], RecvFlags::PEEK | RecvFlags::DONTWAIT);
    if !has_ended && first == Ok((0, 0)) {
        return Ok(Some((READING, EMPTY)));
    }
    let messages = peek::all(&file, |message| !message.bytes.is_empty())?;
    Ok(if !has_ended && messages.iter().any(|message| message.bytes.is_empty()) {
        // Behind another, a second look wouldn't show it.
        Some((Duration::ZERO, EMPTY))
    } else if getpeername(&file).is_err() && messages.iter().any(|each| each.sender.len() > 2) {
        Some((READING, "it doesn't read a datagram from a named Unix socket"))
    } else {
        None
    })
}
