//! The agent's one loop: requests, children, their output, and DNS.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::fs::File;
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, UdpSocket};
use std::os::fd::{AsFd, AsRawFd, FromRawFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::process::Stdio;
use std::time::{Duration, Instant};

use forkspec_agent::protocol::{Exit, GREETING, RESOLVER, Request, Response, SOCKET, Status};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, WaitOptions, kill_process, wait};

use crate::exec::Exec;
use crate::output::Log;
use crate::process::{Pipe, spawn};
use crate::{dns, doing};

/// In Docker the service is PID 1, so `kill -HUP 1` is meant for it.
const FORWARDED: [Signal; 6] =
    [Signal::HUP, Signal::INT, Signal::QUIT, Signal::TERM, Signal::USR1, Signal::USR2];

#[derive(Default)]
struct Agent {
    hosts: BTreeMap<String, Ipv4Addr>,
    service: Option<Pid>,
    exit: Option<Exit>,
    log: Log,
    /// The service's output, and that of whatever a finished command left running.
    logged: Vec<Pipe>,
    waiting: Vec<(Exec, UnixStream)>,
}

pub fn serve() -> io::Result<Infallible> {
    let listener = UnixListener::bind_addr(&SocketAddr::from_abstract_name(SOCKET)?)?;
    let resolver = UdpSocket::bind((RESOLVER, 53)).map_err(doing("listen for DNS queries"))?;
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
        if let Some((stream, _)) = caller {
            agent.handle(stream);
        }
        let mut query = [0; 1500];
        if let Ok((length, from)) = resolver.recv_from(&mut query)
            && let Some(reply) = dns::answer(&query[..length], &agent.hosts)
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
        let deadline = self.waiting.iter().filter_map(|(exec, _)| exec.deadline).min();
        let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        let _ = poll(&mut fds, left.and_then(|left| Timespec::try_from(left).ok()).as_ref());
    }

    fn forward(&self, number: i32) {
        let signal = FORWARDED.into_iter().find(|signal| signal.as_raw() == number);
        if let (Some(service), Some(signal)) = (self.service, signal) {
            let _ = kill_process(service, signal);
        }
    }

    fn tend(&mut self) {
        while let Ok(Some((pid, status))) = wait(WaitOptions::NOHANG) {
            let exit = match status.terminating_signal() {
                Some(signal) => Exit::Signal(signal),
                None => Exit::Code(status.exit_status().unwrap_or_default()),
            };
            if self.service.take_if(|service| *service == pid).is_some() {
                self.exit = Some(exit);
            } else if let Some(index) = self.waiting.iter().position(|(exec, _)| exec.pid == pid) {
                let (mut exec, stream) = self.waiting.swap_remove(index);
                respond(stream, &exec.finish(exit));
                self.logged.extend(exec.pipes);
            }
        }
        for (exec, _) in &mut self.waiting {
            exec.tend();
        }
        self.logged.retain_mut(|pipe| {
            self.log.append(&pipe.take());
            pipe.open
        });
    }

    fn handle(&mut self, mut stream: UnixStream) {
        self.logged.iter().for_each(Pipe::share);
        match self.perform(&mut stream) {
            Ok(Some(response)) => respond(stream, &response),
            Ok(None) => {}
            Err(error) => respond(stream, &Response::Error(error.to_string())),
        }
    }

    /// Gives no response if that has to wait.
    fn perform(&mut self, stream: &mut UnixStream) -> io::Result<Option<Response>> {
        let mut request = Vec::new();
        stream.read_to_end(&mut request)?;
        match serde_json::from_slice(&request)? {
            Request::Hosts(hosts) => self.hosts = hosts,
            Request::Resolve(paths) => {
                let paths = paths.iter().map(|path| path.canonicalize());
                return Ok(Some(Response::Paths(paths.collect::<io::Result<_>>()?)));
            }
            Request::Start(process) => {
                // One pipe for both streams keeps their order.
                let (pipe, writer) = Pipe::new()?;
                self.service = Some(spawn(&process, Stdio::null(), writer.try_clone()?, writer)?);
                self.exit = None;
                self.logged.push(pipe);
            }
            Request::Exec { process, stdin, timeout_ms } => {
                let limit = timeout_ms.map(Duration::from_millis);
                let exec = Exec::start(&process, stdin.as_deref(), limit)?;
                self.waiting.push((exec, stream.try_clone()?));
                return Ok(None);
            }
            Request::Status => {
                let status = Status { exit: self.exit, written: self.log.written };
                return Ok(Some(Response::Status(status)));
            }
            Request::Output { since } => return Ok(Some(Response::Output(self.log.since(since)))),
            Request::HangUp => {
                self.logged.extend(self.waiting.drain(..).flat_map(|(exec, _)| exec.pipes));
            }
        }
        Ok(Some(Response::Done))
    }
}

fn respond(mut stream: UnixStream, response: &Response) {
    // A caller that has gone needs no answer.
    let _ = stream.write_all(&serde_json::to_vec(response).unwrap_or_default());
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
