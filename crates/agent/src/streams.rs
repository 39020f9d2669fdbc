//! The descriptors that outlast an agent. A service that ends takes every process of its container
//! with it, so the runner holds these too, and hands them to the next agent.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};

use forkspec_agent::options::Options;
use forkspec_agent::protocol::LASTING;
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::io::{FdFlags, fcntl_dupfd_cloexec, fcntl_setfd};
use rustix::pipe::{SpliceFlags, splice};

use crate::process::{Pipe, pipe};
use crate::terminal;

pub struct Streams {
    /// A file in memory, with the log and the [`crate::memo::Memo`].
    pub store: File,
    /// One pipe for both of the service's streams keeps their order.
    pub output: Pipe,
    pub writer: OwnedFd,
    /// The master of the service's terminal, or what keeps its input open.
    pub far_end: OwnedFd,
    /// The service's input, which may be that terminal.
    pub input: OwnedFd,
}

impl Streams {
    /// Puts new ones at their numbers. Nothing else may be open there.
    pub fn create(options: &Options) -> io::Result<Self> {
        let null = || File::options().read(true).write(true).open("/dev/null").map(OwnedFd::from);
        let (input, far_end) = match options {
            Options { tty: true, .. } => {
                // It is the first of its container. An image may have a console of its own.
                let _ = std::os::unix::fs::symlink("pts/0", "/dev/console");
                terminal::pair((0, 0))?
            }
            Options { stdin_open: true, .. } => pipe()?,
            _ => (null()?, null()?),
        };
        let (store, (output, writer)) = (memfd_create("log", MemfdFlags::CLOEXEC)?, Pipe::new()?);
        let all = [store, output.into(), writer, far_end, input];
        let aside = all.map(|fd| fcntl_dupfd_cloexec(fd, LASTING.end));
        for (number, fd) in LASTING.zip(aside) {
            // SAFETY: no other descriptor has that number.
            unsafe { libc::dup2(fd?.as_raw_fd(), number) };
        }
        Self::inherit()
    }

    /// Takes those that are at their numbers. Call it once.
    pub fn inherit() -> io::Result<Self> {
        // SAFETY: every agent starts with these open, and nothing else owns them.
        let take = |place: usize| unsafe { OwnedFd::from_raw_fd(LASTING.start + place as i32) };
        let [store, output, writer, far_end, input] = std::array::from_fn(take);
        set_flags(FdFlags::CLOEXEC)?;
        Ok(Self { store: store.into(), output: output.into(), writer, far_end, input })
    }

    /// Leaves them open for the program that this process goes on as.
    pub fn bequeath(self) -> io::Result<()> {
        std::mem::forget(self);
        set_flags(FdFlags::empty())
    }

    /// Moves what the service wrote on its terminal into the pipe, and says if there was any.
    pub fn drain_terminal(&self) -> bool {
        let moved = splice(&self.far_end, None, &self.writer, None, 1 << 16, SpliceFlags::NONBLOCK);
        moved.is_ok_and(|count| count > 0)
    }
}

fn set_flags(flags: FdFlags) -> io::Result<()> {
    // SAFETY: they stay open for as long as the process lives.
    LASTING
        .into_iter()
        .try_for_each(|fd| Ok(fcntl_setfd(unsafe { BorrowedFd::borrow_raw(fd) }, flags)?))
}
