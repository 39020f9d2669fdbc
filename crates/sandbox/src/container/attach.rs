//! A command in a container whose streams the runner holds. Its fork can't be snapshotted.

use std::io::{IoSliceMut, Read};
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;

use forkspec_agent::protocol::{Exit, Process, Request, Response};
use forkspec_model::{Context, Problem, Result};
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, recvmsg};

use super::agent::{Agent, KILLED, STOPPED, as_problem};

pub struct Attached {
    /// A terminal's master, or the pipes of standard input, output and error.
    pub ends: Vec<OwnedFd>,
    answer: UnixStream,
}

impl Agent {
    /// With a size in columns and rows, the command gets a terminal.
    pub fn attach(&self, process: Process, size: Option<(u16, u16)>) -> Result<Attached> {
        // A service that has ended leaves no agent until one is asked for.
        self.status()?;
        let answer = self.send(&Request::Attach { process, size }).context(STOPPED)?;
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(3))];
        let (mut first, mut rights) = ([0], RecvAncillaryBuffer::new(&mut space));
        let bytes = &mut [IoSliceMut::new(&mut first)];
        recvmsg(&answer, bytes, &mut rights, RecvFlags::CMSG_CLOEXEC).context(STOPPED)?;
        if let Some(RecvAncillaryMessage::ScmRights(ends)) = rights.drain().next() {
            return Ok(Attached { ends: ends.collect(), answer });
        }
        exit(first.chain(&answer))?;
        Err(Problem::new("the agent gave no streams"))
    }
}

impl Attached {
    pub fn wait(self) -> Result<Exit> {
        exit(self.answer)
    }
}

fn exit(answer: impl Read) -> Result<Exit> {
    let response: Response<_> = serde_json::from_reader(answer).unwrap_or(Ok(KILLED));
    response.map_err(as_problem)
}
