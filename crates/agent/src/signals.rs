//! The agent and the reaper take signals when they choose, and their children start with none held.

use std::fs::File;
use std::io;
use std::os::fd::FromRawFd;

/// Gives the set of them all.
pub fn block_all() -> libc::sigset_t {
    // SAFETY: `all` is initialised before use.
    unsafe {
        let mut all = std::mem::zeroed();
        libc::sigfillset(&mut all);
        libc::sigprocmask(libc::SIG_SETMASK, &all, std::ptr::null_mut());
        all
    }
}

pub fn unblock_all() {
    // SAFETY: `none` is initialised before use.
    unsafe {
        let mut none = std::mem::zeroed();
        libc::sigemptyset(&mut none);
        libc::sigprocmask(libc::SIG_SETMASK, &none, std::ptr::null_mut());
    }
}

/// Every signal comes through the file, so one that a service sends to all doesn't end the agent.
pub fn catch_all() -> io::Result<File> {
    // SAFETY: no handler is installed, and a descriptor that `signalfd` returns has no other owner.
    unsafe {
        // What the runner's caller ignored, as `nohup` does, services must not inherit.
        for signal in (1..=libc::SIGRTMAX()).filter(|&signal| signal != libc::SIGPIPE) {
            libc::signal(signal, libc::SIG_DFL);
        }
        match libc::signalfd(-1, &block_all(), libc::SFD_CLOEXEC | libc::SFD_NONBLOCK) {
            -1 => Err(io::Error::last_os_error()),
            fd => Ok(File::from_raw_fd(fd)),
        }
    }
}
