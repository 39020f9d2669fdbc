//! What `init: true` puts in front of a service, as Docker puts tini: it reaps orphans, passes
//! signals on, and ends as the service does.

use std::convert::Infallible;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Command, exit};

use rustix::process::{Pid, WaitOptions, wait};

use crate::signals;

/// The name that it runs under, which is Docker's.
pub const NAME: &str = "/sbin/docker-init";

/// Its arguments are `--` and the command.
pub fn run() -> io::Result<Infallible> {
    rustix::thread::set_name(c"docker-init")?;
    // A restore gives a terminal back only to the leader of its session, so that is the service.
    // SAFETY: the request takes no pointer.
    let has_terminal = unsafe { libc::ioctl(0, libc::TIOCNOTTY) } == 0;
    // Not before, or the hang-up that this brings would be passed on.
    let all = signals::block_all();
    let mut words = std::env::args_os().skip(2);
    let program = words.next().unwrap_or_default();
    let mut command = Command::new(&program);
    // SAFETY: this process has one thread, so the child may call anything.
    unsafe {
        command.args(words).pre_exec(move || {
            if has_terminal {
                libc::setsid();
                libc::ioctl(0, libc::TIOCSCTTY, 0);
            } else {
                libc::setpgid(0, 0);
            }
            signals::unblock_all();
            Ok(())
        });
    }
    let child = command.spawn().map(|child| Pid::from_child(&child)).unwrap_or_else(|error| {
        eprintln!("could not run {program:?}: {error}");
        exit(if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 })
    });
    loop {
        // SAFETY: `all` is a set of signals, and no details are asked for.
        match unsafe { libc::sigwaitinfo(&all, std::ptr::null_mut()) } {
            -1 | libc::SIGCHLD => {}
            // SAFETY: it takes no pointer.
            signal => _ = unsafe { libc::kill(child.as_raw_nonzero().get(), signal) },
        }
        while let Ok(Some((pid, status))) = wait(WaitOptions::NOHANG) {
            if pid == child {
                let killed = status.terminating_signal().map(|signal| 128 + signal);
                exit(killed.or(status.exit_status()).unwrap_or_default());
            }
        }
    }
}
