//! What goes through the socket: one JSON value a line. A connection has one call.

use std::io::{self, BufRead, Write};
use std::os::unix::net::UnixStream;

use forkspec_model::Result;
use forkspec_runner::Snippet;
use nix::sys::socket::{getsockopt, sockopt::PeerCredentials};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::attach::Wish;

/// The content of `.forkspec/up/control`.
#[derive(Serialize, Deserialize)]
pub struct Address {
    pub socket: String,
    /// A caller's first line.
    pub token: String,
}

#[derive(Serialize, Deserialize)]
pub enum Call {
    /// Gives an `Evaluated`.
    Eval(Snippet),
    /// Gives a `Whereabouts`. After one more line from the caller come the command's streams, and
    /// at last its `Exit`.
    Shell(Wish),
    Snapshot(String),
    DeleteSnapshot(String),
    /// Gives a `SnapshotSummary` for each.
    ListSnapshots,
    /// Gives the name that it went back to.
    Rewind(Option<String>),
}

#[derive(Serialize, Deserialize)]
pub enum Reply<T> {
    Note(String),
    Done(Result<T>),
}

/// That of the process at the other end. rustix can't describe one in another PID namespace.
pub fn peer_uid(stream: &UnixStream) -> Option<u32> {
    getsockopt(stream, PeerCredentials).ok().map(|peer| peer.uid())
}

pub fn send(mut stream: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    stream.write_all(&line)
}

pub fn receive<T: DeserializeOwned>(mut stream: impl BufRead) -> io::Result<T> {
    let mut line = Vec::new();
    stream.read_until(b'\n', &mut line)?;
    // An empty or cut line is an `UnexpectedEof`.
    Ok(serde_json::from_slice(&line)?)
}
