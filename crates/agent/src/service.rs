//! The container's lasting processes: how they ended, and how they are stopped.

use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use forkspec_agent::protocol::Exit;
use rustix::process::{Pid, Signal, kill_process};

/// As in Docker.
const GRACE: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Service {
    /// The first is the service itself. The harness has the gateway beside it.
    running: Vec<Pid>,
    /// The first end that nobody asked for.
    pub exit: Option<Exit>,
    /// Who waits for a stop.
    stopping: Vec<UnixStream>,
    pub deadline: Option<Instant>,
}

impl Service {
    pub fn started(&mut self, pid: Pid) {
        self.running.push(pid);
        self.exit = None;
    }

    pub fn signal(&self, signal: Signal) {
        if let Some(&pid) = self.running.first() {
            let _ = kill_process(pid, signal);
        }
    }

    pub fn reaped(&mut self, pid: Pid, exit: Exit) {
        let Some(index) = self.running.iter().position(|&running| running == pid) else { return };
        self.running.remove(index);
        if self.stopping.is_empty() {
            self.exit.get_or_insert(exit);
        } else {
            // It may have been only a shell around the real server.
            signal_all(libc::SIGTERM);
        }
    }

    pub fn stop(&mut self, signal: &str, caller: UnixStream) {
        let signal = match signal.to_uppercase().trim_start_matches("SIG") {
            "HUP" => Signal::HUP,
            "INT" => Signal::INT,
            "KILL" => Signal::KILL,
            "QUIT" => Signal::QUIT,
            "USR1" => Signal::USR1,
            "USR2" => Signal::USR2,
            "WINCH" => Signal::WINCH,
            other => other.parse().ok().and_then(Signal::from_named_raw).unwrap_or(Signal::TERM),
        };
        if self.running.is_empty() {
            signal_all(libc::SIGTERM);
        }
        self.signal(signal);
        self.stopping.push(caller);
        self.deadline.get_or_insert(Instant::now() + GRACE);
    }

    /// Gives those who waited for a stop, once the agent has no child left.
    pub fn tend(&mut self, childless: bool) -> Vec<UnixStream> {
        if self.deadline.take_if(|deadline| childless || *deadline <= Instant::now()).is_some() {
            signal_all(libc::SIGKILL);
        }
        if childless { std::mem::take(&mut self.stopping) } else { Vec::new() }
    }
}

/// Whether another process runs or waits for the disk, or has ended and is ours to reap.
pub fn is_busy() -> bool {
    let pids = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    let pids = pids.filter_map(|entry| entry.file_name().to_str()?.parse::<u32>().ok());
    pids.filter(|&pid| pid != 1).any(|pid| {
        let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
        // The state and the parent follow the name, which may hold anything.
        stat.rsplit_once(") ")
            .is_some_and(|(_, rest)| rest.starts_with(['R', 'D']) || rest.starts_with("Z 1 "))
    })
}

/// From PID 1 of a namespace, this reaches every other process in it and none outside.
fn signal_all(signal: libc::c_int) {
    assert_eq!(std::process::id(), 1);
    // SAFETY: the call has no memory arguments.
    unsafe { libc::kill(-1, signal) };
}
