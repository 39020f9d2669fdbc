//! Watches which files a container opens.

use std::ffi::CString;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use forkspec_agent::protocol::OWN_FOLDER;
use forkspec_host::settings::NO_WATCHING;
use libc::fanotify_event_metadata as Event;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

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
        if NO_WATCHING.is_set() {
            return Err(io::Error::other(format!("{NO_WATCHING} is set")));
        }
        Self::watch_each(container, container.mounts_of_files(with_root))
    }

    fn watch_each<'a>(
        container: &Container,
        mounts: impl IntoIterator<Item = &'a Path>,
    ) -> io::Result<Self> {
        let watcher = Self::new()?;
        mounts.into_iter().try_for_each(|mount| watcher.add(&container.mount_point(mount)))?;
        Ok(watcher)
    }

    pub(crate) fn new() -> io::Result<Self> {
        let flags = libc::FAN_CLASS_NOTIF
            | libc::FAN_CLOEXEC
            | libc::FAN_NONBLOCK
            | libc::FAN_UNLIMITED_QUEUE;
        // An event may be about a FIFO or a terminal.
        let reopen = libc::O_RDONLY | libc::O_CLOEXEC | libc::O_NONBLOCK;
        // SAFETY: it takes no pointer.
        let fd = checked(unsafe { libc::fanotify_init(flags, reopen as u32) })?;
        // SAFETY: the descriptor is new, so nothing else owns it.
        Ok(Self(Some(unsafe { File::from_raw_fd(fd) })))
    }

    pub(crate) fn add(&self, mount_point: &Path) -> io::Result<()> {
        let (fd, how) = (self.group().as_raw_fd(), libc::FAN_MARK_ADD | libc::FAN_MARK_MOUNT);
        let events = libc::FAN_OPEN | libc::FAN_OPEN_EXEC;
        let path = CString::new(mount_point.as_os_str().as_bytes())?;
        // SAFETY: `path` ends in a NUL and outlives the call.
        checked(unsafe { libc::fanotify_mark(fd, how, events, libc::AT_FDCWD, path.as_ptr()) })
            .map(drop)
    }

    fn group(&self) -> &File {
        self.0.as_ref().expect("it is taken only when dropped")
    }

    pub(crate) fn wait(&self, limit: Duration) {
        let limit = Timespec::try_from(limit).ok();
        let _ = poll(&mut [PollFd::new(self.group(), PollFlags::IN)], limit.as_ref());
    }

    /// Gives the process and the file of each open that waits now. It goes on after an error, which
    /// means that one is lost.
    pub(crate) fn read_each(
        &self,
        mut each: impl FnMut(u32, File) -> io::Result<()>,
    ) -> io::Result<()> {
        let waiting = rustix::io::ioctl_fionread(self.group())? as usize / size_of::<Event>();
        // One at a time, since the kernel hides the failure of any but a read's first event.
        let mut read_one = || {
            let mut bytes = [0; size_of::<Event>()];
            self.group().read_exact(&mut bytes)?;
            // SAFETY: these are an event's bytes, since no flag asked for longer events.
            let event = unsafe { bytes.as_ptr().cast::<Event>().read_unaligned() };
            each(event.pid as u32, file_of(&event)?)
        };
        let mut outcome = Ok(());
        for _ in 0..waiting {
            outcome = outcome.and(read_one());
        }
        outcome
    }

    /// The opens since the last call, in the order in which each first came. An error means that
    /// some are not known.
    pub fn take(&self) -> io::Result<Vec<OpenedFile>> {
        let mut group = self.group();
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

impl Container {
    /// The mounts at which it may find files of the project's: its volumes, and perhaps its root.
    pub(crate) fn mounts_of_files(&self, with_root: bool) -> impl Iterator<Item = &Path> {
        let mounts = self.info.mounts.iter();
        let volumes = mounts.filter(|mount| matches!(mount.source, MountSource::Volume(_)));
        let own = self.info.settings.read_only.then_some(OWN_FOLDER);
        let root = ["/"].into_iter().chain(own).filter(move |_| with_root).map(Path::new);
        volumes.map(|mount| mount.target.as_path()).chain(root)
    }

    /// For each mount of a volume: its real path, the path that was planned for it, and which of the
    /// fork's volumes it is, or which path below one.
    pub fn volumes(&self) -> impl Iterator<Item = (&Path, &Path, &Path)> {
        let mounts = self.info.mounts.iter().zip(&self.info.planned);
        mounts.filter_map(|(mount, planned)| match &mount.source {
            MountSource::Volume(name) => Some((&*mount.target, &**planned, Path::new(name))),
            _ => None,
        })
    }

    /// Where the runner finds one of its mounts.
    pub(crate) fn mount_point(&self, mount: &Path) -> PathBuf {
        let mut path = self.root().into_os_string();
        path.push(mount);
        path.into()
    }
}

fn path_of(event: &Event) -> io::Result<PathBuf> {
    let file = file_of(event)?;
    fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd()))
}

fn file_of(event: &Event) -> io::Result<File> {
    if event.fd < 0 {
        return Err(io::Error::other("too many files were opened"));
    }
    // SAFETY: the kernel opened it for this event's reader.
    Ok(unsafe { File::from_raw_fd(event.fd) })
}

impl Drop for FileWatcher {
    /// Closing it waits for a grace period in the kernel.
    fn drop(&mut self) {
        let group = self.0.take();
        std::thread::spawn(move || drop(group));
    }
}
