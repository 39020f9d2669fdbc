//! The runner's side of a container's agent.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixStream};
use std::path::PathBuf;
use std::time::Duration;

use forkspec_agent::names::Zone;
use forkspec_agent::protocol::{
    AgentError, Exit, Finished, Lines, Output, Process, Request, Response, SOCKET, Status,
    TerminalOutput, TerminalUse,
};
use forkspec_model::{Context, Problem, ProblemKind, Result};
use serde::de::DeserializeOwned;

use crate::network::NetNamespace;

pub const STOPPED: &str = "the container has stopped";

/// It doesn't keep its container alive: once that is gone, every call fails.
#[derive(Clone)]
pub struct Agent {
    pub(crate) namespace: NetNamespace,
}

impl Agent {
    pub fn start(&self, process: Process) -> Result<()> {
        self.ask(Request::Start(process))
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
        self.ask(Request::Exec { process, stdin, limit })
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
        self.ask(Request::Stop { signal: signal.into() })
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
        self.ask(Request::KillAll(why))
    }

    pub(crate) fn hang_up(&self) -> Result<()> {
        self.ask(Request::HangUp)
    }

    /// Gives the connection on which the response will come.
    pub(super) fn send(&self, request: &Request) -> io::Result<UnixStream> {
        let mut stream = self.connect(SOCKET)?;
        stream.write_all(&serde_json::to_vec(request)?)?;
        stream.shutdown(Shutdown::Write).map(|()| stream)
    }

    fn ask<T: DeserializeOwned>(&self, request: Request) -> Result<T> {
        // Reading to the end also proves that the agent has closed its side.
        let mut bytes = Vec::new();
        self.send(&request).and_then(|mut it| it.read_to_end(&mut bytes)).context(STOPPED)?;
        serde_json::from_slice::<Response<T>>(&bytes).context(STOPPED)?.map_err(as_problem)
    }
}

pub fn as_problem(error: AgentError) -> Problem {
    match error {
        AgentError::MissingProgram(why) => Problem::new(why).of_kind(ProblemKind::MissingProgram),
        AgentError::Other(why) => Problem::new(why),
    }
}
