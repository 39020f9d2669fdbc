//! Fills a placeholder as it is opened. The kernel holds the opener until that is done.
//!
//! The marks are on the frozen tree's folders and not on a mount, so they are there before any
//! container is, and cover the runner and CRIU too.

use std::collections::HashMap;
use std::fs;
use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::BorrowedFd;
use std::os::unix::fs::DirEntryExt;
use std::path::PathBuf;
use std::sync::Arc;

use forkspec_model::{Context, Logged, Result};
use nix::errno::Errno;
use nix::sys::fanotify::{
    EventFFlags, Fanotify, FanotifyResponse, InitFlags, MarkFlags, MaskFlags, Response,
};
use rustix::event::{PollFd, PollFlags, poll};

use crate::tree::FrozenTree;

/// The frozen tree's files can be opened for as long as this lives.
#[derive(Debug)]
pub struct Filler {
    _stop: Option<PipeWriter>,
}

struct OpenWatch {
    tree: Arc<FrozenTree>,
    group: Fanotify,
    /// By inode, since a file's path differs from one mount to the next.
    paths: HashMap<u64, PathBuf>,
}

impl Filler {
    /// Where the kernel can't hold an opener, every file is copied now.
    pub(crate) fn start(tree: &Arc<FrozenTree>) -> Result<Self> {
        let Some(watch) = OpenWatch::new(tree.clone()).or_log("the whole project is copied") else {
            tree.all_files().iter().try_for_each(|file| tree.take(file).map(drop))?;
            return Ok(Self { _stop: None });
        };
        let (stopped, stop) = io::pipe().context("can't watch the project's copy")?;
        std::thread::spawn(move || watch.serve(&stopped));
        Ok(Self { _stop: Some(stop) })
    }
}

impl OpenWatch {
    fn new(tree: Arc<FrozenTree>) -> io::Result<Self> {
        // An event that a full queue drops is allowed, and its opener would read zeros.
        let flags = InitFlags::FAN_CLASS_PRE_CONTENT
            | InitFlags::FAN_UNLIMITED_QUEUE
            | InitFlags::FAN_UNLIMITED_MARKS
            | InitFlags::FAN_NONBLOCK
            | InitFlags::FAN_CLOEXEC;
        let group = Fanotify::init(flags, EventFFlags::O_RDONLY | EventFFlags::O_CLOEXEC)?;
        let opens = MaskFlags::FAN_OPEN_PERM | MaskFlags::FAN_EVENT_ON_CHILD;
        let (mut paths, mut folders) = (HashMap::new(), vec![PathBuf::new()]);
        while let Some(folder) = folders.pop() {
            let copy = tree.files.join(&folder);
            group.mark(MarkFlags::FAN_MARK_ADD, opens, rustix::fs::CWD, Some(&copy))?;
            for entry in fs::read_dir(copy)? {
                let entry = entry?;
                let path = folder.join(entry.file_name());
                match entry.file_type()?.is_dir() {
                    true => folders.push(path),
                    false => drop(paths.insert(entry.ino(), path)),
                }
            }
        }
        Ok(Self { tree, group, paths })
    }

    fn serve(&self, stopped: &PipeReader) {
        loop {
            let mut ready =
                [PollFd::new(stopped, PollFlags::IN), PollFd::new(&self.group, PollFlags::IN)];
            if poll(&mut ready, None).is_ok() && !ready[0].revents().is_empty() {
                return;
            }
            let events = match self.group.read_events() {
                Err(Errno::EAGAIN | Errno::EINTR) => continue,
                events => self.or_missed(events.context("can't give the suite a file")),
            };
            for event in events.unwrap_or_default() {
                let Some(opened) = event.fd() else { continue };
                // A process outside the run's PID namespace, such as a backup, is no reader.
                let is_ready = event.pid() == 0 || self.or_missed(self.fill(opened)).is_some();
                let answer = if is_ready { Response::FAN_ALLOW } else { Response::FAN_DENY };
                // It fails if the opener has been killed.
                let _ = self.group.write_response(FanotifyResponse::new(opened, answer));
            }
        }
    }

    fn fill(&self, opened: BorrowedFd) -> Result<()> {
        let inode = rustix::fs::fstat(opened).context("can't give the suite a file")?.st_ino;
        let file = self.paths.get(&inode).and_then(|path| self.tree.file(path));
        file.map_or(Ok(()), |file| self.tree.take(&file).map(drop))
    }

    fn or_missed<T>(&self, result: Result<T>) -> Option<T> {
        result.map_err(|problem| self.tree.missed.get_or_init(|| problem)).ok()
    }
}
