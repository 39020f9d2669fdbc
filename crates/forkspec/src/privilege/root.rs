//! Gets root through `sudo`.
//!
//! The caller's variables and arguments may hold secrets, and `sudo` logs its command line and
//! filters its environment. So they go through a file in memory, which root opens by way of
//! /proc. A pipe, opened the same way, tells root when the caller has stopped or been killed.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use forkspec_host::settings::{self, LIFELINE};
use forkspec_model::{Annotate, Context, Problem, Result, exit_code, problem};
use forkspec_runner::Interrupt;
use rustix::fs::{MemfdFlags, OFlags, memfd_create};
use rustix::process::{getgid, getuid};

pub const RESUME: &str = "__resume";
const HELP: &str = "run it as root, or from a terminal where sudo can ask for your password";

#[derive(clap::Args)]
pub struct Handover {
    /// Fields that each end in a zero byte: the number of arguments, those, and the variables.
    file: PathBuf,
}

pub fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

/// The path by which another process opens one of this one's descriptors.
pub fn in_proc(fd: &impl AsRawFd) -> String {
    format!("/proc/{}/fd/{}", std::process::id(), fd.as_raw_fd())
}

/// Runs this very command again as root, and gives its exit code.
pub fn run_again() -> Result<u8> {
    let failed = "could not hand over to root";
    let (lifeline, held) = io::pipe().context(failed)?;
    let mut file = File::from(memfd_create("handover", MemfdFlags::CLOEXEC).context(failed)?);
    file.write_all(&describe(&in_proc(&lifeline))).context(failed)?;

    let mut sudo = Command::new("sudo");
    if !io::stdin().is_terminal() && !io::stderr().is_terminal() {
        sudo.arg("--non-interactive");
    }
    sudo.args(["--prompt", "forkspec needs root. Password for %p: ", "--"]);
    sudo.arg(std::env::current_exe().context(failed)?).args([RESUME, &in_proc(&file)]);
    Interrupt::catch();
    let mut child = sudo
        .spawn()
        .context("forkspec needs root, and could not run sudo")
        .help("run it as root, or install sudo")?;
    let mut held = Some(held);
    let status = loop {
        if let Some(status) = child.try_wait().context("could not wait for sudo")? {
            break status;
        }
        held.take_if(|_| Interrupt::is_raised());
        std::thread::sleep(Duration::from_millis(10));
    };
    // Root empties the file. sudo's own exit code 1 must not read as a failed test.
    let arrived = file.metadata().is_ok_and(|meta| meta.len() == 0);
    match status.code().and_then(|code| u8::try_from(code).ok()) {
        Some(code) if arrived => Ok(code),
        _ if Interrupt::is_raised() => Ok(exit_code::INTERRUPTED),
        _ if arrived => Err(problem!("forkspec was stopped ({status})")),
        _ => Err(Problem::new("forkspec needs root, and sudo did not give it").help(HELP)),
    }
}

fn describe(lifeline: &str) -> Vec<u8> {
    let args: Vec<_> = std::env::args_os().skip(1).collect();
    let own = [
        ("SUDO_UID", getuid().as_raw().to_string()),
        ("SUDO_GID", getgid().as_raw().to_string()),
        (LIFELINE.0, lifeline.into()),
    ];
    let variables = settings::all().chain(own.map(|(name, value)| (name.into(), value.into())));
    let fields = [OsString::from(args.len().to_string())].into_iter().chain(args);
    let fields = fields.chain(variables.flat_map(|(name, value)| [name, value]));
    fields.flat_map(|field| [field.as_bytes(), b"\0"].concat()).collect()
}

/// Becomes the command that the caller gave. It returns only if that fails.
pub fn resume(handover: &Handover) -> Problem {
    let resume = || {
        let mut file = File::options().read(true).write(true).open(&handover.file)?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        let mut fields = bytes.split(|&byte| byte == 0).map(OsStr::from_bytes);
        let count = fields
            .next()
            .and_then(|count| count.to_str()?.parse().ok())
            .ok_or(io::ErrorKind::InvalidData)?;
        let mut command = Command::new(std::env::current_exe()?);
        command.args(fields.by_ref().take(count)).env_clear();
        while let (Some(name), Some(value)) = (fields.next(), fields.next()) {
            command.env(name, value);
        }
        file.set_len(0)?;
        io::Result::Ok(command.exec())
    };
    let (Ok(error) | Err(error)) = resume();
    problem!("could not go on as root: {error}").help(HELP)
}

/// The pipe from the caller, if there is one. It has to be opened while the host's /proc is there.
pub struct Lifeline(Option<File>);

impl Lifeline {
    pub fn open() -> Result<Self> {
        // Without O_NONBLOCK, opening a pipe waits for a writer, and ours may have gone.
        let open = |path| rustix::fs::open(path, OFlags::NONBLOCK | OFlags::CLOEXEC, 0.into());
        let pipe = LIFELINE.get().map(open).transpose().context("the caller has gone")?;
        Ok(Self(pipe.map(File::from)))
    }

    /// Interrupts this process when the caller lets go.
    pub fn watch(self) {
        let Some(mut pipe) = self.0 else { return };
        std::thread::spawn(move || {
            let _ = rustix::fs::fcntl_setfl(&pipe, OFlags::empty());
            let _ = pipe.read_to_end(&mut Vec::new());
            Interrupt::raise();
        });
    }
}
