//! Locks on files. CRIU takes a process's POSIX locks, and then opens and closes each file that it
//! maps, which drops them. It never sees a lock that only a mapping keeps alive.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;

use rustix::fs::{FlockOperation, StatVfsMountFlags, flock, statvfs};
use serde::{Deserialize, Serialize};

use super::holdings::Holdings;
use super::mappings::Mapping;
use super::processes::{Processes, Slot};
use super::tracer::{Argument, Tracer};
use crate::syscall::checked;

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
                Argument::Number(lock.slot.fd),
                Argument::Number(libc::F_SETLK),
                Argument::Bytes(request.as_flattened()),
            ];
            caller.call(libc::SYS_fcntl, arguments)??;
        }
    }
    Ok(())
}

/// Names each file of a container whose lock is behind no descriptor in the whole fork.
pub fn held_by_mappings(own: &Holdings, fork: &[Holdings]) -> io::Result<Vec<String>> {
    let (mut found, mut seen) = (Vec::new(), HashSet::new());
    for process in own.processes.iter() {
        let maps = process.read("maps")?;
        let mut files = BTreeMap::new();
        for line in maps.lines().filter(|line| line.contains('/')) {
            let Some(mapping) = Mapping::parse(line) else { continue };
            let (_, is_program) = files.entry(mapping.name).or_insert((mapping, false));
            *is_program |= mapping.rights == "r-xp";
        }
        for (name, (Mapping { start, end, .. }, is_program)) in files {
            // Nobody else can open a deleted file, and so meet its lock.
            if is_program || name.ends_with(" (deleted)") || !seen.insert(name.to_owned()) {
                continue;
            }
            let path = process.path(&format!("map_files/{start:x}-{end:x}"));
            for kind in kinds_of_lock(&path)? {
                if !has_descriptor(fork, &path, kind)? {
                    let what = format!("it has locked {name}, mapped it and closed it");
                    found.push(format!("process {:?}: {what}", process.name));
                }
            }
        }
    }
    Ok(found)
}

/// Of those that belong to an open file, as `fdinfo` names them.
fn kinds_of_lock(path: &Path) -> io::Result<Vec<&'static str>> {
    // Other forks share what is read-only.
    if !path.is_file() || statvfs(path)?.f_flag.contains(StatVfsMountFlags::RDONLY) {
        return Ok(Vec::new());
    }
    let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
    let whole = libc::F_WRLCK as i16;
    let mut lock = libc::flock { l_type: whole, l_whence: 0, l_start: 0, l_len: 0, l_pid: 0 };
    // SAFETY: `lock` outlives the call.
    checked(unsafe { libc::fcntl(file.as_raw_fd(), libc::F_OFD_GETLK, &raw mut lock) })?;
    let has_flock = flock(&file, FlockOperation::NonBlockingLockExclusive).is_err();
    // A child that another thread has just forked would keep the lock after the file is closed.
    flock(&file, FlockOperation::Unlock)?;
    let kinds = [("OFDLCK", lock.l_pid == -1), ("FLOCK", has_flock)];
    Ok(kinds.into_iter().filter(|(_, is_held)| *is_held).map(|(kind, _)| kind).collect())
}

fn has_descriptor(fork: &[Holdings], path: &Path, kind: &str) -> io::Result<bool> {
    let identity = |meta: fs::Metadata| (meta.dev(), meta.ino());
    let file = identity(path.metadata()?);
    for holdings in fork {
        for slot in holdings.named("/").map(|descriptor| descriptor.slot) {
            if listed(&holdings.processes.fdinfo(slot)?).any(|lock| lock[0] == kind)
                && identity(holdings.processes.open(slot)?.metadata()?) == file
            {
                return Ok(true);
            }
        }
    }
    Ok(false)
}
