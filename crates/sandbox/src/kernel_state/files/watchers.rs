//! inotify. A snapshot is taken when no event is unread, so any that waits after a dump or a
//! restore is their own doing. CRIU also forgets the flags of a watch.

use std::ffi::OsStr;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;

use rustix::fs::inotify::{WatchFlags, add_watch};
use rustix::io::ioctl_fionread;
use serde::{Deserialize, Serialize};

use crate::criu::FilesImage;
use crate::kernel_state::inspect::{FdSlot, OpenHandles, Processes, count_watches, enter};

#[derive(Clone, Serialize, Deserialize)]
pub struct Watcher {
    slot: FdSlot,
    count: usize,
    /// The paths and masks of its watches that have flags.
    flagged: Vec<(Vec<u8>, u32)>,
}

pub fn with_unread_events(handles: &OpenHandles) -> io::Result<Vec<FdSlot>> {
    let mut found = Vec::new();
    for &(slot, _) in &handles.watchers {
        if ioctl_fionread(handles.processes.open(slot)?)? > 0 {
            found.push(slot);
        }
    }
    Ok(found)
}

/// Their processes, with the files' names. CRIU would give the fork a watch on its parent's file.
pub fn of_deleted_files(handles: &OpenHandles) -> io::Result<Vec<(i32, &str)>> {
    let (mut found, mut deleted) = (Vec::new(), Vec::new());
    if handles.watchers.is_empty() {
        return Ok(found);
    }
    for descriptor in handles.named("/").filter(|file| !file.link.starts_with("/memfd:")) {
        if let Some(name) = descriptor.link.strip_suffix(" (deleted)") {
            let meta = handles.processes.open(descriptor.slot)?.metadata()?;
            deleted.extend((meta.nlink() == 0).then(|| (format!(" ino:{:x} ", meta.ino()), name)));
        }
    }
    for &(slot, _) in handles.watchers.iter().filter(|_| !deleted.is_empty()) {
        let watches = handles.processes.fdinfo(slot)?;
        let watched = deleted.iter().filter(|(inode, _)| watches.contains(inode));
        found.extend(watched.map(|(_, name)| (slot.process, *name)));
    }
    Ok(found)
}

pub fn capture(handles: &OpenHandles, image: &FilesImage) -> io::Result<Vec<Watcher>> {
    let watcher = |&(slot, count): &(FdSlot, usize)| {
        let watches = image.file(slot.process, slot.fd)?.inotify.unwrap_or_default().watches;
        let flagged = watches
            .into_iter()
            .filter(|watch| watch.mask & (libc::IN_ONESHOT | libc::IN_EXCL_UNLINK) != 0)
            .map(|watch| (watch.target.path, watch.mask));
        Ok(Watcher { slot, count, flagged: flagged.collect() })
    };
    handles.watchers.iter().map(watcher).collect()
}

/// It comes after all that touches a file.
pub fn repair(watchers: &[Watcher], processes: &Processes) -> io::Result<()> {
    for Watcher { slot, count, flagged } in watchers {
        if count_watches(processes, *slot)? != *count {
            return Err(io::Error::other("the snapshot itself has set off a one-shot watch"));
        }
        let mut file = processes.open(*slot)?;
        if !flagged.is_empty() {
            enter::root(processes, || {
                for (path, mask) in flagged {
                    let flags = WatchFlags::from_bits_retain(*mask) | WatchFlags::DONT_FOLLOW;
                    add_watch(&file, OsStr::from_bytes(path), flags)?;
                }
                Ok(())
            })?;
        }
        let mut events = vec![0; ioctl_fionread(&file)? as usize];
        file.read_exact(&mut events)?;
    }
    Ok(())
}
