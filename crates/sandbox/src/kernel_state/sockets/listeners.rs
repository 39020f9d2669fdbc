//! A Unix socket tells its clients who made it listen. CRIU does that as root, so a process that
//! is someone else does it again.

use std::io;

use serde::{Deserialize, Serialize};

use crate::criu::FilesImage;
use crate::kernel_state::inspect::{Argument, FdSlot, OpenHandles, Tracer, sockopt};

#[derive(Clone, Serialize, Deserialize)]
pub struct Listener {
    slot: FdSlot,
    backlog: i32,
}

pub fn capture(handles: &OpenHandles, image: &FilesImage) -> io::Result<Vec<Listener>> {
    let mut listeners = Vec::new();
    for socket in &handles.sockets {
        if socket.family != libc::AF_UNIX || !socket.is_listening {
            continue;
        }
        let (file, mut words) = (handles.processes.open(socket.slot)?, [[0; 4]; 3]);
        sockopt::ask(file, libc::SOL_SOCKET, libc::SO_PEERCRED, words.as_flattened_mut())?;
        let [pid, user, group] = words.map(u32::from_ne_bytes);
        if (user, group) == (0, 0) {
            continue;
        }
        let holders = handles.named(&socket.link).filter_map(|descriptor| {
            let process = handles.processes.get(descriptor.slot.process).ok()?;
            (process.user == (user, group)).then_some((process.pid != pid as i32, descriptor.slot))
        });
        if let Some((_, slot)) = holders.min_by_key(|(is_another, _)| *is_another) {
            let backlog =
                image.file(slot.process, slot.fd)?.unix_socket.and_then(|own| own.backlog);
            listeners.push(Listener { slot, backlog: backlog.unwrap_or_default() as i32 });
        }
    }
    Ok(listeners)
}

pub fn repair(listeners: &[Listener], tracer: &Tracer) -> io::Result<()> {
    for &Listener { slot, backlog } in listeners {
        let arguments = [slot.fd, backlog].map(i64::from).map(Argument::Number);
        tracer.caller(slot.process)?.call(libc::SYS_listen, &arguments)??;
    }
    Ok(())
}
