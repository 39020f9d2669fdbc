//! A command in a container whose streams the runner holds. Meanwhile its fork can't be snapshotted.

use std::io::{IoSliceMut, Read};
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;

use forkspec_agent::protocol::{Exit, Process, Request, Response};
use forkspec_model::{Context, Problem, Result};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, recvmsg};

use super::agent::{Agent, KILLED, STOPPED, as_problem};

/// Dropping it kills the command.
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

    /// The same, but if the peer of the socket `caller` hangs up first, the command is killed.
    pub fn wait_for(self, caller: BorrowedFd) -> Result<Exit> {
        let mut fds =
            [PollFd::new(&self.answer, PollFlags::IN), PollFd::new(&caller, PollFlags::empty())];
        while poll(&mut fds, None) == Err(Errno::INTR) {}
        if fds[0].revents().is_empty() { Ok(KILLED) } else { self.wait() }
    }
}

fn exit(answer: impl Read) -> Result<Exit> {
    let response: Response<_> = serde_json::from_reader(answer).unwrap_or(Ok(KILLED));
    response.map_err(as_problem)
}
