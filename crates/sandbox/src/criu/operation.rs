//! One CRIU process, which is stepped through its callbacks over its RPC socket.

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::time::Duration;

use forkspec_host::settings::CRIU_DEBUG;
use forkspec_model::{Logged, Result, problem};
use prost::Message;
use rustix::net::sockopt::{Timeout, set_socket_timeout};
use rustix::net::{self, AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType};

use super::failure;
use super::messages::{NOTIFY, Options, Request, Response};
use crate::system::OwnedProcess;

pub const LOG: &str = "criu.log";
const PATIENCE: Duration = Duration::from_secs(300);

/// Our end, then theirs.
pub fn socket_pair() -> io::Result<(OwnedFd, OwnedFd)> {
    let (ours, theirs) =
        net::socketpair(AddressFamily::UNIX, SocketType::SEQPACKET, SocketFlags::CLOEXEC, None)?;
    set_socket_timeout(&ours, Timeout::Recv, Some(PATIENCE))?;
    set_socket_timeout(&ours, Timeout::Send, Some(PATIENCE))?;
    Ok((ours, theirs))
}

/// A dump or restore under way. Dropping it kills CRIU, after which its container is of no use.
pub struct CriuOperation {
    socket: OwnedFd,
    process: OwnedProcess,
    /// Where the log goes.
    folder: PathBuf,
    /// Whether CRIU waits for leave to go on.
    held: bool,
    /// CRIU opens these through /proc.
    _folders: Vec<File>,
}

impl CriuOperation {
    /// `start` gets the log and CRIU's end of the socket.
    pub fn new(
        folder: &Path,
        start: impl FnOnce(&File, BorrowedFd) -> io::Result<OwnedProcess>,
    ) -> io::Result<Self> {
        fs::create_dir_all(folder)?;
        let (socket, theirs) = socket_pair()?;
        let process = start(&File::create(folder.join(LOG))?, theirs.as_fd())?;
        Ok(Self { socket, process, folder: folder.into(), held: false, _folders: Vec::new() })
    }

    pub fn begin(mut self, kind: i32, mut options: Options, images: &Path) -> io::Result<Self> {
        let (images, work) = (File::open(images)?, File::open(&self.folder)?);
        options.images_dir_fd = images.as_raw_fd();
        options.work_dir_fd = Some(work.as_raw_fd());
        self._folders = vec![images, work];
        self.send(&Request { kind, options: Some(options), ..Request::default() })?;
        Ok(self)
    }

    /// Lets CRIU run up to one of its callbacks, and holds it there. In a restore, gives the id
    /// of the container's first process.
    pub fn hold_at(&mut self, callback: &str) -> Result<i32> {
        loop {
            match self.next()?.notify {
                Some(notify) if notify.script == callback => return Ok(notify.pid),
                Some(_) => {}
                None => return Err(problem!("CRIU ended before {callback}")),
            }
        }
    }

    pub fn pid(&self) -> i32 {
        self.process.pid
    }

    pub fn finish(mut self) -> Result<()> {
        while self.next()?.notify.is_some() {}
        self.process.wait();
        if let Some(into) = CRIU_DEBUG.get() {
            let name = self.folder.iter().rev().take(2).collect::<Vec<_>>().join("-".as_ref());
            fs::copy(self.folder.join(LOG), Path::new(&into).join(name))
                .or_log("CRIU's log is not kept");
        }
        Ok(())
    }

    fn next(&mut self) -> Result<Response> {
        match self.exchange() {
            Ok(response) if response.success => Ok(response),
            outcome => {
                let log = fs::read(self.folder.join(LOG)).unwrap_or_default();
                let last_word =
                    outcome.map_or_else(|error| error.to_string(), |response| response.error);
                Err(failure::explain(&String::from_utf8_lossy(&log), &last_word))
            }
        }
    }

    fn exchange(&mut self) -> io::Result<Response> {
        if self.held {
            let notify_success = Some(true);
            self.send(&Request { kind: NOTIFY, notify_success, ..Request::default() })?;
        }
        let mut bytes = vec![0; 16384];
        let receive = || net::recv(&self.socket, &mut bytes[..], RecvFlags::empty());
        let (length, _) = rustix::io::retry_on_intr(receive)?;
        if length == 0 {
            return Err(io::Error::other("CRIU ended without an answer"));
        }
        let response = Response::decode(&bytes[..length])?;
        self.held = response.kind == NOTIFY;
        Ok(response)
    }

    pub fn send(&mut self, request: &Request) -> io::Result<()> {
        net::send(&self.socket, &request.encode_to_vec(), SendFlags::NOSIGNAL)?;
        Ok(())
    }
}
