//! The lasting processes that are the agent's children, as the harness's are, and how they ended.

use forkspec_agent::protocol::Exit;
use rustix::process::{Pid, Signal, getpid, getsid, kill_process};

#[derive(Default)]
pub struct Service {
    /// The first is the service itself. The harness has the gateway beside it.
    running: Vec<Pid>,
    /// Whether the service has ended, so that none of `running` is it.
    vacant: bool,
    /// The first end that nobody asked for.
    pub exit: Option<Exit>,
}

impl Service {
    pub fn after(exit: Option<Exit>) -> Self {
        Self { exit, ..Self::default() }
    }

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

    pub fn reaped(&mut self, pid: Pid, exit: Exit) {
        let Some(index) = self.running.iter().position(|&running| running == pid) else { return };
        self.running.remove(index);
        self.vacant |= index == 0;
        self.exit.get_or_insert(exit);
    }
}

/// Whether a thread of another process runs or waits for the disk, or the process has ended and
/// is ours to reap. In Java and Erlang the first thread only waits for the rest.
pub fn is_busy() -> bool {
    let ours = format!("Z {} ", getpid());
    others().any(|pid| {
        let mut threads = std::fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten();
        threads.any(|thread| {
            let stat = thread.and_then(|it| std::fs::read(it.path().join("stat")));
            let stat = String::from_utf8_lossy(stat.as_deref().unwrap_or_default());
            // The state and the parent follow the name, which may hold anything.
            let rest = stat.rsplit_once(") ").map_or("", |(_, rest)| rest);
            // The first thread of a service that is ending may be gone before the others.
            rest.starts_with(['R', 'D']) || rest.starts_with(&ours) || rest.starts_with("Z 0 ")
        })
    })
}

fn others() -> impl Iterator<Item = Pid> {
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    let pids = entries.filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?));
    pids.filter(|&pid| pid != getpid())
}
