//! The processes of a container, through its own /proc.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use forkspec_model::Logged;
use forkspec_sandbox::AGENT_PROGRAM;
use forkspec_sandbox::opens::OpenedFile;
use rustix::fs::{OFlags, readlinkat};
use rustix::process::{Signal, pidfd_send_signal};

use super::root::Root;

pub struct Process<'a> {
    root: &'a Root,
    /// As the container counts, which a fork doesn't change.
    pub pid: u32,
}

/// All but the agent, and the reaper that it may put in front of a service.
pub fn live(root: &Root) -> Vec<Process<'_>> {
    let Ok((_open, entries)) = root.list(Path::new("/proc")) else { return Vec::new() };
    let pids = entries.flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    let processes = pids.map(|pid| Process { root, pid });
    processes.filter(|process| process.path().is_some_and(|path| path != AGENT_PROGRAM)).collect()
}

/// What a process's container calls it. None once it is gone.
pub fn inner_pid(pid: u32) -> Option<u32> {
    let status = std::fs::read(format!("/proc/{pid}/status")).ok()?;
    let status = String::from_utf8_lossy(&status);
    let pids = status.lines().find_map(|line| line.strip_prefix("NSpid:"))?;
    pids.split_whitespace().last()?.parse().ok()
}

/// Tells if a process that made one of `opens` may be the container's: it began among them, or goes
/// on. CRIU is neither, and opens each file that a process has mapped.
pub fn is_inside(opens: &[OpenedFile]) -> impl Fn(u32) -> bool + use<> {
    let begun = BTreeSet::from_iter(opens.iter().filter(|it| it.is_exec).map(|it| it.pid));
    move |pid| pid != std::process::id() && (begun.contains(&pid) || inner_pid(pid).is_some())
}

impl Process<'_> {
    /// A file of its folder in /proc.
    pub fn open(&self, name: &str, flags: OFlags) -> std::io::Result<std::fs::File> {
        self.root.open(format!("/proc/{}/{name}", self.pid), flags)
    }

    /// The address at which its program began.
    pub fn entry(&self) -> Option<u64> {
        const AT_ENTRY: u64 = 9;
        let vector = self.root.read(format!("/proc/{}/auxv", self.pid).as_ref())?;
        let words = Vec::from_iter(vector.as_chunks().0.iter().copied().map(u64::from_ne_bytes));
        words.chunks_exact(2).find(|pair| pair[0] == AT_ENTRY).map(|pair| pair[1])
    }

    fn folder(&self) -> Option<std::fs::File> {
        self.root.open(format!("/proc/{}", self.pid), OFlags::RDONLY | OFlags::DIRECTORY).ok()
    }

    /// The name of its executable. None once it has ended.
    pub fn program(&self) -> Option<String> {
        Some(self.path()?.rsplit('/').next()?.to_owned())
    }

    /// The path of its executable.
    pub fn path(&self) -> Option<String> {
        Some(readlinkat(self.folder()?, "exe", Vec::new()).ok()?.to_string_lossy().into())
    }

    /// The inodes of the sockets that it holds.
    pub fn sockets(&self) -> Vec<String> {
        let folder = PathBuf::from(format!("/proc/{}/fd", self.pid));
        let Ok((_open, entries)) = self.root.list(&folder) else { return Vec::new() };
        let inode = |target: PathBuf| {
            Some(target.to_str()?.strip_prefix("socket:[")?.strip_suffix(']')?.to_owned())
        };
        entries.flatten().flat_map(|fd| fd.path().read_link()).filter_map(inode).collect()
    }

    pub fn read(&self, name: &str) -> String {
        let bytes = self.root.read(&PathBuf::from(format!("/proc/{}/{name}", self.pid)));
        String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned()
    }

    /// For a message.
    pub fn describe(&self) -> String {
        let command = self.read("cmdline").replace(['\0', '\n'], " ");
        format!("process {} ({})", self.pid, command.trim().chars().take(60).collect::<String>())
    }

    /// A process that doesn't listen for this signal ignores it.
    pub fn nudge(&self) {
        if let Some(folder) = self.folder() {
            pidfd_send_signal(folder, Signal::URG)
                .or_log("could not ask a process for its coverage");
        }
    }
}
