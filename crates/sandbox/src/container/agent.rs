//! The runner's side of a container's agent.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixStream};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use forkspec_agent::names::Zone;
use forkspec_agent::protocol::{
    AgentError, Exit, Finished, Lines, Output, Process, Request, Response, Status, TerminalOutput,
    TerminalUse,
};
use forkspec_model::{Context, Problem, ProblemKind, Result};
use serde::de::DeserializeOwned;

use super::lifecycle::Lifecycle;
use super::{ContainerInfo, settings, stop};
use crate::clock::Keeper;
use crate::network::NetNamespace;
use crate::system::{Cgroup, OwnedProcess};

pub const STOPPED: &str = "the container has stopped";
/// How a command ends if the service ends first, as in Docker.
pub const KILLED: Exit = Exit::Signal(libc::SIGKILL);
/// As in Docker.
const GRACE: Duration = Duration::from_secs(10);

/// It doesn't keep its container alive: once that is gone, every call fails.
#[derive(Clone)]
pub struct Agent {
    pub(crate) namespace: NetNamespace,
    pub(crate) lifecycle: Arc<Lifecycle>,
    info: Arc<ContainerInfo>,
}

/// Why a request has no answer.
enum Silence {
    Unsent(io::Error),
    Unanswered,
}

impl Agent {
    pub(super) fn new(
        info: &ContainerInfo,
        namespace: NetNamespace,
        init: OwnedProcess,
        (cgroup, keeper): (&Cgroup, Arc<Keeper>),
    ) -> Self {
        Self {
            namespace,
            lifecycle: Lifecycle::new(init, cgroup, keeper).into(),
            info: info.clone().into(),
        }
    }

    pub fn start(&self, process: Process) -> Result<()> {
        if !self.info.has_service {
            return self.ask(Request::Start(process));
        }
        let (before, change) = (self.status()?, self.lifecycle.change());
        if !self.info.sealed.is_empty() {
            let (mounts, workdir) = (change.mount_namespace(), process.workdir.as_deref());
            let sealed =
                mounts.and_then(|mounts| settings::seal(mounts, &self.info.sealed, workdir));
            sealed.context("could not prepare its mounts")?;
        }
        match self.try_ask(&Request::Start(process)) {
            // A service may end before the agent has answered.
            Ok(Ok(())) | Err(Silence::Unanswered) => Ok(()),
            Ok(Err(error)) if before.is_init => Err(as_problem(error)),
            Ok(Err(error)) => change.renew(|_| None).context(STOPPED).and(Err(as_problem(error))),
            Err(Silence::Unsent(error)) => Err(error).context(STOPPED),
        }
    }

    /// Kills every process but those of later [`Agent::start`]s, such as the gateway, and waits for
    /// their end. It doesn't count as a death, and the next start takes the first one's place.
    pub fn end_service(&self) -> Result<()> {
        self.ask(Request::EndService)
    }

    pub fn exec(
        &self,
        process: Process,
        stdin: Option<String>,
        limit: Option<Duration>,
    ) -> Result<Finished> {
        let killed =
            Finished { exit: KILLED, timed_out: false, stdout: "".into(), stderr: "".into() };
        self.ask_once(Request::Exec { process, stdin, limit }, Some(killed))
    }

    pub fn status(&self) -> Result<Status> {
        self.ask(Request::Status)
    }

    pub fn is_busy(&self) -> Result<bool> {
        self.ask(Request::IsBusy)
    }

    pub fn output(&self, since: u64) -> Result<Output> {
        self.ask(Request::Output { since })
    }

    /// Connects to an abstract Unix socket in the container.
    pub fn connect(&self, name: &str) -> io::Result<UnixStream> {
        self.namespace.visit(|| UnixStream::connect_addr(&SocketAddr::from_abstract_name(name)?))
    }

    /// Returns when every process of the container has ended.
    pub fn stop(&self, signal: &str) -> Result<()> {
        let (status, change) = (self.status()?, self.lifecycle.change());
        if status.is_init {
            let grace = self.info.settings.stop_grace_secs.map(Duration::try_from_secs_f64);
            stop::ask(&self.lifecycle, signal, grace.and_then(|it| it.ok()).unwrap_or(GRACE));
        }
        change.renew(|_| status.exit).context(STOPPED)
    }

    /// Makes a service that has ended like one that was stopped.
    pub fn forget_exit(&self) -> Result<()> {
        self.lifecycle.change().renew(|_| None).context(STOPPED)
    }

    pub fn trust(&self, pem: &str, bundles: Vec<PathBuf>, service: Process) -> Result<()> {
        self.ask(Request::Trust { pem: pem.into(), bundles, service })
    }

    pub fn lines(&self, since: u64, most: usize) -> Result<Lines> {
        self.ask(Request::Lines { since, most })
    }

    /// Those that were looked up in vain since the last call.
    pub fn take_unknown_names(&self) -> Result<Vec<String>> {
        self.ask(Request::UnknownNames)
    }

    pub fn open_terminal(&self, process: Process, size: (u16, u16)) -> Result<TerminalOutput> {
        self.ask(Request::OpenTerminal { process, size })
    }

    pub fn use_terminal(&self, request: TerminalUse) -> Result<TerminalOutput> {
        self.ask(Request::UseTerminal(request))
    }

    pub fn set_zone(&self, zone: Zone) -> Result<()> {
        self.ask(Request::Zone(zone))
    }

    pub fn outside_name(&self, address: Ipv4Addr) -> Result<Option<String>> {
        self.ask(Request::OutsideName(address))
    }

    pub(crate) fn resolve(&self, paths: Vec<PathBuf>) -> Result<Vec<PathBuf>> {
        self.ask(Request::Resolve(paths))
    }

    pub(crate) fn kill_all(&self, why: Exit) -> Result<()> {
        self.lifecycle.change().renew(|_| Some(why)).context(STOPPED)
    }

    pub(crate) fn note(&self, line: String) -> Result<()> {
        self.ask(Request::Note(line))
    }

    pub(crate) fn hang_up(&self) -> Result<()> {
        self.ask(Request::HangUp)
    }

    /// Gives the connection on which the response will come.
    pub(super) fn send(&self, request: &Request) -> io::Result<UnixStream> {
        let mut stream = self.connect(&self.info.socket())?;
        stream.write_all(&serde_json::to_vec(request)?)?;
        stream.shutdown(Shutdown::Write).map(|()| stream)
    }

    fn ask<T: DeserializeOwned>(&self, request: Request) -> Result<T> {
        self.ask_once(request, None)
    }

    /// If the agent has gone, a new one is asked. `lost` is the answer to a request that may not be
    /// made twice.
    fn ask_once<T: DeserializeOwned>(&self, request: Request, lost: Option<T>) -> Result<T> {
        for _ in 0..3 {
            let init = self.lifecycle.init();
            match self.try_ask(&request) {
                Ok(response) => return response.map_err(as_problem),
                Err(Silence::Unanswered) if lost.is_some() => {
                    let is_new = self.mend()? || !Arc::ptr_eq(&init, &self.lifecycle.init());
                    return lost.filter(|_| is_new).ok_or_else(|| Problem::new(STOPPED));
                }
                Err(_) => self.mend()?,
            };
        }
        Err(Problem::new(STOPPED))
    }

    /// Says whether it took a new agent.
    fn mend(&self) -> Result<bool> {
        let change = self.lifecycle.change();
        if self.try_ask::<Status>(&Request::Status).is_ok() {
            return Ok(false);
        }
        change.mend().context(STOPPED).map(|()| true)
    }

    fn try_ask<T: DeserializeOwned>(
        &self,
        request: &Request,
    ) -> std::result::Result<Response<T>, Silence> {
        // Reading to the end also proves that the agent has closed its side.
        let (mut stream, mut bytes) = (self.send(request).map_err(Silence::Unsent)?, Vec::new());
        stream.read_to_end(&mut bytes).or(Err(Silence::Unanswered))?;
        serde_json::from_slice(&bytes).or(Err(Silence::Unanswered))
    }
}

pub fn as_problem(error: AgentError) -> Problem {
    match error {
        AgentError::MissingProgram(why) => Problem::new(why).of_kind(ProblemKind::MissingProgram),
        AgentError::Other(why) => Problem::new(why),
    }
}
