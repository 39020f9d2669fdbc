//! The side of `up`. Each call has a thread, and they take turns at the fork.

use std::fs::File;
use std::io::{self, BufReader, IoSlice, Read};
use std::mem::MaybeUninit;
use std::os::fd::AsFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::sync::{Arc, Mutex, MutexGuard, TryLockError};
use std::time::{Duration, Instant};

use forkspec_host::{Caller, UpFile, UpFolder, digest};
use forkspec_model::{Context, Logged, Problem, Result, problem};
use forkspec_runner::UpFork;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};
use serde::Serialize;
use serde_json::json;

use super::message::{Address, Call, Reply, peer_uid, receive, send};
use crate::attach::{self, Wish};
use crate::output;

/// More than a command line can hold.
const LONGEST_CALL: u64 = 16 << 20;
/// How long a caller may take to say what it wants, or to read.
const CALLER_LIMIT: Duration = Duration::from_secs(30);
/// A longer wait for a turn is mentioned.
const SHORT_WAIT: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct SharedFork(Arc<Mutex<UpFork>>);

struct Session<'a> {
    stream: &'a UnixStream,
    fork: &'a SharedFork,
    folder: &'a UpFolder,
}

/// Takes calls in the background, until the process ends.
pub fn serve(fork: UpFork, folder: &UpFolder) -> Result<SharedFork> {
    let failed = "could not listen for calls";
    let (socket, token) = (random().context(failed)?, random().context(failed)?);
    let address = Address { socket: format!("forkspec-up-{socket}"), token };
    let listener = SocketAddr::from_abstract_name(&address.socket)
        .and_then(|address| UnixListener::bind_addr(&address))
        .context(failed)?;
    folder.write(UpFile::Control, &json!(address).to_string())?;
    let shared = SharedFork(Arc::new(Mutex::new(fork)));
    let (for_all, owner) =
        (Arc::new((shared.clone(), folder.clone(), address.token)), Caller::find());
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            if ![Some(0), Some(owner.uid())].contains(&peer_uid(&stream)) {
                refuse(&stream);
                continue;
            }
            let for_all = for_all.clone();
            std::thread::spawn(move || {
                let (fork, folder, token) = &*for_all;
                Session { stream: &stream, fork, folder }.run(token).or_log("a call was cut short");
            });
        }
    });
    Ok(shared)
}

fn random() -> io::Result<String> {
    let mut bytes = [0; 32];
    File::open("/dev/urandom")?.read_exact(&mut bytes).map(|()| digest::of(bytes))
}

fn refuse(stream: &UnixStream) {
    let refusal = Problem::new("only the user who started `forkspec up` may enter its fork");
    let _ = send(stream, &Reply::<()>::Done(Err(refusal)));
}

impl SharedFork {
    /// Nothing while a call has it.
    pub fn if_free(&self) -> Option<MutexGuard<'_, UpFork>> {
        match self.0.try_lock() {
            Ok(fork) => Some(fork),
            Err(TryLockError::Poisoned(fork)) => Some(fork.into_inner()),
            Err(TryLockError::WouldBlock) => None,
        }
    }
}

impl Session<'_> {
    fn run(&self, token: &str) -> io::Result<()> {
        self.stream.set_read_timeout(Some(CALLER_LIMIT))?;
        self.stream.set_write_timeout(Some(CALLER_LIMIT))?;
        let mut lines = BufReader::new(self.stream.take(LONGEST_CALL));
        // Comparing digests takes a time that says nothing of the token.
        if digest::of(receive::<String>(&mut lines)?) != digest::of(token) {
            refuse(self.stream);
            return Ok(());
        }
        match receive(&mut lines) {
            Ok(Call::Eval(snippet)) => {
                self.answer(self.in_turn(|fork| fork.eval(snippet, || self.has_caller_gone())))
            }
            Ok(Call::Shell(wish)) => self.shell(&wish, lines),
            Ok(Call::Snapshot(name)) => self.answer(self.in_turn(|fork| fork.snapshot(&name))),
            Ok(Call::DeleteSnapshot(name)) => self.answer(self.in_turn(|fork| fork.delete(&name))),
            Ok(Call::ListSnapshots) => self.answer(self.in_turn(|fork| Ok(fork.snapshots()))),
            Ok(Call::Rewind(name)) => self.answer(self.in_turn(|fork| {
                let name = fork.rewind(name.as_deref())?;
                // A new boot has a new one.
                self.folder.write(UpFile::Certificate, &fork.held.certificate()).map(|()| name)
            })),
            Err(error) => self
                .answer::<()>(Err(problem!("`forkspec up` could not read the call: {error}")
                    .help("if forkspec was upgraded, run `forkspec down` and start it again"))),
        }
    }

    /// The shell's own time is no turn, so others can call meanwhile.
    fn shell(&self, wish: &Wish, lines: impl io::BufRead) -> io::Result<()> {
        let started = self.in_turn(|fork| {
            let (visit, open) = fork.visit()?;
            Ok((attach::start(&visit, wish)?, open))
        });
        let ((mut attached, whereabouts), open) = match started {
            Ok(started) => started,
            Err(problem) => return self.answer::<()>(Err(problem)),
        };
        self.answer(Ok(whereabouts))?;
        // Sent any sooner, the streams would be lost in a buffered read of that answer.
        receive::<()>(lines)?;
        let ends = std::mem::take(&mut attached.ends);
        let borrowed = Vec::from_iter(ends.iter().map(AsFd::as_fd));
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(3))];
        let mut rights = SendAncillaryBuffer::new(&mut space);
        rights.push(SendAncillaryMessage::ScmRights(&borrowed));
        sendmsg(self.stream, &[IoSlice::new(b" ")], &mut rights, SendFlags::NOSIGNAL)?;
        // Or the command's input would never end.
        drop(ends);
        let exit = attached.wait_for(self.stream.as_fd());
        drop(open);
        self.answer(exit)
    }

    /// A call whose caller goes away while it waits is never made.
    fn in_turn<T>(&self, work: impl FnOnce(&mut UpFork) -> Result<T>) -> Result<T> {
        let mut unmentioned = Some(Instant::now());
        let mut fork = loop {
            if self.has_caller_gone() {
                return Err(Problem::new("the caller has gone"));
            }
            if let Some(fork) = self.fork.if_free() {
                break fork;
            }
            if unmentioned.take_if(|since| since.elapsed() > SHORT_WAIT).is_some() {
                self.note("waiting for another call to this fork to end".into());
            }
            std::thread::sleep(Duration::from_millis(5));
        };
        // What came before this call is not its own.
        output::note(&output::masked(fork.held.take_output()));
        let result = work(&mut fork);
        // If this caller has gone, the next is to hear them.
        let notes = if self.has_caller_gone() { Vec::new() } else { fork.held.take_notes() };
        drop(fork);
        notes.into_iter().for_each(|note| self.note(note));
        result
    }

    fn has_caller_gone(&self) -> bool {
        let hang_up = &mut [PollFd::new(self.stream, PollFlags::empty())];
        poll(hang_up, Some(&Timespec::default())) == Ok(1)
    }

    fn note(&self, note: String) {
        let _ = send(self.stream, &Reply::<()>::Note(note));
    }

    /// Only this process knows the secrets.
    fn answer<T: Serialize>(&self, result: Result<T>) -> io::Result<()> {
        send(self.stream, &Reply::Done(result.map_err(output::masked)))
    }
}
