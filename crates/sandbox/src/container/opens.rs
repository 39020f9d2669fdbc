//! Watches which files a container opens.

use std::ffi::CString;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use forkspec_agent::protocol::OWN_FOLDER;
use libc::fanotify_event_metadata as Event;

use super::{Container, MountSource};
use crate::system::checked;

/// The kernel opens a descriptor for each event that a read returns.
const EVENTS_AT_ONCE: usize = 64;
/// Errors that say nothing about the file that the kernel failed to open for an event.
const SHORTAGES: [i32; 3] = [libc::EMFILE, libc::ENFILE, libc::ENOMEM];

/// Sees the files that any process opens through some mounts. A mount belongs to one container of
/// one fork, and the watch is held outside it, so no snapshot has it.
pub struct FileWatcher(Option<File>);

/// One or more opens of a file by one process.
pub struct OpenedFile {
    /// As the runner counts.
    pub pid: u32,
    /// Its real path in the container.
    pub path: PathBuf,
    /// Whether the process went on as this program.
    pub is_exec: bool,
}

impl FileWatcher {
    /// `mount` is a mount point as the container sees it. Mounts below it are not watched.
    pub fn watch(container: &Container, mount: &str) -> io::Result<Self> {
        Self::watch_each(container, [Path::new(mount)])
    }

    /// Watches its volumes, and perhaps its root.
    pub fn watch_volumes(container: &Container, with_root: bool) -> io::Result<Self> {
        let mounts = container.info.mounts.iter();
        let volumes = mounts.filter(|mount| matches!(mount.source, MountSource::Volume(_)));
        let own = container.info.settings.read_only.then_some(OWN_FOLDER);
        let root = ["/"].into_iter().chain(own).filter(|_| with_root).map(Path::new);
        Self::watch_each(container, volumes.map(|mount| mount.target.as_path()).chain(root))
    }

    fn watch_each<'a>(
        container: &Container,
        mounts: impl IntoIterator<Item = &'a Path>,
    ) -> io::Result<Self> {
        let flags = libc::FAN_CLASS_NOTIF
            | libc::FAN_CLOEXEC
            | libc::FAN_NONBLOCK
            | libc::FAN_UNLIMITED_QUEUE;
        // An event may be about a FIFO or a terminal.
        let reopen = libc::O_RDONLY | libc::O_CLOEXEC | libc::O_NONBLOCK;
        // SAFETY: it takes no pointer.
        let fd = checked(unsafe { libc::fanotify_init(flags, reopen as u32) })?;
        // SAFETY: the descriptor is new, so nothing else owns it.
        let opens = Self(Some(unsafe { File::from_raw_fd(fd) }));
        let how = libc::FAN_MARK_ADD | libc::FAN_MARK_MOUNT;
        let events = libc::FAN_OPEN | libc::FAN_OPEN_EXEC;
        for mount in mounts {
            let mut path = container.root().into_os_string();
            path.push(mount);
            let path = CString::new(path.as_bytes())?;
            // SAFETY: `path` ends in a NUL and outlives the call.
            checked(unsafe {
                libc::fanotify_mark(fd, how, events, libc::AT_FDCWD, path.as_ptr())
            })?;
        }
        Ok(opens)
    }

    /// The opens since the last call, in the order in which each first came. An error means that
    /// some are not known.
    pub fn take(&self) -> io::Result<Vec<OpenedFile>> {
        let mut group = self.0.as_ref().expect("it is taken only when dropped");
        let mut buffer = [0; EVENTS_AT_ONCE * size_of::<Event>()];
        let (mut opens, mut lost) = (Vec::new(), None);
        // Only those that wait now, or a reader in a loop would keep this from ending.
        let mut left = rustix::io::ioctl_fionread(group)? as usize;
        while left > 0 {
            let room = left.min(buffer.len());
            let length = match group.read(&mut buffer[..room]) {
                Ok(length) => length,
                Err(error) if SHORTAGES.map(Some).contains(&error.raw_os_error()) => {
                    return Err(error);
                }
                // A device could not be opened, which uses up its event.
                Err(_) => {
                    left = left.saturating_sub(size_of::<Event>());
                    continue;
                }
            };
            left = left.saturating_sub(length.max(1));
            for bytes in buffer[..length].chunks_exact(size_of::<Event>()) {
                // SAFETY: these are an event's bytes, since no flag asked for longer events.
                let event = unsafe { bytes.as_ptr().cast::<Event>().read_unaligned() };
                let is_exec = event.mask & libc::FAN_OPEN_EXEC != 0;
                match path_of(&event) {
                    Ok(path) => opens.push(OpenedFile { pid: event.pid as u32, path, is_exec }),
                    Err(error) => lost = Some(error),
                }
            }
        }
        lost.map_or(Ok(opens), Err)
    }
}

fn path_of(event: &Event) -> io::Result<PathBuf> {
    if event.fd < 0 {
        return Err(io::Error::other("too many files were opened"));
    }
    // SAFETY: the kernel opened it for this event's reader.
    let file = unsafe { OwnedFd::from_raw_fd(event.fd) };
    fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd()))
}

impl Drop for FileWatcher {
    /// Closing it waits for a grace period in the kernel.
    fn drop(&mut self) {
        let group = self.0.take();
        std::thread::spawn(move || drop(group));
    }
}
