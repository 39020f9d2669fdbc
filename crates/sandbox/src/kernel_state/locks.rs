//! POSIX locks. CRIU takes a process's locks, and then opens and closes each file that it maps,
//! which drops them.

use std::io;

use serde::{Deserialize, Serialize};

use super::holdings::Holdings;
use super::processes::{Processes, Slot};
use super::tracer::{Argument, Tracer};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Lock {
    slot: Slot,
    is_exclusive: bool,
    start: i64,
    /// 0 reaches to any end.
    length: i64,
}

/// The words of each lock's line in a descriptor's `fdinfo`: its kind, its state, its mode, its
/// process, its file, its first byte and its last.
pub fn listed(fdinfo: &str) -> impl Iterator<Item = [&str; 7]> {
    fdinfo.lines().filter_map(|line| {
        line.strip_prefix("lock:")?.split_whitespace().skip(1).collect::<Vec<_>>().try_into().ok()
    })
}

fn posix_locks(processes: &Processes, slot: Slot) -> io::Result<Vec<Lock>> {
    let lock = |[kind, _, mode, _, _, first, last]: [&str; 7]| {
        let start = first.parse().ok()?;
        let length = last.parse().map_or(0, |last: i64| last - start + 1);
        (kind == "POSIX").then_some(Lock { slot, is_exclusive: mode == "WRITE", start, length })
    };
    Ok(listed(&processes.fdinfo(slot)?).filter_map(lock).collect())
}

pub fn capture(holdings: &Holdings) -> io::Result<Vec<Lock>> {
    let mut locks = Vec::new();
    for descriptor in holdings.named("/") {
        locks.extend(posix_locks(&holdings.processes, descriptor.slot)?);
    }
    Ok(locks)
}

pub fn missing<'a>(locks: &'a [Lock], processes: &Processes) -> io::Result<Vec<&'a Lock>> {
    let mut missing = Vec::new();
    for locks in locks.chunk_by(|a, b| a.slot == b.slot) {
        let held = posix_locks(processes, locks[0].slot)?;
        missing.extend(locks.iter().filter(|lock| !held.contains(lock)));
    }
    Ok(missing)
}

pub fn repair(locks: &[&Lock], processes: &Processes, tracer: &Tracer) -> io::Result<()> {
    for locks in locks.chunk_by(|a, b| a.slot.process == b.slot.process) {
        let caller = tracer.caller(processes.get(locks[0].slot.process)?)?;
        for lock in locks {
            let mode = if lock.is_exclusive { libc::F_WRLCK } else { libc::F_RDLCK };
            // A `struct flock`.
            let request = [mode.into(), lock.start, lock.length, 0].map(i64::to_le_bytes);
            let arguments = [
                Argument::Number(lock.slot.fd.into()),
                Argument::Number(libc::F_SETLK.into()),
                Argument::Bytes(request.as_flattened()),
            ];
            caller.call(libc::SYS_fcntl, arguments)??;
        }
    }
    Ok(())
}
