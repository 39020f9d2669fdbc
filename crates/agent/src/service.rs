//! The container's lasting processes: how they ended, and how they are stopped.

use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use forkspec_agent::protocol::Exit;
use rustix::process::{Pid, Signal, getsid, kill_process};

/// As in Docker.
const GRACE: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Service {
    /// The first is the service itself. The harness has the gateway beside it.
    running: Vec<Pid>,
    /// Whether the service has ended, so that none of `running` is it.
    vacant: bool,
    /// The first end that nobody asked for.
    pub exit: Option<Exit>,
    /// Who waits for a stop.
    stopping: Vec<UnixStream>,
    pub deadline: Option<Instant>,
}

impl Service {
    pub fn started(&mut self, pid: Pid) {
        let place = if std::mem::take(&mut self.vacant) { 0 } else { self.running.len() };
        self.running.insert(place, pid);
        self.exit = None;
    }

    /// Kills what isn't in the session of a process beside the service, and says if there was any.
    /// Descent would not do: a browser's helpers are orphans from the start.
    pub fn end(&mut self) -> bool {
        if !std::mem::replace(&mut self.vacant, true) && !self.running.is_empty() {
            self.running.remove(0);
        }
        let is_kept = |pid: &Pid| getsid(Some(*pid)).is_ok_and(|id| self.running.contains(&id));
        let doomed: Vec<_> = others().filter(|pid| !is_kept(pid)).collect();
        for &pid in &doomed {
            let _ = kill_process(pid, Signal::KILL);
        }
        !doomed.is_empty()
    }

    pub fn kill_all(&mut self, why: Exit) {
        self.exit = Some(why);
        signal_all(libc::SIGKILL);
    }

    pub fn signal(&self, signal: Signal) {
        if let Some(&pid) = self.running.first() {
            let _ = kill_process(pid, signal);
        }
    }

    pub fn reaped(&mut self, pid: Pid, exit: Exit) {
        let Some(index) = self.running.iter().position(|&running| running == pid) else { return };
        self.running.remove(index);
        self.vacant |= index == 0;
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
    others().any(|pid| {
        let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
        // The state and the parent follow the name, which may hold anything.
        stat.rsplit_once(") ")
            .is_some_and(|(_, rest)| rest.starts_with(['R', 'D']) || rest.starts_with("Z 1 "))
    })
}

fn others() -> impl Iterator<Item = Pid> {
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    let pids = entries.filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?));
    pids.filter(|pid| !pid.is_init())
}

/// From PID 1 of a namespace, this reaches every other process in it and none outside.
fn signal_all(signal: libc::c_int) {
    assert_eq!(std::process::id(), 1);
    // SAFETY: the call has no memory arguments.
    unsafe { libc::kill(-1, signal) };
}
