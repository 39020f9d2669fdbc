//! Locks on files that were mapped and then closed, as the JVM's file of counters is. Only the
//! mapping keeps such a lock alive, and CRIU looks for locks behind descriptors.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;

use rustix::fs::{FlockOperation, StatVfsMountFlags, flock, statvfs};
use serde::{Deserialize, Serialize};

use super::locks;
use crate::kernel_state::inspect::Argument::{Bytes, Number};
use crate::kernel_state::inspect::{OpenHandles, Process, Tracer};
use crate::system::{ProcMapping, checked};

/// An `flock` on a file that has one mapping, a shared one.
#[derive(Clone, Serialize, Deserialize)]
pub struct MappedLock {
    process: i32,
    path: String,
    is_writable: bool,
    /// `LOCK_SH` or `LOCK_EX`.
    mode: i32,
    start: u64,
    end: u64,
    offset: u64,
    protection: i32,
}

/// Also gives a reason for each that can't be put back. It opens files, which watchers see.
pub fn find(own: &OpenHandles, fork: &[OpenHandles]) -> io::Result<(Vec<MappedLock>, Vec<String>)> {
    let maps = own.processes.iter().map(|process| Ok((process, process.read("maps")?)));
    let maps = maps.collect::<io::Result<Vec<_>>>()?;
    let (mut files, mut programs) = (BTreeMap::<_, Vec<_>>::new(), HashSet::new());
    for (process, maps) in &maps {
        for mapping in maps.lines().filter(|line| line.contains('/')).filter_map(ProcMapping::parse)
        {
            programs.extend((mapping.rights == "r-xp").then_some(mapping.name));
            files.entry(mapping.name).or_default().push((*process, mapping));
        }
    }
    // Nobody else can open a deleted file, and so meet its lock.
    files.retain(|name, _| !programs.contains(name) && !name.ends_with(" (deleted)"));
    let (mut found, mut reasons) = (Vec::new(), Vec::new());
    for (name, mut mappings) in files {
        // The one that writes is taken to hold the lock, and the others to look on, as `jstat` does.
        if mappings.iter().any(|(_, mapping)| mapping.rights == "rw-s") {
            mappings.retain(|(_, mapping)| mapping.rights == "rw-s");
        }
        let (process, mapping) = mappings[0];
        let path = process.path(&format!("map_files/{:x}-{:x}", mapping.start, mapping.end));
        let (mode, has_range) = locks_on(&path)?;
        let is_lost = |kind| has_descriptor(fork, &path, kind).map(|has| !has);
        let mode = match mode {
            Some(mode) if is_lost("FLOCK")? => Some(mode),
            _ => None,
        };
        let is_plain = mappings.len() == 1 && mapping.rights.ends_with('s');
        if (has_range && is_lost("OFDLCK")?) || (mode.is_some() && !is_plain) {
            let what = format!("it has locked {name}, mapped it and closed it");
            reasons.push(own.blame(process.id, &what));
        } else if let Some(mode) = mode {
            found.push(MappedLock::new(process, mapping, &path, mode)?);
        }
    }
    Ok((found, reasons))
}

/// Each process does again what it did, in the same place.
pub fn repair(all: &[MappedLock], tracer: &Tracer) -> io::Result<()> {
    for lock in all {
        let caller = tracer.caller(lock.process)?;
        let path = [lock.path.as_bytes(), b"\0"].concat();
        let access = if lock.is_writable { libc::O_RDWR } else { libc::O_RDONLY };
        let arguments = [Number(libc::AT_FDCWD.into()), Bytes(&path), Number(access.into())];
        let fd = caller.call(libc::SYS_openat, &arguments)??;
        caller.call(libc::SYS_flock, &[fd, (lock.mode | libc::LOCK_NB).into()].map(Number))??;
        let [start, length, offset] =
            [lock.start, lock.end - lock.start, lock.offset].map(|n| n as i64);
        let flags = (libc::MAP_SHARED | libc::MAP_FIXED).into();
        let arguments = [start, length, lock.protection.into(), flags, fd, offset];
        caller.call(libc::SYS_mmap, &arguments.map(Number))??;
        caller.call(libc::SYS_close, &[Number(fd)])??;
    }
    Ok(())
}

impl MappedLock {
    /// `link` is the mapping's entry in /proc, whose mode tells how the file was opened.
    fn new(process: &Process, mapping: ProcMapping, link: &Path, mode: i32) -> io::Result<Self> {
        let ProcMapping { start, end, rights, offset, name } = mapping;
        let bits = [('r', libc::PROT_READ), ('w', libc::PROT_WRITE), ('x', libc::PROT_EXEC)];
        let granted = bits.into_iter().filter(|(right, _)| rights.contains(*right));
        Ok(Self {
            process: process.id,
            path: name.into(),
            is_writable: link.symlink_metadata()?.mode() & libc::S_IWUSR != 0,
            mode,
            start,
            end,
            offset,
            protection: granted.map(|(_, bit)| bit).sum(),
        })
    }
}

/// The mode of any `flock` on a file, and whether it has an OFD lock.
fn locks_on(path: &Path) -> io::Result<(Option<i32>, bool)> {
    // Other forks share what is read-only.
    if !path.is_file() || statvfs(path)?.f_flag.contains(StatVfsMountFlags::RDONLY) {
        return Ok((None, false));
    }
    let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
    let whole = libc::F_WRLCK as i16;
    let mut range = libc::flock { l_type: whole, l_whence: 0, l_start: 0, l_len: 0, l_pid: 0 };
    // SAFETY: `range` outlives the call.
    checked(unsafe { libc::fcntl(file.as_raw_fd(), libc::F_OFD_GETLK, &raw mut range) })?;
    let is_barred = |operation| flock(&file, operation).is_err();
    let mode = match is_barred(FlockOperation::NonBlockingLockShared) {
        true => Some(libc::LOCK_EX),
        false => is_barred(FlockOperation::NonBlockingLockExclusive).then_some(libc::LOCK_SH),
    };
    // A child that another thread has just forked would keep the lock after the file is closed.
    flock(&file, FlockOperation::Unlock)?;
    Ok((mode, range.l_pid == -1))
}

/// `kind` is as `fdinfo` names it.
fn has_descriptor(fork: &[OpenHandles], path: &Path, kind: &str) -> io::Result<bool> {
    let identity = |meta: fs::Metadata| (meta.dev(), meta.ino());
    let file = identity(path.metadata()?);
    for handles in fork {
        for slot in handles.slots("/") {
            if identity(handles.processes.open(slot)?.metadata()?) == file
                && locks::listed(&handles.processes.fdinfo(slot)?).any(|lock| lock[0] == kind)
            {
                return Ok(true);
            }
        }
    }
    Ok(false)
}
