//! A restored Unix connection says that its peer is root. A server asks who its peer is when it
//! takes up a connection, so that matters most on one that it hasn't come to yet.

use std::io;

use rustix::net::{SocketAddrUnix, getpeername, getsockname};

use crate::kernel_state::inspect::{OpenHandles, OpenSocket, sockopt};

/// Whether any who aren't root have connected to a listener.
pub fn has_other_users(listener: &OpenSocket, handles: &OpenHandles) -> io::Result<bool> {
    let address = getsockname(handles.processes.open(listener.slot)?)?;
    for socket in handles.sockets.iter().filter(|socket| socket.family == libc::AF_UNIX) {
        if handles.processes.get(socket.slot.process)?.user != (0, 0)
            && getpeername(handles.processes.open(socket.slot)?) == Ok(Some(address.clone()))
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether it is a server's end, on which something waits from a client that isn't root.
pub fn is_unheard(socket: &OpenSocket, handles: &OpenHandles) -> io::Result<bool> {
    if socket.family != libc::AF_UNIX || !socket.is_connection() || !socket.is_readable() {
        return Ok(false);
    }
    let file = handles.processes.open(socket.slot)?;
    let is_named = !SocketAddrUnix::try_from(getsockname(&file)?)?.is_unnamed();
    // A process id, a user and a group.
    let peer = sockopt::get(&file, libc::SOL_SOCKET, libc::SO_PEERCRED)?;
    Ok(is_named && peer[4..] != [0; 8] && rustix::io::ioctl_fionread(&file)? > 0)
}
