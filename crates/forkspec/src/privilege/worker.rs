//! The frame around each command that works as root.

use std::fs::File;
use std::os::unix::fs::FileExt;

use forkspec_model::{Context, Result, exit_code};
use forkspec_runner::cache::sweep;
use forkspec_runner::{Host, ProcessRole, isolate};
use rustix::fs::{MemfdFlags, memfd_create};

use super::root::{self, Lifeline};

/// Returns only in a process that is root. Another exits with that one's code.
pub fn become_root() -> Result<()> {
    if !root::is_root() {
        std::process::exit(root::run_again()?.into());
    }
    Ok(())
}

/// Returns only in the worker, which is root. Every other process exits with the worker's code.
pub fn enter() -> Result<Host> {
    enter_with_any_code().map(|(host, _)| host)
}

/// Carries an exit code past the supervisor, which takes any but our own for a crash.
pub struct ExitCodeFile(File);

impl ExitCodeFile {
    pub fn give(self, code: u8) -> u8 {
        self.0.write_all_at(&[code], 0).map_or(exit_code::NOT_RUN, |()| code)
    }
}

/// As [`enter`], for a command that ends with another program's exit code.
pub fn enter_with_any_code() -> Result<(Host, ExitCodeFile)> {
    become_root()?;
    let verdict = memfd_create("verdict", MemfdFlags::CLOEXEC).context("could not start")?;
    let verdict = File::from(verdict);
    let lifeline = Lifeline::open()?;
    match isolate()? {
        ProcessRole::Worker(host) => {
            lifeline.watch();
            Ok((host, ExitCodeFile(verdict)))
        }
        ProcessRole::Supervisor(code) => {
            sweep();
            let mut code = [code];
            let _ = verdict.read_at(&mut code, 0);
            std::process::exit(code[0].into())
        }
    }
}
