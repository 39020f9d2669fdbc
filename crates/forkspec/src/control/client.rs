//! The caller's side. It needs no root.

use std::io::{self, BufReader, ErrorKind, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixStream};
use std::path::Path;

use forkspec_host::{Caller, UpFile, UpFolder};
use forkspec_model::{Context, Problem, Result, problem};
use forkspec_runner::{Exit, Interrupt};
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, recvmsg};
use serde::de::DeserializeOwned;

use super::message::{Address, Call, Reply, peer_uid, receive, send};
use crate::attach::{Whereabouts, Wish};
use crate::output;

pub struct Connection(BufReader<UnixStream>);

/// Shows `up`'s notes as they come, and gives them with its answer.
pub fn call<T: DeserializeOwned + Send + 'static>(
    root: &Path,
    call: Call,
) -> Result<(T, Vec<String>)> {
    let (_, answer, notes) = ask(root, call)?;
    Ok((answer, notes))
}

/// Also gives the command's streams. It is killed when the connection ends.
pub fn open_shell(root: &Path, wish: Wish) -> Result<(Whereabouts, Vec<OwnedFd>, Connection)> {
    let (connection, whereabouts, _) = ask(root, Call::Shell(wish))?;
    let stream = connection.0.get_ref();
    send(stream, &()).map_err(broken)?;
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(3))];
    let mut rights = RecvAncillaryBuffer::new(&mut space);
    recvmsg(stream, &mut [IoSliceMut::new(&mut [0])], &mut rights, RecvFlags::CMSG_CLOEXEC)
        .map_err(|error| broken(error.into()))?;
    match rights.drain().next() {
        Some(RecvAncillaryMessage::ScmRights(ends)) => {
            Ok((whereabouts, ends.collect(), connection))
        }
        _ => Err(broken(ErrorKind::UnexpectedEof.into())),
    }
}

fn ask<T: DeserializeOwned + Send + 'static>(
    root: &Path,
    call: Call,
) -> Result<(Connection, T, Vec<String>)> {
    let mut connection = Connection::open(root)?;
    Interrupt::catch();
    output::with_progress(move |events| {
        // If `up` has refused it, the answer says why.
        let _ = send(connection.0.get_ref(), &call);
        let mut notes = Vec::new();
        let answer = connection.answer(|note| {
            events.note(note.clone());
            notes.push(note);
        })?;
        Ok((connection, answer, notes))
    })
}

impl Connection {
    fn open(root: &Path) -> Result<Self> {
        let folder = UpFolder::new(root, Caller::find());
        let Address { socket, token } = match std::fs::read(folder.path(UpFile::Control)) {
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                return Err(problem!("{}/.forkspec belongs to another user", root.display())
                    .help("only the user who started `forkspec up` may enter its fork"));
            }
            _ if !folder.is_up() => {
                return Err(Problem::new("this project is not up")
                    .help("start its fork with `forkspec up --detach`"));
            }
            Err(_) => {
                return Err(Problem::new("`forkspec up` is still starting")
                    .help("wait until it has printed its ports"));
            }
            Ok(json) => serde_json::from_slice(&json).map_err(|error| broken(error.into()))?,
        };
        let stream = SocketAddr::from_abstract_name(socket)
            .and_then(|address| UnixStream::connect_addr(&address))
            .context("could not reach `forkspec up`")
            .map_err(|problem| {
                problem.help("run this on its machine, and in its network namespace")
            })?;
        if peer_uid(&stream) != Some(0) {
            return Err(Problem::new("what listens in the place of `forkspec up` is not root"));
        }
        let _ = send(&stream, &token);
        Ok(Self(BufReader::new(stream)))
    }

    fn answer<T: DeserializeOwned>(&mut self, mut hear: impl FnMut(String)) -> Result<T> {
        loop {
            match receive(&mut self.0).map_err(broken)? {
                Reply::Note(note) => hear(note),
                Reply::Done(result) => return result,
            }
        }
    }

    /// For the end of a shell.
    pub fn wait(mut self) -> Result<Exit> {
        self.answer(drop)
    }
}

fn broken(error: io::Error) -> Problem {
    match error.kind() {
        ErrorKind::InvalidData => problem!("could not understand `forkspec up`: {error}")
            .help("if forkspec was upgraded, run `forkspec down` and start it again"),
        _ => Problem::new("`forkspec up` ended before it had answered")
            .help("if it ended by itself, `forkspec down` says why"),
    }
}
