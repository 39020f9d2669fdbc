//! Watches which files a container opens.

use std::collections::BTreeSet;
use std::ffi::CString;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::os::fd::{FromRawFd, OwnedFd};
use std::path::PathBuf;

use libc::fanotify_event_metadata as Event;

use crate::container::Container;
use crate::syscall::checked;

/// The kernel opens a descriptor for each event that a read returns.
const EVENTS_AT_ONCE: usize = 64;

/// Sees the files that any process opens through one mount. A mount belongs to one container of
/// one fork, and the watch is held outside it, so no snapshot has it.
pub struct Opens(Option<File>);

impl Opens {
    /// `mount` is a mount point as the container sees it. Mounts below it are not watched.
    pub fn watch(container: &Container, mount: &str) -> io::Result<Self> {
        let path = CString::new(format!("/proc/{}/root{mount}", container.init.pid))?;
        let flags = libc::FAN_CLASS_NOTIF | libc::FAN_CLOEXEC | libc::FAN_NONBLOCK;
        // SAFETY: it takes no pointer.
        let fd = unsafe { libc::fanotify_init(flags, (libc::O_RDONLY | libc::O_CLOEXEC) as u32) };
        let fd = checked(fd)?;
        // SAFETY: the descriptor is new, so nothing else owns it.
        let opens = Self(Some(unsafe { File::from_raw_fd(fd) }));
        let how = libc::FAN_MARK_ADD | libc::FAN_MARK_MOUNT;
        // SAFETY: `path` ends in a NUL and outlives the call.
        let marked =
            unsafe { libc::fanotify_mark(fd, how, libc::FAN_OPEN, libc::AT_FDCWD, path.as_ptr()) };
        checked(marked).map(|_| opens)
    }

    /// The files opened since the last call, by their real paths in the container. An error means
    /// that some are not known.
    pub fn take(&self) -> io::Result<BTreeSet<PathBuf>> {
        let mut group = self.0.as_ref().expect("it is taken only when dropped");
        let mut buffer = [0; EVENTS_AT_ONCE * size_of::<Event>()];
        let (mut paths, mut lost) = (BTreeSet::new(), None);
        // No more than a queue holds, or a reader in a loop would keep this from ending.
        for _ in 0..=queue_limit() / EVENTS_AT_ONCE {
            let length = match group.read(&mut buffer) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                length => length?,
            };
            for bytes in buffer[..length].chunks_exact(size_of::<Event>()) {
                // SAFETY: these are an event's bytes, since no flag asked for longer events.
                let event = unsafe { bytes.as_ptr().cast::<Event>().read_unaligned() };
                match path_of(&event) {
                    Ok(path) => drop(paths.insert(path)),
                    Err(error) => lost = Some(error),
                }
            }
            if length < buffer.len() {
                break;
            }
        }
        lost.map_or(Ok(paths), Err)
    }
}

fn queue_limit() -> usize {
    let limit = fs::read_to_string("/proc/sys/fs/fanotify/max_queued_events");
    limit.ok().and_then(|limit| limit.trim().parse().ok()).unwrap_or(16384)
}

fn path_of(event: &Event) -> io::Result<PathBuf> {
    if event.fd < 0 {
        return Err(io::Error::other("too many files were opened"));
    }
    // SAFETY: the kernel opened it for this event's reader.
    let _file = unsafe { OwnedFd::from_raw_fd(event.fd) };
    fs::read_link(format!("/proc/self/fd/{}", event.fd))
}

impl Drop for Opens {
    /// Closing it waits for a grace period in the kernel.
    fn drop(&mut self) {
        let group = self.0.take();
        std::thread::spawn(move || drop(group));
    }
}
