//! Puts a command in PID and mount namespaces of its own. However it then ends, `kill -9`
//! included, the kernel ends every process that it started and drops every mount that it made.
//!
//! That takes three processes: the supervisor, which stays outside; the namespace's PID 1, which
//! only reaps; and the worker.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::UNIX_EPOCH;

use forkspec_model::{Annotate, Context, Logged, Result, exit_code};
use rustix::mount::{self, MountFlags, MountPropagationFlags};
use rustix::process::{self, Resource, Signal};
use rustix::thread::{self, LinkNameSpaceType, UnshareFlags};

use super::threads::apart;
use super::{apparmor, memory};

pub enum ProcessRole {
    Worker(Host),
    /// The worker has ended, with this exit code, and so has all that it started.
    Supervisor(u8),
}

/// The way back to the mount namespace that the command was started in.
pub struct Host {
    mounts: File,
    /// Whether the host has AppArmor. An error says why its profiles still apply.
    pub apparmor: Result<bool>,
}

impl Host {
    pub(crate) fn visit<T: Send>(&self, step: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        let enter = || {
            // SAFETY: only the thread's root and working folder are unshared, not descriptors.
            unsafe { thread::unshare_unsafe(UnshareFlags::FS) }?;
            thread::move_into_link_name_space(self.mounts.as_fd(), Some(LinkNameSpaceType::Mount))
        };
        apart(|| enter().context("could not reach the host's mounts").and_then(|()| step()))
    }
}

/// Tells this command from others. The worker and its supervisor have the same.
pub(crate) static COMMAND_ID: LazyLock<u128> =
    LazyLock::new(|| UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos());

/// Returns twice: in the worker, and later in the supervisor. Call it before any thread starts.
pub fn isolate() -> Result<ProcessRole> {
    let threads = std::fs::read_dir("/proc/self/task").context("could not read /proc")?.count();
    assert_eq!(threads, 1, "a process with threads can't be forked soundly");
    LazyLock::force(&COMMAND_ID);
    split()
        .context("could not make namespaces")
        .help("forkspec needs full root: in a container, run it with --privileged")
}

fn split() -> io::Result<ProcessRole> {
    let mounts = File::open("/proc/self/ns/mnt")?;
    let signals = Signals::block();
    // SAFETY: descriptors are not unshared.
    unsafe { thread::unshare_unsafe(UnshareFlags::NEWPID) }?;
    if let Some(init) = fork()? {
        return Ok(ProcessRole::Supervisor(signals.supervise(init, || ())));
    }
    process::set_parent_process_death_signal(Some(Signal::KILL))?;
    // SAFETY: as above.
    unsafe { thread::unshare_unsafe(UnshareFlags::NEWNS) }?;
    mount::mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)?;
    let inert = MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC;
    mount::mount("proc", "/proc", "proc", inert, None)?;
    if let Some(worker) = fork()? {
        std::process::exit(signals.supervise(worker, || help_to_end(worker)).into());
    }
    memory::keep_heap_small();
    Interrupt::catch();
    signals.mask(libc::SIG_UNBLOCK);
    // Services inherit this, and expect as many files as Docker would give them.
    let mut files = process::getrlimit(Resource::Nofile);
    files.current = files.maximum.map(|most| most.min(1 << 20));
    process::setrlimit(Resource::Nofile, files)?;
    let apparmor =
        apparmor::leave_hosts_profiles().context("AppArmor's profiles apply to containers");
    apparmor.as_ref().or_log("going on");
    Ok(ProcessRole::Worker(Host { mounts, apparmor }))
}

/// Gives the child's id to the parent, and nothing to the child.
fn fork() -> io::Result<Option<libc::pid_t>> {
    // SAFETY: `isolate` has checked that this is the only thread.
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        0 => Ok(None),
        child => Ok(Some(child)),
    }
}

/// SIGHUP counts unless the caller ignores it, as `nohup` does.
fn stop_signals() -> Vec<libc::c_int> {
    // SAFETY: a zeroed `sigaction` is valid, and with no new action the call only reads.
    let hang_up = unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGHUP, std::ptr::null(), &mut action);
        (action.sa_sigaction != libc::SIG_IGN).then_some(libc::SIGHUP)
    };
    [libc::SIGINT, libc::SIGTERM].into_iter().chain(hang_up).collect()
}

struct Signals(libc::sigset_t);

impl Signals {
    fn block() -> Self {
        // SAFETY: the set is emptied before use, and SIG_DFL installs no code.
        let signals = unsafe {
            libc::signal(libc::SIGCHLD, libc::SIG_DFL);
            let mut set = std::mem::zeroed();
            libc::sigemptyset(&mut set);
            for signal in stop_signals().into_iter().chain([libc::SIGCHLD]) {
                libc::sigaddset(&mut set, signal);
            }
            Self(set)
        };
        signals.mask(libc::SIG_BLOCK);
        signals
    }

    fn mask(&self, how: libc::c_int) {
        // SAFETY: the set is initialised, and the old mask isn't asked for.
        unsafe { libc::sigprocmask(how, &self.0, std::ptr::null_mut()) };
    }

    /// Reaps all children, and passes signals on to `child` until it ends. `look` is called now and
    /// then.
    fn supervise(&self, child: libc::pid_t, look: impl Fn()) -> u8 {
        const PATIENCE: libc::timespec = libc::timespec { tv_sec: 0, tv_nsec: 250_000_000 };
        loop {
            while let Ok(Some((pid, status))) = process::wait(process::WaitOptions::NOHANG) {
                if pid.as_raw_nonzero().get() == child {
                    if let Some(signal) = status.terminating_signal() {
                        let _ = writeln!(io::stderr(), "x forkspec was killed by signal {signal}");
                    }
                    // A panic or a kill must not read as a verdict on the tests.
                    let known = [exit_code::OK, exit_code::TEST_FAILED, exit_code::INTERRUPTED];
                    let code =
                        known.into_iter().find(|&code| status.exit_status() == Some(code.into()));
                    return code.unwrap_or(exit_code::NOT_RUN);
                }
            }
            // SAFETY: both pointers are to live values, and `child` is not yet reaped.
            unsafe {
                match libc::sigtimedwait(&self.0, std::ptr::null_mut(), &PATIENCE) {
                    -1 => look(),
                    libc::SIGCHLD => {}
                    signal => drop(libc::kill(child, signal)),
                }
            }
        }
    }
}

/// For the namespace's PID 1. An ending worker can't close a watch on a file while a process waits
/// to open that file, and that process waits for the worker's answer. So the others are ended.
fn help_to_end(worker: libc::pid_t) {
    // The kernel takes a process's memory, and with it this link, before it closes its files.
    let link = std::fs::read_link(format!("/proc/{worker}/exe"));
    if std::process::id() == 1 && link.is_err_and(|it| it.kind() == io::ErrorKind::NotFound) {
        // SAFETY: it takes no pointer, and reaches only this namespace.
        unsafe { libc::kill(-1, libc::SIGKILL) };
    }
}

/// Whether the command has been told to stop. A signal handler can reach only a static.
pub struct Interrupt;

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

impl Interrupt {
    /// From now on, Ctrl-C and its kin only set the flag.
    pub fn catch() {
        extern "C" fn handle(_: libc::c_int) {
            Interrupt::raise();
        }
        for signal in stop_signals() {
            // SAFETY: the handler only stores to an atomic.
            unsafe { libc::signal(signal, handle as *const () as libc::sighandler_t) };
        }
    }

    pub fn raise() {
        INTERRUPTED.store(true, Ordering::SeqCst);
    }

    pub fn is_raised() -> bool {
        INTERRUPTED.load(Ordering::SeqCst)
    }
}
