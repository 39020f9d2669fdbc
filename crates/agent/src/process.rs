//! Starts the agent's children, and reads what they write.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use forkspec_agent::doing;
use forkspec_agent::options::Rights;
use forkspec_agent::protocol::{AgentError, Process, Response};
use rustix::fs::{Mode, OFlags, fchmod, fcntl_setfl};
use rustix::pipe::{PipeFlags, pipe_with};
use rustix::process::Pid;

use crate::user::{self, User};
use crate::{confine, signals};

/// `streams` are its input, output and errors.
pub fn spawn(process: &Process, rights: &Rights, streams: [Stdio; 3]) -> Response<Pid> {
    let [stdin, stdout, stderr] = streams;
    let child = command(process, rights)?.stdin(stdin).stdout(stdout).stderr(stderr).spawn();
    Ok(Pid::from_child(&child.map_err(|error| explain(&process.command[0], error))?))
}

/// It leads a session of its own, so a timeout can end all that it started.
pub fn command(process: &Process, rights: &Rights) -> io::Result<Command> {
    let (program, args) =
        process.command.split_first().ok_or_else(|| io::Error::other("the command is empty"))?;
    let User { uid, gid, mut groups, home } = User::find(process.user.as_deref())?;
    for name in &rights.groups {
        groups.push(user::find_group(name)?);
    }
    groups.sort_unstable();
    groups.dedup();
    let workdir = process.workdir.as_deref().unwrap_or("/");
    std::fs::read_dir(workdir).map_err(doing(format!("enter {workdir}")))?;

    let (mut command, rights) = (Command::new(program), rights.clone());
    command.args(args).env_clear().env("HOME", home).envs(&process.env).current_dir(workdir);
    // SAFETY: the agent has one thread, so the child may call anything. Each pointer is to a
    // local that outlives its call.
    unsafe {
        command.pre_exec(move || {
            signals::unblock_all();
            // PID 1 leads one already.
            libc::setsid();
            // This does nothing unless the input is a terminal.
            libc::ioctl(0, libc::TIOCSCTTY, 0);
            confine::apply(&rights)?;
            let failed = libc::setgroups(groups.len(), groups.as_ptr()) < 0
                || libc::setgid(gid) < 0
                || libc::setuid(uid) < 0;
            if failed { Err(io::Error::last_os_error()) } else { Ok(()) }
        });
    }
    Ok(command)
}

/// Why a program did not start.
pub fn explain(program: &str, error: io::Error) -> AgentError {
    match error.kind() {
        io::ErrorKind::NotFound => AgentError::MissingProgram(format!(
            "{program:?}, or the interpreter that it needs, is not in the image"
        )),
        _ => doing(format!("run {program:?}"))(error).into(),
    }
}

/// Any user may open it again, as /dev/stdin or /dev/stdout.
pub fn pipe() -> io::Result<(OwnedFd, OwnedFd)> {
    let (reader, writer) = pipe_with(PipeFlags::CLOEXEC)?;
    fchmod(&reader, Mode::from_raw_mode(0o666))?;
    Ok((reader, writer))
}

/// The reading end of a child's output.
pub struct Pipe {
    fd: OwnedFd,
    pub open: bool,
}

impl Pipe {
    /// Also gives the writing end.
    pub fn new() -> io::Result<(Self, OwnedFd)> {
        let (fd, writer) = pipe()?;
        fcntl_setfl(&fd, OFlags::NONBLOCK)?;
        Ok((fd.into(), writer))
    }

    /// All that has been written so far, and no more: a writer may never pause.
    pub fn take(&mut self) -> Vec<u8> {
        let waiting = rustix::io::ioctl_fionread(&self.fd).unwrap_or(0);
        let mut bytes = vec![0; waiting.max(1) as usize];
        let read = rustix::io::read(&self.fd, &mut bytes);
        self.open = read != Ok(0);
        bytes.truncate(read.unwrap_or(0));
        bytes
    }
}

impl From<OwnedFd> for Pipe {
    fn from(fd: OwnedFd) -> Self {
        Self { fd, open: true }
    }
}

impl From<Pipe> for OwnedFd {
    fn from(pipe: Pipe) -> Self {
        pipe.fd
    }
}

impl AsFd for Pipe {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.fd.as_fd()
    }
}
