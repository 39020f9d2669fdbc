//! Watches which of the host's files a command uses.

use std::fs;
use std::io;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::time::Duration;

use nix::errno::Errno;
use nix::sys::fanotify::{EventFFlags, Fanotify, InitFlags, MarkFlags, MaskFlags};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

/// What is mounted here is the machine's state, and nobody's input.
const UNWATCHED: [&str; 5] = ["/proc", "/sys", "/dev", "/run", "/etc"];

/// Sees the mounts of one command, which no other process has.
pub struct HostFileWatcher(Fanotify);

/// What one process has done to one file or folder, in any order.
pub struct FileEvent {
    pub pid: i32,
    pub path: PathBuf,
    pub is_folder: bool,
    pub is_read: bool,
    /// It had the file open for writing, and may have written nothing.
    pub could_write: bool,
    pub is_run: bool,
}

impl HostFileWatcher {
    /// Watches the mounts of the calling thread.
    pub(super) fn start(project: &Path) -> io::Result<Self> {
        let flags =
            InitFlags::FAN_UNLIMITED_QUEUE | InitFlags::FAN_NONBLOCK | InitFlags::FAN_CLOEXEC;
        let reopen = EventFFlags::O_RDONLY | EventFFlags::O_CLOEXEC | EventFFlags::O_NONBLOCK;
        let group = Fanotify::init(flags, reopen)?;
        let uses = MaskFlags::FAN_OPEN | MaskFlags::FAN_OPEN_EXEC | MaskFlags::FAN_ONDIR;
        let uses =
            uses | MaskFlags::FAN_ACCESS | MaskFlags::FAN_MODIFY | MaskFlags::FAN_CLOSE_WRITE;
        let how = MarkFlags::FAN_MARK_ADD | MarkFlags::FAN_MARK_MOUNT;
        let mark = |path: &Path| group.mark(how, uses, rustix::fs::CWD, Some(path));
        mark(project)?;
        let table = fs::read("/proc/thread-self/mounts")?;
        for line in String::from_utf8_lossy(&table).lines() {
            let [_, point, kind, ..] = line.split(' ').collect::<Vec<_>>()[..] else { continue };
            let point = PathBuf::from(point.replace("\\040", " "));
            // To look at one of these may mount it, or wait for a server that has gone.
            let is_remote = ["autofs", "nfs", "cifs", "fuse"].iter().any(|it| kind.starts_with(it));
            if point.starts_with(project) {
                mark(&point)?;
            } else if !is_remote && !UNWATCHED.iter().any(|it| point.starts_with(it)) {
                // One that another hides can't be reached, by the command either.
                let _ = mark(&point);
            }
        }
        Ok(Self(group))
    }

    pub fn wait(&self, limit: Duration) {
        let limit = Timespec::try_from(limit).ok();
        let _ = poll(&mut [PollFd::new(&self.0, PollFlags::IN)], limit.as_ref());
    }

    /// The events that wait now. An error means that some are not known.
    pub fn take(&self) -> io::Result<Vec<FileEvent>> {
        let waiting = rustix::io::ioctl_fionread(&self.0)? as usize;
        let (mut left, mut events) = (waiting / size_of::<libc::fanotify_event_metadata>(), vec![]);
        while left > 0 {
            let some = match self.0.read_events() {
                Err(error @ (Errno::EMFILE | Errno::ENFILE | Errno::ENOMEM)) => Err(error)?,
                // Something that is no plain file could not be opened, which uses up its event.
                some => some.unwrap_or_default(),
            };
            left = left.saturating_sub(some.len().max(1));
            for event in some {
                let file =
                    event.fd().ok_or_else(|| io::Error::other("too many files were used"))?;
                let path = fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd()))?;
                let kept = path.to_str().and_then(|path| path.strip_suffix(" (deleted)"));
                let has = |flag| event.mask().contains(flag);
                events.push(FileEvent {
                    pid: event.pid(),
                    is_folder: rustix::fs::fstat(file)?.st_mode & libc::S_IFMT == libc::S_IFDIR,
                    is_read: has(MaskFlags::FAN_ACCESS),
                    could_write: has(MaskFlags::FAN_CLOSE_WRITE) || has(MaskFlags::FAN_MODIFY),
                    is_run: has(MaskFlags::FAN_OPEN_EXEC),
                    path: kept.map(PathBuf::from).unwrap_or(path),
                });
            }
        }
        Ok(events)
    }
}
