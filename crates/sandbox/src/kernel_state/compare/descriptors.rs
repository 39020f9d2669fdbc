//! Describes open files and sockets.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use libc::*;
use rustix::io::ioctl_fionread;
use rustix::net::{SocketAddrUnix, getpeername, getsockname};

use super::description::{Description, HIDDEN};
use crate::kernel_state::events::edges::EpollTarget;
use crate::kernel_state::files::locks;
use crate::kernel_state::inspect::{FdSlot, OpenHandles, OpenSocket, sockopt};
use crate::kernel_state::sockets::socket_options;

/// The options that CRIU keeps. The kernel sizes the buffers of a connection as it goes.
#[rustfmt::skip]
const OPTIONS: [(i32, &[i32]); 3] = [
    (SOL_SOCKET, &[
        SO_REUSEADDR, SO_REUSEPORT, SO_KEEPALIVE, SO_LINGER, SO_RCVTIMEO, SO_SNDTIMEO, SO_RCVLOWAT,
        SO_BROADCAST, SO_OOBINLINE, SO_PASSCRED, SO_PRIORITY, SO_BINDTODEVICE,
    ]),
    (SOL_TCP, &[TCP_NODELAY, TCP_CORK, TCP_KEEPIDLE, TCP_KEEPINTVL, TCP_KEEPCNT]),
    (SOL_IPV6, &[IPV6_RECVPKTINFO]),
];
/// The kernel's `O_LARGEFILE`, which means nothing with 64 bits.
const LARGE_FILE: u32 = if cfg!(target_arch = "aarch64") { 0o400000 } else { 0o100000 };
const ONLY_TO_OPEN: u32 = LARGE_FILE | (O_DIRECTORY | O_NOFOLLOW | O_TMPFILE) as u32;

pub fn describe(handles: &OpenHandles, facts: &mut Description) -> io::Result<()> {
    let name = |FdSlot { process, fd }| {
        let name = &handles.processes.get(process)?.name;
        io::Result::Ok(format!("process {process} ({name}) descriptor {fd}"))
    };
    let mut first_holders = HashMap::new();
    for descriptor in &handles.descriptors {
        let (slot, link) = (descriptor.slot, &descriptor.link);
        let (name, file) = (name(slot)?, handles.processes.open(slot)?);
        match link.split_once(":[") {
            Some((kind @ ("pipe" | "socket"), _)) => {
                let FdSlot { process, fd } = first_holders.entry(link).or_insert(slot);
                facts.add(&name, format!("the {kind} at {fd} of {process}"));
            }
            _ => facts.add(&name, link),
        }
        let meta = file.metadata()?;
        facts.add(
            format!("{name} owner"),
            format!("{}:{} {:o}", meta.uid(), meta.gid(), meta.mode()),
        );
        if let Ok(size) = rustix::pipe::fcntl_getpipe_size(&file) {
            facts.add(format!("{name} bytes"), format!("{} of {size}", ioctl_fionread(&file)?));
        }
        let fdinfo = handles.processes.fdinfo(slot)?;
        let mut lines: Vec<_> = fdinfo.lines().filter_map(lasting_part).collect();
        lines.extend(locks::listed(&fdinfo).map(|[kind, state, mode, _, _, first, last]| {
            [kind, state, mode, first, last].join(" ")
        }));
        lines.sort();
        facts.add(format!("{name} fdinfo"), lines.join(", "));
    }
    for socket in &handles.sockets {
        let file = handles.processes.open(socket.slot)?;
        let root = handles.processes.agent()?.path("root");
        describe_socket(socket, &file, &root, &name(socket.slot)?, facts);
    }
    Ok(())
}

fn lasting_part(line: &str) -> Option<String> {
    let words: Vec<_> = line.split_whitespace().collect();
    match words[..] {
        ["mnt_id:" | "ino:" | "lock:" | "eventfd-id:" | "Pid:" | "ticks:" | "it_value:", ..] => {
            None
        }
        ["flags:", flags] => u32::from_str_radix(flags, 8)
            .ok()
            .map(|flags| format!("flags {:o}", flags & !ONLY_TO_OPEN)),
        ["NSpid:", _, ref inner @ ..] => Some(format!("pid {inner:?}")),
        // The kernel adds these two to every target, but for a one-shot that has fired.
        ["tfd:", ..] => EpollTarget::parse(line).map(|EpollTarget { fd, events, data }| {
            format!("target {fd} {:x} {data:x}", events | (EPOLLERR | EPOLLHUP) as u32)
        }),
        ["inotify", watch, _, _, mask, ..] => Some(format!("{watch} {mask}")),
        _ => Some(words.join(" ")),
    }
}

fn describe_socket(
    socket: &OpenSocket,
    file: &File,
    root: &Path,
    name: &str,
    facts: &mut Description,
) {
    let OpenSocket { family, kind, protocol, is_listening, .. } = *socket;
    // To netlink the two kinds are the same, and its addresses are of no meaning.
    let kind = if family == AF_NETLINK { SOCK_RAW } else { kind };
    facts.add(format!("{name} sort"), format!("{family} {kind} {protocol} {is_listening}"));
    let is_unix_connection = family == AF_UNIX && kind != SOCK_DGRAM && !is_listening;
    if family != AF_NETLINK && !is_unix_connection {
        let address = getsockname(file);
        let unix = address.clone().and_then(SocketAddrUnix::try_from).ok();
        let path = unix.as_ref().and_then(|unix| unix.path_bytes()?.strip_prefix(b"/"));
        // A socket that has been moved may take its new path for a name.
        let has_moved = path.is_some_and(|path| !root.join(OsStr::from_bytes(path)).exists());
        let address = if has_moved { HIDDEN.into() } else { format!("{address:?}") };
        facts.add(format!("{name} address"), address);
    }
    // To bind a connection sets this, and then it means nothing.
    if family == AF_INET6 && (is_listening || (kind != SOCK_STREAM && getpeername(file).is_err())) {
        let is_only = sockopt::number(file, SOL_IPV6, IPV6_V6ONLY);
        facts.add(format!("{name} is for IPv6 only"), format!("{is_only:?}"));
    }
    // TCP goes on moving bytes, and ending connections, once the network is back.
    if !(socket.is_internet() && kind == SOCK_STREAM) {
        facts.add(format!("{name} is connected"), getpeername(file).is_ok().to_string());
        facts.add(format!("{name} unread"), format!("{:?}", ioctl_fionread(file)));
        let sizes = [SO_RCVBUF, SO_SNDBUF].map(|size| sockopt::number(file, SOL_SOCKET, size).ok());
        facts.add(format!("{name} buffers"), format!("{sizes:?}"));
    }
    let kept = OPTIONS.iter().flat_map(|(level, names)| names.iter().map(|&name| (*level, name)));
    for (level, option) in kept.chain(socket_options::names_for(socket)) {
        if let Ok(value) = sockopt::get(file, level, option) {
            facts.add(format!("{name} option {option} of level {level}"), format!("{value:?}"));
        }
    }
}
