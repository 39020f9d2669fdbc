//! Runs a step as if in a container, on a thread that ends with it.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;

use rustix::thread::{UnshareFlags, move_into_link_name_space, unshare_unsafe};

use super::processes::Processes;
use crate::system::{apart, call};

/// Paths are the container's, and its symbolic links can't lead out of it.
pub fn root<T: Send>(
    processes: &Processes,
    step: impl FnOnce() -> io::Result<T> + Send,
) -> io::Result<T> {
    let root = processes.agent()?.path("root");
    apart(|| {
        // SAFETY: only the thread's root and working folder are unshared, not descriptors.
        unsafe { unshare_unsafe(UnshareFlags::FS) }?;
        std::os::unix::fs::chroot(root)?;
        std::env::set_current_dir("/")?;
        step()
    })
}

/// `kind` is a name in /proc/PID/ns.
pub fn namespace<T: Send>(
    processes: &Processes,
    kind: &str,
    step: impl FnOnce() -> io::Result<T> + Send,
) -> io::Result<T> {
    let namespace = File::open(processes.agent()?.path("ns").join(kind))?;
    apart(|| {
        move_into_link_name_space(namespace.as_fd(), None)?;
        step()
    })
}

/// The step starts with no descriptor, and must use none but those that it makes.
pub fn empty_table<T: Send>(step: impl FnOnce() -> io::Result<T> + Send) -> io::Result<T> {
    apart(|| {
        let everything = [0, u32::MAX as usize, libc::CLOSE_RANGE_UNSHARE as usize];
        // SAFETY: it closes them only in a copy of the table, which is this thread's own.
        unsafe { call(libc::SYS_close_range, everything) }?;
        step()
    })
}
