//! A command whose streams the caller holds itself, for `forkspec shell`.

use std::io::IoSlice;
use std::mem::MaybeUninit;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

use forkspec_agent::protocol::{Process, Response};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};
use rustix::process::Pid;

use crate::process::{pipe, spawn};
use crate::terminal;

/// Starts the command, and sends its streams' far ends with a space, which JSON may begin with.
pub fn start(process: &Process, size: Option<(u16, u16)>, caller: &UnixStream) -> Response<Pid> {
    let (pid, ends) = match size {
        Some(size) => terminal::start(process, size).map(|(pid, master)| (pid, vec![master]))?,
        None => {
            let (input, output, errors) = (pipe()?, pipe()?, pipe()?);
            (spawn(process, input.0.into(), output.1, errors.1)?, vec![input.1, output.0, errors.0])
        }
    };
    let ends: Vec<_> = ends.iter().map(AsFd::as_fd).collect();
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(3))];
    let mut rights = SendAncillaryBuffer::new(&mut space);
    rights.push(SendAncillaryMessage::ScmRights(&ends));
    sendmsg(caller, &[IoSlice::new(b" ")], &mut rights, SendFlags::NOSIGNAL)?;
    Ok(pid)
}
