//! The runner's end of a donor's socket.

use std::io::{self, IoSlice};
use std::mem::MaybeUninit;
use std::ops::Range;
use std::os::fd::{BorrowedFd, OwnedFd};

use rustix::net::{self, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags};

use crate::criu::preloads::order;

/// One read gives no more than 2 GiB.
const LONGEST: u64 = 1 << 30;

pub struct Orders {
    socket: OwnedFd,
    /// They go many to a message.
    waiting: Vec<[u64; 4]>,
}

impl Orders {
    pub fn new(socket: OwnedFd) -> Self {
        Self { socket, waiting: Vec::new() }
    }

    pub fn give(&mut self, kind: u64, addresses: Range<u64>, detail: u64) -> io::Result<()> {
        self.waiting.push([kind, addresses.start, addresses.end - addresses.start, detail]);
        if self.waiting.len() < order::MOST { Ok(()) } else { self.flush(&[], &[]) }
    }

    /// `process` is the one whose memory the file is, or 0.
    pub fn open(&mut self, file: BorrowedFd, process: u64) -> io::Result<()> {
        self.waiting.push([order::OPEN, 0, 0, process]);
        self.flush(&[file], &[])
    }

    /// An order that takes memory from the open file.
    pub fn read(&mut self, kind: u64, into: Range<u64>, offset: u64) -> io::Result<()> {
        into.clone().step_by(LONGEST as usize).try_for_each(|at| {
            self.give(kind, at..into.end.min(at + LONGEST), offset + (at - into.start))
        })
    }

    /// Gives an order that is answered, and waits for that.
    pub fn ask(&mut self, kind: u64, fds: &[BorrowedFd], path: &[u8]) -> io::Result<i32> {
        self.waiting.push([kind, 0, 0, 0]);
        self.flush(fds, path)?;
        let mut answer = [0; 4];
        let receive = || net::recv(&self.socket, &mut answer, RecvFlags::empty());
        match rustix::io::retry_on_intr(receive)? {
            (4, 4) => Ok(i32::from_ne_bytes(answer)),
            _ => Err(io::Error::other("the donor of its memory has ended")),
        }
    }

    fn flush(&mut self, fds: &[BorrowedFd], path: &[u8]) -> io::Result<()> {
        let words: Vec<_> = self.waiting.drain(..).flatten().map(u64::to_ne_bytes).collect();
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(5))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        if !fds.is_empty() {
            control.push(SendAncillaryMessage::ScmRights(fds));
        }
        let parts = [IoSlice::new(words.as_flattened()), IoSlice::new(path)];
        let send = || net::sendmsg(&self.socket, &parts, &mut control, SendFlags::NOSIGNAL);
        Ok(rustix::io::retry_on_intr(send).map(drop)?)
    }
}
