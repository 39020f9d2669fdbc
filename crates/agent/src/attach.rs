//! A command whose streams the caller holds itself, for `forkspec shell`.

use std::io::IoSlice;
use std::mem::MaybeUninit;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

use forkspec_agent::options::Rights;
use forkspec_agent::protocol::{Process, Response};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};
use rustix::process::{Pid, Signal, kill_process_group};

use crate::process::{pipe, spawn};
use crate::terminal;

/// Starts the command, and sends its streams' far ends with a space, which JSON may begin with.
pub fn start(
    process: &Process,
    rights: &Rights,
    size: Option<(u16, u16)>,
    caller: &UnixStream,
) -> Response<Pid> {
    let (pid, ends) = match size {
        Some(size) => {
            terminal::start(process, rights, size).map(|(pid, master)| (pid, vec![master]))?
        }
        None => {
            let (input, output, errors) = (pipe()?, pipe()?, pipe()?);
            let streams = [input.0, output.1, errors.1].map(Into::into);
            (spawn(process, rights, streams)?, vec![input.1, output.0, errors.0])
        }
    };
    let ends: Vec<_> = ends.iter().map(AsFd::as_fd).collect();
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(3))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&ends));
    sendmsg(caller, &[IoSlice::new(b" ")], &mut control, SendFlags::NOSIGNAL)?;
    Ok(pid)
}

/// Kills a command whose caller has hung up, and says whether it has.
pub fn end_if_deserted(pid: Pid, caller: &UnixStream) -> bool {
    let hang_up = &mut [PollFd::new(caller, PollFlags::empty())];
    let is_deserted = poll(hang_up, Some(&Timespec::default())) == Ok(1);
    if is_deserted {
        let _ = kill_process_group(pid, Signal::KILL);
    }
    is_deserted
}
