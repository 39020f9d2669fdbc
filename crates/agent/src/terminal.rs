//! A command on a PTY. The agent holds the master, so an open terminal forks with its container.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::fchown;

use base64::prelude::{BASE64_STANDARD, Engine};
use forkspec_agent::options::Rights;
use forkspec_agent::protocol::{Exit, Process, Response, TerminalOutput, TerminalUse};
use rustix::event::{PollFd, PollFlags};
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::process::Pid;
use rustix::pty::{ptsname, unlockpt};
use rustix::termios::{Winsize, tcsetwinsize};

use crate::process::spawn;
use crate::user::User;

/// With this much output untaken, the command has to wait, as for a slow terminal.
const BUFFER_BYTES: usize = 1 << 20;

pub struct Terminal {
    pub pid: Pid,
    pub exit: Option<Exit>,
    master: Option<OwnedFd>,
    /// While no process has the other side open, the master would wake every poll.
    deserted: bool,
    input: Vec<u8>,
    output: Vec<u8>,
}

impl Terminal {
    pub fn open(process: &Process, rights: &Rights, size: (u16, u16)) -> Response<Self> {
        let (pid, master) = start(process, rights, size)?;
        Ok(Self {
            pid,
            exit: None,
            master: Some(master),
            deserted: false,
            input: Vec::new(),
            output: Vec::new(),
        })
    }

    pub fn interest(&self) -> Option<PollFd<'_>> {
        let master =
            self.master.as_ref().filter(|_| !self.deserted && self.output.len() < BUFFER_BYTES)?;
        let flags =
            if self.input.is_empty() { PollFlags::IN } else { PollFlags::IN | PollFlags::OUT };
        Some(PollFd::from_borrowed_fd(master.as_fd(), flags))
    }

    /// Moves what can be moved without waiting.
    pub fn tend(&mut self) {
        let Some(master) = &self.master else { return };
        if !self.input.is_empty() {
            self.input.drain(..rustix::io::write(master, &self.input).unwrap_or(0));
        }
        let mut bytes = [0; 4096];
        while self.output.len() < BUFFER_BYTES {
            let read = rustix::io::read(master, &mut bytes);
            self.deserted = matches!(read, Ok(0) | Err(Errno::IO));
            match read {
                Ok(length) if length > 0 => self.output.extend(&bytes[..length]),
                _ => break,
            }
        }
    }

    pub fn apply(&mut self, request: TerminalUse) -> io::Result<TerminalOutput> {
        if let (Some(size), Some(master)) = (request.resize, &self.master) {
            resize(master, size)?;
        }
        self.input.extend(request.input.unwrap_or_default().bytes());
        self.tend();
        let output = std::mem::take(&mut self.output);
        let exit = self.exit.filter(|_| output.len() < BUFFER_BYTES);
        if request.close || exit.is_some() {
            self.master = None;
        }
        Ok(TerminalOutput {
            terminal: request.terminal,
            base64: BASE64_STANDARD.encode(output),
            exit,
        })
    }
}

/// Also gives the master.
pub fn start(process: &Process, rights: &Rights, size: (u16, u16)) -> Response<(Pid, OwnedFd)> {
    let (slave, master) = pair(size)?;
    fchown(&slave, Some(User::find(process.user.as_deref())?.uid), None)?;
    let streams = [slave.try_clone()?, slave.try_clone()?, slave].map(Into::into);
    Ok((spawn(process, rights, streams)?, master))
}

/// A new terminal, and its master, which never blocks.
pub fn pair(size: (u16, u16)) -> io::Result<(OwnedFd, OwnedFd)> {
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let master = rustix::fs::open("/dev/ptmx", flags | OFlags::NONBLOCK, Mode::empty())?;
    unlockpt(&master)?;
    resize(&master, size)?;
    Ok((rustix::fs::open(ptsname(&master, Vec::new())?, flags, Mode::empty())?, master))
}

fn resize(master: &OwnedFd, (ws_col, ws_row): (u16, u16)) -> io::Result<()> {
    Ok(tcsetwinsize(master, Winsize { ws_col, ws_row, ws_xpixel: 0, ws_ypixel: 0 })?)
}
