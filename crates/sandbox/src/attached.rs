//! A command in a container whose streams the runner holds. Its fork can't be snapshotted.

use std::io::{self, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;

use forkspec_agent::protocol::{Exit, Process, Request, Response, SOCKET};
use forkspec_model::{Context, Problem, Result};
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, recvmsg};

use crate::Agent;

const STOPPED: &str = "the container has stopped";

pub struct Attached {
    /// A terminal's master, or the pipes of standard input, output and error.
    pub ends: Vec<OwnedFd>,
    answer: UnixStream,
}

impl Agent {
    /// With a size in columns and rows, the command gets a terminal.
    pub fn attach(&self, process: Process, size: Option<(u16, u16)>) -> Result<Attached> {
        let mut first = [0];
        let ask = || {
            let mut answer = self.connect(SOCKET)?;
            answer.write_all(&serde_json::to_vec(&Request::Attach { process, size })?)?;
            answer.shutdown(Shutdown::Write)?;
            let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(3))];
            let mut rights = RecvAncillaryBuffer::new(&mut space);
            let bytes = &mut [IoSliceMut::new(&mut first)];
            recvmsg(&answer, bytes, &mut rights, RecvFlags::CMSG_CLOEXEC)?;
            let ends = match rights.drain().next() {
                Some(RecvAncillaryMessage::ScmRights(ends)) => ends.collect(),
                _ => Vec::new(),
            };
            io::Result::Ok(Attached { ends, answer })
        };
        let attached = { ask }().context(STOPPED)?;
        if attached.ends.is_empty() {
            exit(first.chain(&attached.answer))?;
            return Err(Problem::new("the agent gave no streams"));
        }
        Ok(attached)
    }
}

impl Attached {
    pub fn wait(self) -> Result<Exit> {
        exit(self.answer)
    }
}

fn exit(answer: impl Read) -> Result<Exit> {
    match serde_json::from_reader(answer) {
        Ok(Response::Exit(exit)) => Ok(exit),
        Ok(Response::Error(message)) => Err(Problem::new(message)),
        _ => Err(Problem::new(STOPPED)),
    }
}
