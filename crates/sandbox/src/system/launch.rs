//! Starts a program in new namespaces and a given cgroup, which `std` can't do.

use std::ffi::{CStr, CString, OsStr, OsString};
use std::io::{self, Read};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr::null;
use std::sync::OnceLock;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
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
    /// See [`OwnedProcess::wait`].
    end: OnceLock<Option<Result<i32, i32>>>,
}

impl Launch<'_> {
    pub fn start(&self) -> io::Result<OwnedProcess> {
        self.start_within(&[])
    }

    /// Enters these namespaces first, in their order. The new ones are made from inside them.
    pub fn start_within(&self, entered: &[BorrowedFd]) -> io::Result<OwnedProcess> {
        // The child is a copy of a process with threads, so it may not allocate.
        let text = |text: &OsStr| CString::new(text.as_bytes()).map_err(io::Error::from);
        let argv = self.argv.iter().map(|arg| text(arg)).collect::<io::Result<Vec<_>>>()?;
        let argv: Vec<_> = argv.iter().map(|arg| arg.as_ptr()).chain([null()]).collect();
        let env = self.variable.into_iter().chain([c"PATH=/usr/sbin:/usr/bin:/sbin:/bin"]);
        let env: Vec<_> = env.map(|variable| variable.as_ptr()).chain([null()]).collect();
        let bind = |(from, to): &(&Path, &Path)| Ok((text(from.as_ref())?, text(to.as_ref())?));
        let binds = self.binds.iter().map(bind).collect::<io::Result<Vec<_>>>()?;
        let (cgroup, (mut told, teller)) = (self.cgroup.open()?, io::pipe()?);
        // Out of the way of the numbers that they get.
        let aside = |fd| rustix::io::fcntl_dupfd_cloexec(fd, self.fds.len() as i32);
        let fds = self.fds.iter().map(aside).collect::<Result<Vec<_>, _>>()?;
        let namespaces = self.namespaces as u64;

        let mut pidfd: libc::c_int = -1;
        // SAFETY: it holds only numbers.
        let mut args: libc::clone_args = unsafe { std::mem::zeroed() };
        args.flags = libc::CLONE_PIDFD as u64 | CLONE_INTO_CGROUP;
        args.flags |= if entered.is_empty() { namespaces } else { 0 };
        args.pidfd = &raw mut pidfd as u64;
        args.exit_signal = libc::SIGCHLD as u64;
        args.cgroup = cgroup.as_raw_fd() as u64;
        // SAFETY: without CLONE_VM this is a fork. The child makes only system calls, on memory
        // prepared above, and leaves by `execve` or `_exit`. The kernel has written a new
        // descriptor to `pidfd` when the parent gets a process id.
        let first = unsafe {
            match libc::syscall(libc::SYS_clone3, &args, size_of_val(&args)) {
                -1 => return Err(io::Error::last_os_error()),
                0 => {
                    if !entered.is_empty() {
                        go_on_within(entered, namespaces, teller.as_raw_fd());
                    }
                    // Out of reach of the terminal's signals.
                    libc::setsid();
                    for (number, fd) in (0..).zip(&fds) {
                        libc::dup2(fd.as_raw_fd(), number);
                    }
                    libc::syscall(libc::SYS_close_range, self.fds.len(), u32::MAX, 0);
                    let mut byte = 0u8;
                    let mapped = self.namespaces & libc::CLONE_NEWUSER == 0
                        || libc::read(0, (&raw mut byte).cast(), 1) == 1;
                    // What the runner mounts later shows here, but not the other way round.
                    if namespaces & libc::CLONE_NEWNS as u64 != 0 {
                        let flags = libc::MS_REC | libc::MS_SLAVE;
                        libc::mount(null(), c"/".as_ptr(), null(), flags, null());
                    }
                    let bound = binds.iter().all(|(from, to)| {
                        libc::mount(from.as_ptr(), to.as_ptr(), null(), libc::MS_BIND, null()) == 0
                    });
                    if mapped && bound {
                        libc::execve(argv[0], argv.as_ptr(), env.as_ptr());
                    }
                    libc::_exit(127)
                }
                pid => OwnedProcess::new(pid as i32, OwnedFd::from_raw_fd(pidfd)),
            }
        };
        if entered.is_empty() {
            return Ok(first);
        }
        let mut pid = [0; 4];
        drop(teller);
        told.read_exact(&mut pid)?;
        match i32::from_ne_bytes(pid) {
            error @ ..0 => Err(io::Error::from_raw_os_error(-error)),
            pid => OwnedProcess::adopt(pid),
        }
    }
}

/// Returns in another child of the runner's, whose id goes to `teller`, or else an error below 0.
///
/// # Safety
///
/// The process must have one thread.
unsafe fn go_on_within(entered: &[BorrowedFd], namespaces: u64, teller: libc::c_int) {
    // SAFETY: without CLONE_VM this is a fork. Each pointer is to a local.
    unsafe {
        let mut args: libc::clone_args = std::mem::zeroed();
        args.flags = namespaces | libc::CLONE_PARENT as u64;
        let pid = match entered.iter().all(|namespace| libc::setns(namespace.as_raw_fd(), 0) == 0) {
            true => libc::syscall(libc::SYS_clone3, &args, size_of_val(&args)) as i32,
            false => -1,
        };
        if pid != 0 {
            let told = if pid < 0 { -*libc::__errno_location() } else { pid };
            libc::write(teller, (&raw const told).cast(), size_of_val(&told));
            libc::_exit(0);
        }
    }
}

impl OwnedProcess {
    fn new(pid: i32, fd: OwnedFd) -> Self {
        Self { pid, fd, end: OnceLock::new() }
    }

    /// Takes charge of a child that another process has made for the runner.
    pub fn adopt(pid: i32) -> io::Result<Self> {
        let id = Pid::from_raw(pid).ok_or(io::ErrorKind::InvalidInput)?;
        Ok(Self::new(pid, process::pidfd_open(id, PidfdFlags::empty())?))
    }

    pub fn kill(&self) {
        let _ = process::pidfd_send_signal(&self.fd, Signal::KILL);
    }

    pub fn signal(&self, number: i32) {
        // SAFETY: it goes to another program, to which any number may mean something.
        let _ = process::pidfd_send_signal(&self.fd, unsafe { Signal::from_raw_unchecked(number) });
    }

    pub fn has_ended(&self) -> bool {
        poll(&mut [PollFd::new(&self.fd, PollFlags::IN)], Some(&Timespec::default())) == Ok(1)
    }

    /// For its tracer: the signal that it has stopped with since the last call, if any.
    pub fn next_stop(&self) -> Option<i32> {
        let how = WaitIdOptions::STOPPED | WaitIdOptions::NOHANG;
        process::waitid(WaitId::PidFd(self.fd.as_fd()), how).ok()??.trapping_signal()
    }

    /// Gives its exit code, or else the signal that killed it. For the PID 1 of a namespace, this
    /// waits for every process in it.
    pub fn wait(&self) -> Option<Result<i32, i32>> {
        while poll(&mut [PollFd::new(&self.fd, PollFlags::IN)], None).is_err() {}
        *self.end.get_or_init(|| {
            let status =
                process::waitid(WaitId::PidFd(self.fd.as_fd()), WaitIdOptions::EXITED).ok()??;
            status.exit_status().map(Ok).or(status.terminating_signal().map(Err))
        })
    }
}

impl Drop for OwnedProcess {
    fn drop(&mut self) {
        self.kill();
        self.wait();
    }
}
