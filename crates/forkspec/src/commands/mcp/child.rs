//! Runs one of this program's commands for a tool.

use std::io;
use std::process::{ExitStatus, Stdio};

use forkspec_model::{Context, Result};
use rustix::process::{Pid, Signal, kill_process};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::{Child, Command};

/// Of each stream. A command that writes more finds its reader gone.
const MOST_BYTES: u64 = 32 << 20;

pub struct Ended {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

/// Dropping it stops the command as Ctrl-C would, so that it clears up after itself.
struct Running(Child);

pub async fn run(arguments: Vec<String>) -> Result<Ended> {
    let run = async {
        let mut command = Command::new(std::env::current_exe()?);
        command.args(arguments);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut running = Running(command.spawn()?);
        let (stdout, stderr) = (read(running.0.stdout.take()), read(running.0.stderr.take()));
        let (stdout, stderr, status) = tokio::try_join!(stdout, stderr, running.0.wait())?;
        io::Result::Ok(Ended { status, stdout, stderr })
    };
    run.await.context("could not run forkspec")
}

async fn read(stream: Option<impl AsyncRead + Unpin>) -> io::Result<String> {
    let mut bytes = Vec::new();
    stream.ok_or(io::ErrorKind::BrokenPipe)?.take(MOST_BYTES).read_to_end(&mut bytes).await?;
    Ok(String::from_utf8_lossy(&bytes).into())
}

impl Drop for Running {
    fn drop(&mut self) {
        // It has no id once it has been waited for.
        if let Some(pid) = self.0.id().and_then(|id| Pid::from_raw(id as i32)) {
            let _ = kill_process(pid, Signal::TERM);
        }
    }
}
