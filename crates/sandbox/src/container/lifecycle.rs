//! The lives of a container. Its service is PID 1, so the kernel ends all its processes with the
//! service, the agent included. The runner holds the rest, and starts a new agent in it.

use std::fs::File;
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard};

use forkspec_agent::protocol::{Arrival, Exit, GREETING, LASTING, PROGRAM};

use crate::clock::Keeper;
use crate::system::{Cgroup, Launch, OwnedProcess};

/// In the order in which they can be entered.
const NAMESPACES: [&str; 7] = ["mnt", "net", "uts", "ipc", "time", "cgroup", "user"];

pub struct Lifecycle {
    init: Mutex<Arc<OwnedProcess>>,
    /// Locked for the whole of a change. It is there from when the agent is.
    lasting: Mutex<Option<Lasting>>,
    is_over: AtomicBool,
    cgroup: Cgroup,
    pub keeper: Arc<Keeper>,
}

/// What outlasts a container's processes.
pub struct Lasting {
    namespaces: Vec<File>,
    streams: Vec<OwnedFd>,
}

/// The sole right to change which processes a container has.
pub struct Change<'a> {
    lifecycle: &'a Lifecycle,
    lasting: MutexGuard<'a, Option<Lasting>>,
}

impl Lasting {
    /// `agent` is its id as the runner counts.
    pub fn of(agent: i32) -> io::Result<Self> {
        let mut namespaces = Vec::new();
        for name in NAMESPACES {
            let file = File::open(format!("/proc/{agent}/ns/{name}"))?;
            let own = || std::fs::metadata(format!("/proc/self/ns/{name}"));
            if name != "cgroup" || file.metadata()?.ino() != own()?.ino() {
                namespaces.push(file);
            }
        }
        let id = rustix::process::Pid::from_raw(agent).ok_or(io::ErrorKind::InvalidInput)?;
        let agent = rustix::process::pidfd_open(id, rustix::process::PidfdFlags::empty())?;
        let flags = rustix::process::PidfdGetfdFlags::empty();
        let streams = LASTING.map(|fd| rustix::process::pidfd_getfd(&agent, fd, flags));
        Ok(Self { namespaces, streams: streams.collect::<Result<_, _>>()? })
    }
}

impl Lifecycle {
    /// `init` is the runner's child.
    pub fn new(init: OwnedProcess, cgroup: &Cgroup, keeper: Arc<Keeper>) -> Self {
        let (lasting, is_over) = Default::default();
        Self { init: Mutex::new(init.into()), lasting, is_over, cgroup: cgroup.clone(), keeper }
    }

    pub fn keep(&self, lasting: Lasting) {
        *self.lasting.lock().unwrap() = Some(lasting);
    }

    /// Its present PID 1, which may have ended.
    pub fn init(&self) -> Arc<OwnedProcess> {
        self.init.lock().unwrap().clone()
    }

    /// Whether PID 1 is past the point of no return. It lets go of its namespaces before the
    /// kernel kills the others.
    pub fn is_ending(&self) -> bool {
        let init = self.init();
        init.has_ended() || std::fs::read_link(format!("/proc/{}/ns/net", init.pid)).is_err()
    }

    pub fn change(&self) -> Change<'_> {
        Change { lifecycle: self, lasting: self.lasting.lock().unwrap() }
    }

    /// For good, and without waiting.
    pub fn kill(&self) {
        self.is_over.store(true, SeqCst);
        self.init().kill();
    }

    /// Also waits for its processes, and lets go of its namespaces.
    pub fn close(&self) {
        self.kill();
        self.change().lasting.take();
        self.init().wait();
    }
}

impl Change<'_> {
    pub fn mount_namespace(&self) -> io::Result<BorrowedFd<'_>> {
        Ok(self.lasting()?.namespaces[0].as_fd())
    }

    /// Its network namespace, and the user namespace that owns it.
    pub fn network_namespaces(&self) -> io::Result<[File; 2]> {
        let all = &self.lasting()?.namespaces;
        Ok([all[1].try_clone()?, all[all.len() - 1].try_clone()?])
    }

    /// For a container whose agent doesn't answer.
    pub fn mend(&self) -> io::Result<()> {
        let init = self.lifecycle.init();
        if self.lifecycle.is_ending() {
            return self.renew(Some);
        }
        let pids = File::open(format!("/proc/{}/ns/pid", init.pid))?;
        self.launch(Some(&pids), &Arrival::BesideService).map(drop)
    }

    /// Kills what runs, and leaves only a new agent. `exit` is given how PID 1 ended, and says what
    /// is to count as the service's end.
    pub fn renew(&self, exit: impl FnOnce(Exit) -> Option<Exit>) -> io::Result<()> {
        let (lifecycle, old) = (self.lifecycle, self.lifecycle.init());
        self.lasting()?;
        // A process that is ending keeps its code.
        old.kill();
        let own = match old.wait() {
            Some(Ok(code)) => Exit::Code(code),
            other => Exit::Signal(other.and_then(Result::err).unwrap_or(libc::SIGKILL)),
        };
        let new = self.launch(None, &Arrival::AfterService(exit(own)))?;
        *lifecycle.init.lock().unwrap() = new.into();
        self.lasting().map(drop).inspect_err(|_| lifecycle.kill())
    }

    fn lasting(&self) -> io::Result<&Lasting> {
        let lasting = self.lasting.as_ref().filter(|_| !self.lifecycle.is_over.load(SeqCst));
        lasting.ok_or_else(|| io::ErrorKind::ConnectionRefused.into())
    }

    /// In this PID namespace, or else in a new one.
    fn launch(&self, pids: Option<&File>, arrival: &Arrival) -> io::Result<OwnedProcess> {
        let (Lasting { namespaces, streams }, (ours, theirs)) =
            (self.lasting()?, UnixStream::pair()?);
        let fds = [theirs.as_fd(); 3].into_iter().chain(streams.iter().map(AsFd::as_fd));
        let agent = Launch {
            argv: &[PROGRAM.into()],
            namespaces: if pids.is_some() { 0 } else { libc::CLONE_NEWPID },
            cgroup: &self.lifecycle.cgroup,
            fds: &fds.collect::<Vec<_>>(),
            binds: &[],
            variable: None,
        }
        .start_within(&pids.into_iter().chain(namespaces).map(AsFd::as_fd).collect::<Vec<_>>())?;
        drop(theirs);
        introduce((&agent, ours), arrival, &self.lifecycle.keeper).map(|()| agent)
    }
}

/// Tells a new agent what it is there for, and waits until it serves.
pub fn introduce(
    (process, mut agent): (&OwnedProcess, UnixStream),
    arrival: &Arrival,
    keeper: &Arc<Keeper>,
) -> io::Result<()> {
    let has_clock = keeper.follow(process.pid)?;
    agent.write_all(&serde_json::to_vec(&(arrival, has_clock))?)?;
    agent.shutdown(Shutdown::Write)?;
    let mut answer = String::new();
    agent.read_to_string(&mut answer)?;
    match answer.as_str() {
        GREETING => Ok(()),
        "" => Err(io::Error::other("its agent ended without a word")),
        _ => Err(io::Error::other(answer)),
    }
}
