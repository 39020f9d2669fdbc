//! Network namespaces. A socket stays in the one that it was made in, whoever holds it.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd};
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;

use rustix::thread::{LinkNameSpaceType, UnshareFlags, move_into_link_name_space, unshare_unsafe};

use crate::system::call;

const SIOCGSKNS: usize = 0x894c;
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

    pub fn of_socket(socket: &File) -> io::Result<Self> {
        // SAFETY: the request takes no pointer, and nothing else owns the descriptor that it makes.
        unsafe {
            let fd = call(libc::SYS_ioctl, [socket.as_raw_fd() as usize, SIOCGSKNS])?;
            Ok(Self(Arc::new(File::from_raw_fd(fd as i32))))
        }
    }

    /// Tells it from every other.
    pub fn inode(&self) -> io::Result<u64> {
        Ok(self.0.metadata()?.ino())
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
