//! Network namespaces. A socket stays in the one that it was made in, whoever holds it.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;

use rustix::thread::{LinkNameSpaceType, UnshareFlags, move_into_link_name_space, unshare_unsafe};

const OWN: &str = "/proc/thread-self/ns/net";

#[derive(Clone)]
pub struct NetNamespace(Arc<File>);

impl NetNamespace {
    pub fn new() -> io::Result<Self> {
        let _return = Return(File::open(OWN)?);
        // SAFETY: descriptors are not unshared.
        unsafe { unshare_unsafe(UnshareFlags::NEWNET) }?;
        Ok(Self(Arc::new(File::open(OWN)?)))
    }

    pub fn of(pid: i32) -> io::Result<Self> {
        Ok(Self(Arc::new(File::open(format!("/proc/{pid}/ns/net"))?)))
    }

    /// Runs `step` with this thread inside.
    pub fn visit<T>(&self, step: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
        let _return = Return(File::open(OWN)?);
        move_into_link_name_space(self.as_fd(), Some(LinkNameSpaceType::Network))?;
        step()
    }
}

impl AsFd for NetNamespace {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

struct Return(File);

impl Drop for Return {
    fn drop(&mut self) {
        move_into_link_name_space(self.0.as_fd(), Some(LinkNameSpaceType::Network))
            .expect("a thread can return to its own network namespace");
    }
}
