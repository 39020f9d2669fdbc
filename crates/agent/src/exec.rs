//! A command that someone waits for.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::process::Stdio;
use std::time::Duration;

use forkspec_agent::clock;
use forkspec_agent::options::Rights;
use forkspec_agent::protocol::{AgentError, Exit, Finished, Process, Response};
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::process::{Pid, Signal, kill_process_group};

use crate::process::{Pipe, spawn};

/// More than this is an error: a cut result could make a wrong assertion pass.
const OUTPUT_LIMIT_MIB: usize = 256;

pub struct Exec {
    pub pid: Pid,
    pub pipes: [Pipe; 2],
    /// By the real monotonic clock.
    pub deadline: Option<Duration>,
    output: [Vec<u8>; 2],
    timed_out: bool,
}

impl Exec {
    pub fn start(
        process: &Process,
        rights: &Rights,
        stdin: Option<&str>,
        limit: Option<Duration>,
    ) -> Response<Self> {
        let ((stdout, stdout_writer), (stderr, stderr_writer)) = (Pipe::new()?, Pipe::new()?);
        let stdin = stdin.map_or(Ok(Stdio::null()), input)?;
        Ok(Self {
            pid: spawn(process, rights, [stdin, stdout_writer.into(), stderr_writer.into()])?,
            pipes: [stdout, stderr],
            deadline: limit.map(|limit| clock::real(libc::CLOCK_MONOTONIC) + limit),
            output: Default::default(),
            timed_out: false,
        })
    }

    /// Reads what is waiting, and enforces the limits.
    pub fn tend(&mut self) {
        for (pipe, output) in self.pipes.iter_mut().zip(&mut self.output) {
            output.extend(pipe.take());
        }
        let is_due = |deadline: &mut Duration| *deadline <= clock::real(libc::CLOCK_MONOTONIC);
        let late = self.deadline.take_if(is_due).is_some();
        self.timed_out |= late;
        if late || self.overflowed() {
            let _ = kill_process_group(self.pid, Signal::KILL);
        }
    }

    pub fn finish(&mut self, exit: Exit) -> Response<Finished> {
        self.deadline = None;
        self.tend();
        if self.overflowed() {
            return Err(AgentError::Other(format!(
                "the command wrote more than {OUTPUT_LIMIT_MIB} MiB: send its output to a file"
            )));
        }
        let [stdout, stderr] =
            self.output.each_ref().map(|bytes| String::from_utf8_lossy(bytes).into());
        Ok(Finished { exit, timed_out: self.timed_out, stdout, stderr })
    }

    fn overflowed(&self) -> bool {
        self.output.iter().map(Vec::len).sum::<usize>() > OUTPUT_LIMIT_MIB << 20
    }
}

/// A file in memory, since a pipe would block the agent on a command that doesn't read.
fn input(text: &str) -> io::Result<Stdio> {
    let mut file = File::from(memfd_create("stdin", MemfdFlags::CLOEXEC)?);
    file.write_all(text.as_bytes())?;
    file.rewind()?;
    Ok(file.into())
}
