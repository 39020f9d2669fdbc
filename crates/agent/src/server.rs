//! The agent's one loop: requests, children, their output, and DNS.

use std::convert::Infallible;
use std::fs::File;
use std::io::{self, Read, Write};
use std::mem::take;
use std::os::fd::{AsFd, AsRawFd, FromRawFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::process::Stdio;
use std::time::{Duration, Instant};

use forkspec_agent::doing;
use forkspec_agent::protocol::{Exit, GREETING, Request, Response, SOCKET, Status, TerminalOutput};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, WaitOptions, wait};
use serde::Serialize;

use crate::dns::{self, Resolver};
use crate::exec::Exec;
use crate::output::Log;
use crate::process::{Pipe, spawn};
use crate::service::{self, Service};
use crate::terminal::Terminal;
use crate::{attach, trust};

/// In Docker the service is PID 1, so `kill -HUP 1` is meant for it.
const FORWARDED: [Signal; 6] =
    [Signal::HUP, Signal::INT, Signal::QUIT, Signal::TERM, Signal::USR1, Signal::USR2];

#[derive(Default)]
struct Agent {
    resolver: Resolver,
    service: Service,
    terminals: Vec<Terminal>,
    log: Log,
    /// The service's output, and that of whatever a finished command left running.
    logged: Vec<Pipe>,
    waiting: Vec<(Exec, UnixStream)>,
    attached: Vec<(Pid, UnixStream)>,
}

pub fn serve() -> io::Result<Infallible> {
    let listener = UnixListener::bind_addr(&SocketAddr::from_abstract_name(SOCKET)?)?;
    let resolver = dns::listen().map_err(doing("listen for DNS queries"))?;
    let mut signals = catch_signals()?;
    listener.set_nonblocking(true)?;
    resolver.set_nonblocking(true)?;
    greet()?;

    let mut agent = Agent::default();
    loop {
        agent.sleep(&[&listener, &resolver, &signals]);
        let mut info = [0; size_of::<libc::signalfd_siginfo>()];
        while signals.read_exact(&mut info).is_ok() {
            agent.forward(i32::from_ne_bytes([info[0], info[1], info[2], info[3]]));
        }
        // Accepted first, so that the answer covers all that happened before the request.
        let caller = listener.accept().ok().filter(|(stream, _)| is_from_outside(stream));
        agent.tend();
        if let Some((stream, _)) = caller
            && let refusal @ Err(_) = agent.perform(&stream)
        {
            respond(&stream, refusal);
        }
        let mut query = [0; 1500];
        if let Ok((length, from)) = resolver.recv_from(&mut query)
            && let Some(reply) = agent.resolver.answer(&query[..length])
        {
            let _ = resolver.send_to(&reply, from);
        }
    }
}

impl Agent {
    fn sleep(&self, sources: &[&dyn AsFd]) {
        let pipes = self.waiting.iter().flat_map(|(exec, _)| &exec.pipes).chain(&self.logged);
        let fds = pipes.filter(|pipe| pipe.open).map(AsFd::as_fd);
        let fds = fds.chain(sources.iter().map(|source| source.as_fd()));
        let mut fds: Vec<_> = fds.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
        fds.extend(self.terminals.iter().filter_map(Terminal::interest));
        let deadlines = self.waiting.iter().filter_map(|(exec, _)| exec.deadline);
        let deadline = deadlines.chain(self.service.deadline).min();
        let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        let _ = poll(&mut fds, left.and_then(|left| Timespec::try_from(left).ok()).as_ref());
    }

    fn forward(&self, number: i32) {
        if let Some(signal) = FORWARDED.into_iter().find(|signal| signal.as_raw() == number) {
            self.service.signal(signal);
        }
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
        let childless = loop {
            match wait(WaitOptions::NOHANG) {
                Ok(Some((pid, status))) => {
                    let code = Exit::Code(status.exit_status().unwrap_or_default());
                    self.reaped(pid, status.terminating_signal().map_or(code, Exit::Signal));
                }
                other => break other.is_err(),
            }
        };
        for stream in self.service.tend(childless) {
            respond(&stream, Ok(()));
        }
        self.terminals.iter_mut().for_each(Terminal::tend);
        for (exec, _) in &mut self.waiting {
            exec.tend();
        }
        self.logged.retain_mut(|pipe| {
            self.log.append(&pipe.take());
            pipe.open
        });
    }

    /// Answers, unless that has to wait.
    fn perform(&mut self, mut caller: &UnixStream) -> Response<()> {
        let mut request = Vec::new();
        caller.read_to_end(&mut request)?;
        match serde_json::from_slice(&request)? {
            Request::Zone(zone) => self.resolver.zone = zone,
            Request::OutsideName(at) => return answer(caller, self.resolver.outside_name(at)),
            Request::UnknownNames => return answer(caller, take(&mut self.resolver.unknown)),
            Request::Trust { pem, bundles, service } => trust::install(&pem, &bundles, &service)?,
            Request::Stop { signal } => {
                self.service.stop(&signal, caller.try_clone()?);
                // With no child, no signal will wake the loop.
                self.tend();
                return Ok(());
            }
            Request::OpenTerminal { process, size } => {
                let terminal = self.terminals.len() as u32;
                self.terminals.push(Terminal::open(&process, size)?);
                return answer(caller, TerminalOutput { terminal, base64: "".into(), exit: None });
            }
            Request::UseTerminal(request) => {
                let terminal = self.terminals.get_mut(request.terminal as usize);
                let terminal = terminal.ok_or(io::Error::other("there is no such terminal"))?;
                return answer(caller, terminal.apply(request)?);
            }
            Request::Attach { process, size } => {
                self.attached.push((attach::start(&process, size, caller)?, caller.try_clone()?));
                return Ok(());
            }
            Request::Lines { since, most } => return answer(caller, self.log.lines(since, most)),
            Request::Resolve(paths) => {
                let paths = paths.iter().map(|path| path.canonicalize());
                return answer(caller, paths.collect::<io::Result<Vec<_>>>()?);
            }
            Request::Start(process) => {
                // As in Docker. A command's folder isn't made, since it may be a typing mistake.
                let workdir = process.workdir.as_deref().unwrap_or("/");
                std::fs::create_dir_all(workdir).map_err(doing(format!("make {workdir}")))?;
                // One pipe for both streams keeps their order.
                let (pipe, writer) = Pipe::new()?;
                self.service.started(spawn(&process, Stdio::null(), writer.try_clone()?, writer)?);
                self.logged.push(pipe);
            }
            Request::KillAll(why) => self.service.kill_all(why),
            Request::EndService => {
                while self.service.end() {
                    std::thread::sleep(Duration::from_millis(1));
                    self.tend();
                }
            }
            Request::Exec { process, stdin, limit } => {
                let exec = Exec::start(&process, stdin.as_deref(), limit)?;
                self.waiting.push((exec, caller.try_clone()?));
                return Ok(());
            }
            Request::IsBusy => return answer(caller, service::is_busy()),
            Request::Status => {
                let status = Status { exit: self.service.exit, written: self.log.written };
                return answer(caller, status);
            }
            Request::Output { since } => return answer(caller, self.log.since(since)),
            Request::HangUp => {
                self.logged.extend(self.waiting.drain(..).flat_map(|(exec, _)| exec.pipes));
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
    peer.pid == 0
}

fn catch_signals() -> io::Result<File> {
    // SAFETY: `set` is initialised before use, no handler is installed, and a descriptor that
    // `signalfd` returns has no other owner.
    unsafe {
        // What the runner's caller ignored, as `nohup` does, services must not inherit.
        for signal in (1..libc::SIGRTMAX()).filter(|&signal| signal != libc::SIGPIPE) {
            libc::signal(signal, libc::SIG_DFL);
        }
        let mut set = std::mem::zeroed();
        libc::sigemptyset(&mut set);
        for signal in FORWARDED.into_iter().chain([Signal::CHILD]) {
            libc::sigaddset(&mut set, signal.as_raw());
        }
        libc::sigprocmask(libc::SIG_SETMASK, &set, std::ptr::null_mut());
        match libc::signalfd(-1, &set, libc::SFD_CLOEXEC | libc::SFD_NONBLOCK) {
            -1 => Err(io::Error::last_os_error()),
            fd => Ok(File::from_raw_fd(fd)),
        }
    }
}

/// Lets go of the last descriptors that lead out of the container.
fn greet() -> io::Result<()> {
    let null = File::options().read(true).write(true).open("/dev/null")?;
    io::stderr().write_all(GREETING.as_bytes())?;
    rustix::stdio::dup2_stdin(&null)?;
    rustix::stdio::dup2_stdout(&null)?;
    Ok(rustix::stdio::dup2_stderr(&null)?)
}
