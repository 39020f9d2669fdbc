//! The agent's one loop: requests, children, their output, and DNS.

use std::convert::Infallible;
use std::ffi::CString;
use std::fs::File;
use std::io::{self, Read, Write};
use std::mem::take;
use std::net::UdpSocket;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::process::Stdio;
use std::time::Duration;

use forkspec_agent::doing;
use forkspec_agent::protocol::{
    Exit, GREETING, NAME, Process, Request, Response, Status, TerminalOutput, TerminalUse,
};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, WaitOptions, getpid, wait};
use serde::Serialize;

use crate::exec::Exec;
use crate::memo::Memo;
use crate::output::Log;
use crate::process::{Pipe, spawn};
use crate::service::{self, Service};
use crate::streams::Streams;
use crate::terminal::Terminal;
use crate::{attach, handover, signals, trust};

struct Agent {
    memo: Memo,
    streams: Streams,
    service: Service,
    /// The last ones that were opened. The others went with an earlier agent.
    terminals: Vec<Terminal>,
    log: Log,
    /// The output of whatever a finished command left running.
    logged: Vec<Pipe>,
    waiting: Vec<(Exec, UnixStream)>,
    attached: Vec<(Pid, UnixStream)>,
}

/// `exit` is how the service has ended, if it has.
pub fn serve(exit: Option<Exit>) -> io::Result<Infallible> {
    rustix::thread::set_name(&CString::new(NAME)?)?;
    let streams = Streams::inherit()?;
    let (memo, log) = (Memo::load(&streams.store)?, Log::open(streams.store.try_clone()?)?);
    let listener = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&memo.options.socket)?)?;
    let resolver = memo
        .options
        .answers_dns
        .then(|| forkspec_agent::dns::listen(forkspec_agent::protocol::RESOLVER))
        .transpose();
    let resolver = resolver.map_err(doing("listen for DNS queries"))?;
    let mut signals = signals::catch_all()?;
    listener.set_nonblocking(true)?;
    resolver.iter().try_for_each(|resolver| resolver.set_nonblocking(true))?;
    greet()?;

    let (service, (terminals, logged, waiting, attached)) =
        (Service::after(exit), Default::default());
    let mut agent = Agent { memo, streams, service, terminals, log, logged, waiting, attached };
    loop {
        let sources = [listener.as_fd(), signals.as_fd()].into_iter();
        agent.sleep(sources.chain(resolver.as_ref().map(AsFd::as_fd)).collect());
        while signals.read_exact(&mut [0; size_of::<libc::signalfd_siginfo>()]).is_ok() {}
        // Accepted first, so that the answer covers all that happened before the request.
        let caller = listener.accept().ok().filter(|(stream, _)| is_from_outside(stream));
        agent.tend();
        if let Some((stream, _)) = caller
            && let refusal @ Err(_) = agent.perform(&stream)
        {
            respond(&stream, refusal);
        }
        resolver.iter().for_each(|resolver| agent.answer_query(resolver));
    }
}

impl Agent {
    fn sleep(&self, sources: Vec<BorrowedFd>) {
        let pipes = self.waiting.iter().flat_map(|(exec, _)| &exec.pipes).chain(&self.logged);
        let fds = pipes.chain([&self.streams.output]).filter(|pipe| pipe.open).map(AsFd::as_fd);
        let fds = fds.chain(self.memo.options.tty.then(|| self.streams.far_end.as_fd()));
        let readable = |fd| PollFd::from_borrowed_fd(fd, PollFlags::IN);
        let mut fds: Vec<_> = fds.chain(sources).map(readable).collect();
        fds.extend(self.terminals.iter().filter_map(Terminal::interest));
        fds.extend(self.attached.iter().map(|(_, caller)| PollFd::new(caller, PollFlags::empty())));
        let deadline = self.waiting.iter().filter_map(|(exec, _)| exec.deadline).min();
        let left = deadline.map(|deadline| {
            deadline.saturating_sub(forkspec_agent::clock::real(libc::CLOCK_MONOTONIC))
        });
        let _ = poll(&mut fds, left.and_then(|left| Timespec::try_from(left).ok()).as_ref());
    }

    fn answer_query(&mut self, socket: &UdpSocket) {
        let (mut query, before) = ([0; 1500], self.memo.resolver.remembered());
        if let Ok((length, from)) = socket.recv_from(&mut query)
            && let Some(reply) = self.memo.resolver.answer(&query[..length])
        {
            // First, since the service may die of the answer.
            if self.memo.resolver.remembered() != before {
                let _ = self.remember();
            }
            let _ = socket.send_to(&reply, from);
        }
    }

    fn remember(&self) -> io::Result<()> {
        self.memo.save(&self.streams.store)
    }

    fn reaped(&mut self, pid: Pid, exit: Exit) {
        self.service.reaped(pid, exit);
        for terminal in self.terminals.iter_mut().filter(|terminal| terminal.pid == pid) {
            terminal.exit.get_or_insert(exit);
        }
        for (_, stream) in self.attached.extract_if(.., |(attached, _)| *attached == pid) {
            respond(&stream, Ok(exit));
        }
        if let Some(index) = self.waiting.iter().position(|(exec, _)| exec.pid == pid) {
            let (mut exec, stream) = self.waiting.swap_remove(index);
            respond(&stream, exec.finish(exit));
            self.logged.extend(exec.pipes);
        }
    }

    fn tend(&mut self) {
        while let Ok(Some((pid, status))) = wait(WaitOptions::NOHANG) {
            let code = Exit::Code(status.exit_status().unwrap_or_default());
            self.reaped(pid, status.terminating_signal().map_or(code, Exit::Signal));
        }
        self.attached.retain(|(pid, caller)| !attach::end_if_deserted(*pid, caller));
        // A terminal gives 4 KiB at a time, and holds no more than this many.
        for _ in 0..32 {
            let has_more = self.memo.options.tty && self.streams.drain_terminal();
            self.log.drain(&mut self.streams.output);
            if !has_more {
                break;
            }
        }
        self.terminals.iter_mut().for_each(Terminal::tend);
        for (exec, _) in &mut self.waiting {
            exec.tend();
        }
        self.logged.retain_mut(|pipe| {
            self.log.drain(pipe);
            pipe.open
        });
    }

    fn end_service(&mut self) {
        while self.service.end() {
            std::thread::sleep(Duration::from_millis(1));
            self.tend();
        }
        self.tend();
    }

    fn start(&mut self, process: &Process) -> Response<()> {
        // As in Docker. A command's folder isn't made, since it may be a typing mistake.
        let workdir = process.workdir.as_deref().unwrap_or("/");
        let make_workdir =
            || std::fs::create_dir_all(workdir).map_err(doing(format!("make {workdir}")));
        if !self.memo.options.has_service {
            let output = || self.streams.writer.try_clone().map(Stdio::from);
            let streams =
                make_workdir().and_then(|()| Ok([Stdio::null(), output()?, output()?]))?;
            self.service.started(spawn(process, &self.memo.options.rights, streams)?);
            return Ok(());
        }
        if !getpid().is_init() {
            return Err(io::Error::other("it is running already").into());
        }
        // They would be the service's children, and nobody would learn of their end.
        self.end_service();
        if std::mem::replace(&mut self.memo.has_started, true) {
            handover::empty_scratch(&self.memo.options);
        }
        make_workdir().and_then(|()| self.remember())?;
        self.service.exit = None;
        handover::hand_over(process, &self.memo.options, &self.streams)
    }

    fn use_terminal(&mut self, request: TerminalUse) -> io::Result<TerminalOutput> {
        let (terminal, first) =
            (request.terminal, self.memo.terminals - self.terminals.len() as u32);
        let Some(place) = terminal.checked_sub(first) else {
            let exit = Some(Exit::Signal(libc::SIGKILL));
            return Ok(TerminalOutput { terminal, base64: "".into(), exit });
        };
        let found = self.terminals.get_mut(place as usize);
        found.ok_or(io::Error::other("there is no such terminal"))?.apply(request)
    }

    /// Answers, unless that has to wait.
    fn perform(&mut self, mut caller: &UnixStream) -> Response<()> {
        let mut request = Vec::new();
        caller.read_to_end(&mut request)?;
        let rights = &self.memo.options.rights;
        match serde_json::from_slice(&request)? {
            Request::Zone(zone) => {
                self.memo.resolver.zone = zone;
                self.remember()?;
            }
            Request::OutsideName(at) => return answer(caller, self.memo.resolver.outside_name(at)),
            Request::UnknownNames => {
                let names = take(&mut self.memo.resolver.unknown);
                if !names.is_empty() {
                    self.remember()?;
                }
                return answer(caller, names);
            }
            Request::Trust { pem, bundles, service } => trust::install(&pem, &bundles, &service)?,
            Request::Note(line) => self.log.append(format!("{line}\n").as_bytes()),
            Request::OpenTerminal { process, size } => {
                let terminal = self.memo.terminals;
                self.terminals.push(Terminal::open(&process, rights, size)?);
                self.memo.terminals += 1;
                self.remember()?;
                return answer(caller, TerminalOutput { terminal, base64: "".into(), exit: None });
            }
            Request::UseTerminal(request) => return answer(caller, self.use_terminal(request)?),
            Request::Attach { process, size } => {
                self.attached
                    .push((attach::start(&process, rights, size, caller)?, caller.try_clone()?));
                return Ok(());
            }
            Request::Lines { since, most } => return answer(caller, self.log.lines(since, most)),
            Request::Resolve(paths) => {
                let paths = paths.iter().map(|path| path.canonicalize());
                return answer(caller, paths.collect::<io::Result<Vec<_>>>()?);
            }
            Request::Start(process) => self.start(&process)?,
            Request::EndService => self.end_service(),
            Request::Exec { process, stdin, limit } => {
                let exec = Exec::start(&process, rights, stdin.as_deref(), limit)?;
                self.waiting.push((exec, caller.try_clone()?));
                return Ok(());
            }
            Request::IsBusy => return answer(caller, service::is_busy()),
            Request::Status => {
                let (exit, written) = (self.service.exit, self.log.written);
                let status = Status { exit, is_init: !getpid().is_init(), written };
                return answer(caller, status);
            }
            Request::Output { since } => return answer(caller, self.log.since(since)),
            Request::HangUp => {
                for (exec, stream) in self.waiting.drain(..) {
                    // After silence its caller would look for the agent, in the midst of the snapshot.
                    let why = io::Error::other("a snapshot was taken before the command ended");
                    respond(&stream, Err::<(), _>(why.into()));
                    self.logged.extend(exec.pipes);
                }
            }
        }
        answer(caller, ())
    }
}

fn answer(caller: &UnixStream, value: impl Serialize) -> Response<()> {
    respond(caller, Ok(value));
    Ok(())
}

fn respond(mut caller: &UnixStream, response: Response<impl Serialize>) {
    // A caller that has gone needs no answer.
    let _ = caller.write_all(&serde_json::to_vec(&response).unwrap_or_default());
}

/// A peer outside the container's PID namespace has pid 0. No service may ask for a root command.
fn is_from_outside(stream: &UnixStream) -> bool {
    let mut peer = libc::ucred { pid: -1, uid: 0, gid: 0 };
    let mut size = size_of::<libc::ucred>() as libc::socklen_t;
    let (fd, out) = (stream.as_raw_fd(), (&raw mut peer).cast());
    // SAFETY: `out` points to `size` writable bytes.
    unsafe { libc::getsockopt(fd, libc::SOL_SOCKET, libc::SO_PEERCRED, out, &mut size) };
    peer.pid == 0 && peer.uid == 0
}

/// Lets go of the last descriptors that lead out of the container.
fn greet() -> io::Result<()> {
    let null = File::options().read(true).write(true).open("/dev/null")?;
    io::stderr().write_all(GREETING.as_bytes())?;
    rustix::stdio::dup2_stdin(&null)?;
    rustix::stdio::dup2_stdout(&null)?;
    Ok(rustix::stdio::dup2_stderr(&null)?)
}
