//! POSIX locks. CRIU takes a process's locks, and then opens and closes each file that it maps,
//! which drops them.

use std::io;

use serde::{Deserialize, Serialize};

use crate::kernel_state::inspect::{Argument, FdSlot, OpenHandles, Processes, Tracer};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PosixLock {
    slot: FdSlot,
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

fn posix_locks(processes: &Processes, slot: FdSlot) -> io::Result<Vec<PosixLock>> {
    let lock = |[kind, _, mode, _, _, first, last]: [&str; 7]| {
        let start = first.parse().ok()?;
        let length = last.parse().map_or(0, |last: i64| last - start + 1);
        (kind == "POSIX").then_some(PosixLock {
            slot,
            is_exclusive: mode == "WRITE",
            start,
            length,
        })
    };
    Ok(listed(&processes.fdinfo(slot)?).filter_map(lock).collect())
}

pub fn capture(handles: &OpenHandles) -> io::Result<Vec<PosixLock>> {
    let mut locks = Vec::new();
    for slot in handles.slots("/") {
        locks.extend(posix_locks(&handles.processes, slot)?);
    }
    Ok(locks)
}

pub fn missing(locks: &[PosixLock], processes: &Processes) -> io::Result<Vec<PosixLock>> {
    let mut missing = Vec::new();
    for locks in locks.chunk_by(|a, b| a.slot == b.slot) {
        let held = posix_locks(processes, locks[0].slot)?;
        missing.extend(locks.iter().filter(|lock| !held.contains(lock)).cloned());
    }
    Ok(missing)
}

pub fn repair(locks: &[PosixLock], tracer: &Tracer) -> io::Result<()> {
    for locks in locks.chunk_by(|a, b| a.slot.process == b.slot.process) {
        let caller = tracer.caller(locks[0].slot.process)?;
        for lock in locks {
            let mode = if lock.is_exclusive { libc::F_WRLCK } else { libc::F_RDLCK };
            // A `struct flock`.
            let request = [mode.into(), lock.start, lock.length, 0].map(i64::to_le_bytes);
            let [fd, command] = [lock.slot.fd, libc::F_SETLK].map(i64::from).map(Argument::Number);
            let arguments = [fd, command, Argument::Bytes(request.as_flattened())];
            caller.call(libc::SYS_fcntl, &arguments)??;
        }
    }
    Ok(())
}
