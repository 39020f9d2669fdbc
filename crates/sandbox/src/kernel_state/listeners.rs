//! A Unix socket tells its clients who made it listen. CRIU does that as root, so a process that
//! is someone else does it again.

use std::io;

use serde::{Deserialize, Serialize};

use super::holdings::Holdings;
use super::processes::{Processes, Slot};
use super::sockopt;
use super::tracer::{Argument, Tracer};
use crate::criu::FilesImage;

#[derive(Clone, Serialize, Deserialize)]
pub struct Listener {
    slot: Slot,
    backlog: i32,
}

pub fn capture(holdings: &Holdings, image: &FilesImage) -> io::Result<Vec<Listener>> {
    let mut listeners = Vec::new();
    for socket in &holdings.sockets {
        if socket.family != libc::AF_UNIX || !socket.is_listening {
            continue;
        }
        let (file, mut words) = (holdings.processes.open(socket.slot)?, [[0; 4]; 3]);
        sockopt::ask(file, libc::SOL_SOCKET, libc::SO_PEERCRED, words.as_flattened_mut())?;
        let [pid, user, group] = words.map(u32::from_ne_bytes);
        if (user, group) == (0, 0) {
            continue;
        }
        let holders = holdings.named(&socket.link).filter_map(|descriptor| {
            let process = holdings.processes.get(descriptor.slot.process).ok()?;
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

pub fn repair(listeners: &[Listener], processes: &Processes, tracer: &Tracer) -> io::Result<()> {
    for &Listener { slot, backlog } in listeners {
        let arguments = [slot.fd, backlog].map(i64::from).map(Argument::Number);
        tracer.caller(processes.get(slot.process)?)?.call(libc::SYS_listen, arguments)??;
    }
    Ok(())
}
