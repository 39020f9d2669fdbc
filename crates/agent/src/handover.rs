//! Makes the service PID 1. The agent has that id until then, so it goes on in a child of its own,
//! and the parent becomes the service.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::fchown;
use std::os::unix::process::CommandExt;
use std::path::Path;

use forkspec_agent::doing;
use forkspec_agent::options::Options;
use forkspec_agent::protocol::{AgentError, PROGRAM, Process, Response};

use crate::init;
use crate::process::{command, explain, pipe};
use crate::streams::Streams;
use crate::user::User;

/// Returns in the child. After an error PID 1 does nothing more, and the runner has to end it.
pub fn hand_over(process: &Process, options: &Options, streams: &Streams) -> Response<()> {
    let mut words = process.command.clone();
    if options.init {
        words.splice(0..0, [PROGRAM.into(), "--".into()]);
    }
    let mut command = command(&Process { command: words, ..process.clone() }, &options.rights)?;
    if options.init {
        command.arg0(init::NAME);
    }
    if options.tty {
        command.env("TERM", process.env.get("TERM").map_or("xterm", String::as_str));
        fchown(&streams.input, Some(User::find(process.user.as_deref())?.uid), None)?;
    }
    let output = if options.tty { &streams.input } else { &streams.writer };
    command.stdin(streams.input.try_clone()?);
    command.stdout(output.try_clone()?).stderr(output.try_clone()?);

    let (report, reporter) = pipe()?;
    if fork().map_err(doing("make room for the service"))? {
        give_up(reporter, &explain(&process.command[0], command.exec()));
    }
    drop(reporter);
    rustix::process::setsid()?;
    let mut failure = Vec::new();
    File::from(report).read_to_end(&mut failure)?;
    if failure.is_empty() { Ok(()) } else { Err(serde_json::from_slice(&failure)?) }
}

/// Says whether this is the parent. The child sends no signal at its end, which hides it from
/// `wait`: a service that waits until it has no child left must not wait for the agent.
pub fn fork() -> io::Result<bool> {
    // SAFETY: with no flags it is a fork, of a process with one thread.
    match unsafe { libc::syscall(libc::SYS_clone, 0usize, 0usize, 0usize, 0usize, 0usize) } {
        -1 => Err(io::Error::last_os_error()),
        pid => Ok(pid != 0),
    }
}

/// To exit would end the agent before it has said why.
fn give_up(reporter: OwnedFd, error: &AgentError) -> ! {
    let _ = File::from(reporter).write_all(&serde_json::to_vec(error).unwrap_or_default());
    // SAFETY: no descriptor is used again.
    unsafe { libc::syscall(libc::SYS_close_range, 0, u32::MAX, 0) };
    loop {
        std::thread::park();
    }
}

/// Docker gives a service a new tmpfs at each start.
pub fn empty_scratch(options: &Options) {
    options.scratch.iter().for_each(|folder| empty(folder, options));
}

fn empty(folder: &Path, options: &Options) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let path = entry.path();
        if options.placed.contains(&path) {
            continue;
        }
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            empty(&path, options);
        }
        // A folder stays if something was placed in it.
        let _ = fs::remove_file(&path).or_else(|_| fs::remove_dir(&path));
    }
}
