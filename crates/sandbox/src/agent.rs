//! The runner's side of a container's agent.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixStream};
use std::path::PathBuf;
use std::time::Duration;

use forkspec_agent::protocol::{
    Exit, Finished, Lines, Output, Process, Request, Response, SOCKET, Status, TerminalOutput,
    TerminalUse,
};
use forkspec_model::{Context, Problem, Result};

use crate::namespace::Namespace;

/// It doesn't keep its container alive: once that is gone, every call fails.
#[derive(Clone)]
pub struct Agent {
    pub(crate) namespace: Namespace,
}

/// Sends a request, and takes apart the one kind of response that it can get.
macro_rules! ask {
    ($agent:expr, $request:expr, $response:pat => $value:expr) => {
        match $agent.exchange(&$request).context("the container has stopped")? {
            $response => Ok($value),
            Response::Error(message) => Err(Problem::new(message)),
            other => Err(Problem::new(format!("the agent gave a wrong answer: {other:?}"))),
        }
    };
}

impl Agent {
    pub fn start(&self, process: Process) -> Result<()> {
        ask!(self, Request::Start(process), Response::Done => ())
    }

    /// Kills every process but those of later [`Agent::start`]s, such as the gateway, and waits for
    /// their end. It doesn't count as a death, and the next start takes the first one's place.
    pub fn end_service(&self) -> Result<()> {
        ask!(self, Request::EndService, Response::Done => ())
    }

    pub fn exec(
        &self,
        process: Process,
        stdin: Option<String>,
        limit: Option<Duration>,
    ) -> Result<Finished> {
        let timeout_ms = limit.map(|limit| limit.as_millis() as u64);
        ask!(self, Request::Exec { process, stdin, timeout_ms }, Response::Exec(done) => done)
    }

    pub fn status(&self) -> Result<Status> {
        ask!(self, Request::Status, Response::Status(status) => status)
    }

    pub fn is_busy(&self) -> Result<bool> {
        ask!(self, Request::IsBusy, Response::Busy(busy) => busy)
    }

    pub fn output(&self, since: u64) -> Result<Output> {
        ask!(self, Request::Output { since }, Response::Output(output) => output)
    }

    /// Connects to an abstract Unix socket in the container.
    pub fn connect(&self, name: &str) -> io::Result<UnixStream> {
        self.namespace.visit(|| UnixStream::connect_addr(&SocketAddr::from_abstract_name(name)?))
    }

    /// Returns when every process of the container has ended.
    pub fn stop(&self, signal: &str) -> Result<()> {
        ask!(self, Request::Stop { signal: signal.into() }, Response::Done => ())
    }

    pub fn trust(&self, pem: &str, bundles: Vec<PathBuf>, service: Process) -> Result<()> {
        ask!(self, Request::Trust { pem: pem.into(), bundles, service }, Response::Done => ())
    }

    pub fn lines(&self, since: u64, most: usize) -> Result<Lines> {
        ask!(self, Request::Lines { since, most }, Response::Lines(lines) => lines)
    }

    /// Those that were looked up in vain since the last call.
    pub fn take_unknown_names(&self) -> Result<Vec<String>> {
        ask!(self, Request::UnknownNames, Response::Names(names) => names)
    }

    pub fn open_terminal(&self, process: Process, size: (u16, u16)) -> Result<TerminalOutput> {
        ask!(self, Request::OpenTerminal { process, size }, Response::Terminal(output) => output)
    }

    pub fn use_terminal(&self, request: TerminalUse) -> Result<TerminalOutput> {
        ask!(self, Request::UseTerminal(request), Response::Terminal(output) => output)
    }

    pub fn set_hosts(&self, hosts: BTreeMap<String, Ipv4Addr>) -> Result<()> {
        ask!(self, Request::Hosts(hosts), Response::Done => ())
    }

    pub(crate) fn resolve(&self, paths: Vec<PathBuf>) -> Result<Vec<PathBuf>> {
        ask!(self, Request::Resolve(paths), Response::Paths(paths) => paths)
    }

    pub(crate) fn kill_all(&self, why: Exit) -> Result<()> {
        ask!(self, Request::KillAll(why), Response::Done => ())
    }

    pub(crate) fn hang_up(&self) -> Result<()> {
        ask!(self, Request::HangUp, Response::Done => ())
    }

    fn exchange(&self, request: &Request) -> io::Result<Response> {
        let mut stream = self.connect(SOCKET)?;
        stream.write_all(&serde_json::to_vec(request)?)?;
        stream.shutdown(Shutdown::Write)?;
        // Reading to the end also proves that the agent has closed its side.
        let mut response = Vec::new();
        stream.read_to_end(&mut response)?;
        Ok(serde_json::from_slice(&response)?)
    }
}
