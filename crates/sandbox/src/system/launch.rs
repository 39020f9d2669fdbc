//! Starts a program in new namespaces and a given cgroup, which `std` can't do.

use std::ffi::{CStr, CString, OsStr, OsString};
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr::null;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{self, Pid, PidfdFlags, Signal, WaitId, WaitIdOptions};

use super::cgroup::Cgroup;

const CLONE_INTO_CGROUP: u64 = 1 << 33;

pub struct Launch<'a> {
    /// The program's full path, then its arguments.
    pub argv: &'a [OsString],
    /// `CLONE_NEW*` flags. A child in a new user namespace has no rights until its ids are
    /// mapped, so it waits for one byte on its standard input.
    pub namespaces: libc::c_int,
    pub cgroup: &'a Cgroup,
    /// Its descriptors, from 0 on. It gets no others.
    pub fds: &'a [BorrowedFd<'a>],
    /// Bind mounts to make first, as source and target.
    pub binds: &'a [(&'a Path, &'a Path)],
    /// Goes first in its environment, as `NAME=value`.
    pub variable: Option<&'a CStr>,
}

/// A process that is killed when this is dropped.
pub struct OwnedProcess {
    pub pid: i32,
    fd: OwnedFd,
}

impl Launch<'_> {
    pub fn start(&self) -> io::Result<OwnedProcess> {
        // The child is a copy of a process with threads, so it may not allocate.
        let text = |text: &OsStr| CString::new(text.as_bytes()).map_err(io::Error::from);
        let argv = self.argv.iter().map(|arg| text(arg)).collect::<io::Result<Vec<_>>>()?;
        let argv: Vec<_> = argv.iter().map(|arg| arg.as_ptr()).chain([null()]).collect();
        let env = self.variable.into_iter().chain([c"PATH=/usr/sbin:/usr/bin:/sbin:/bin"]);
        let env: Vec<_> = env.map(|variable| variable.as_ptr()).chain([null()]).collect();
        let bind = |(from, to): &(&Path, &Path)| Ok((text(from.as_ref())?, text(to.as_ref())?));
        let binds = self.binds.iter().map(bind).collect::<io::Result<Vec<_>>>()?;
        let cgroup = self.cgroup.open()?;

        let mut pidfd: libc::c_int = -1;
        // SAFETY: it holds only numbers.
        let mut args: libc::clone_args = unsafe { std::mem::zeroed() };
        args.flags = (self.namespaces | libc::CLONE_PIDFD) as u64 | CLONE_INTO_CGROUP;
        args.pidfd = &raw mut pidfd as u64;
        args.exit_signal = libc::SIGCHLD as u64;
        args.cgroup = cgroup.as_raw_fd() as u64;
        // SAFETY: without CLONE_VM this is a fork. The child makes only system calls, on memory
        // prepared above, and leaves by `execve` or `_exit`. The kernel has written a new
        // descriptor to `pidfd` when the parent gets a process id.
        unsafe {
            match libc::syscall(libc::SYS_clone3, &args, size_of_val(&args)) {
                -1 => Err(io::Error::last_os_error()),
                0 => {
                    // Out of reach of the terminal's signals.
                    libc::setsid();
                    for (number, fd) in (0..).zip(self.fds) {
                        libc::dup2(fd.as_raw_fd(), number);
                        libc::fcntl(number, libc::F_SETFD, 0);
                    }
                    libc::syscall(libc::SYS_close_range, self.fds.len(), u32::MAX, 0);
                    let mut byte = 0u8;
                    let mapped = self.namespaces & libc::CLONE_NEWUSER == 0
                        || libc::read(0, (&raw mut byte).cast(), 1) == 1;
                    let bound = binds.iter().all(|(from, to)| {
                        libc::mount(from.as_ptr(), to.as_ptr(), null(), libc::MS_BIND, null()) == 0
                    });
                    if mapped && bound {
                        libc::execve(argv[0], argv.as_ptr(), env.as_ptr());
                    }
                    libc::_exit(127)
                }
                pid => Ok(OwnedProcess { pid: pid as i32, fd: OwnedFd::from_raw_fd(pidfd) }),
            }
        }
    }
}

impl OwnedProcess {
    /// Takes charge of a process that CRIU has made.
    pub fn adopt(pid: i32) -> io::Result<Self> {
        let id = Pid::from_raw(pid).ok_or(io::ErrorKind::InvalidInput)?;
        Ok(Self { pid, fd: process::pidfd_open(id, PidfdFlags::empty())? })
    }

    pub fn kill(&self) {
        let _ = process::pidfd_send_signal(&self.fd, Signal::KILL);
    }

    /// For the PID 1 of a namespace, this waits for every process in it.
    pub fn wait(&self) {
        while poll(&mut [PollFd::new(&self.fd, PollFlags::IN)], None).is_err() {}
        // An adopted process is another's child, and is reaped there.
        let _ = process::waitid(WaitId::PidFd(self.fd.as_fd()), WaitIdOptions::EXITED);
    }
}

impl Drop for OwnedProcess {
    fn drop(&mut self) {
        self.kill();
        self.wait();
    }
}
