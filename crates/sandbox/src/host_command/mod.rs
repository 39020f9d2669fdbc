//! The user's own command, on the host. It keeps the host's network and files, but for the
//! environment's addresses, which lead to the runner.

mod files;
mod redirect;
mod view;

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command};
use std::sync::Arc;

use forkspec_host::Caller;
use forkspec_model::{Context, Logged, Result};

pub use self::files::{FileEvent, HostFileWatcher};
pub use self::redirect::{Arrival, Destination, Redirect, stand_in};
pub use self::view::View;
use crate::sandbox::Sandbox;
use crate::system::{Cgroup, apart};

/// Starts commands, and tells their processes apart.
pub struct HostCommands {
    sandbox: Arc<Sandbox>,
    cgroup: Cgroup,
    pub redirect: Redirect,
}

/// Some of those processes, and all that they start. Dropping it ends them.
pub struct ProcessGroup {
    cgroup: Cgroup,
    pub id: GroupId,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct GroupId(u64);

impl HostCommands {
    /// `ports` are those that lead to the environment at localhost.
    pub fn new(sandbox: &Arc<Sandbox>, ports: &[u16]) -> Result<Self> {
        let cgroup = Cgroup::create(sandbox.cgroup.path.join(sandbox.new_name()))?;
        Ok(Self { sandbox: sandbox.clone(), redirect: Redirect::attach(&cgroup, ports)?, cgroup })
    }

    pub fn new_group(&self) -> Result<ProcessGroup> {
        let cgroup = Cgroup::create(self.cgroup.path.join(self.sandbox.new_name()))?;
        let id = id_of(&cgroup.path).path_context("could not find", &cgroup.path)?;
        Ok(ProcessGroup { cgroup, id })
    }

    /// Nothing for a process that has ended, or that no command has started.
    pub fn group_of(&self, pid: i32) -> Option<GroupId> {
        let listed = fs::read_to_string(format!("/proc/{pid}/cgroup")).ok()?;
        let path = Path::new(listed.lines().find_map(|line| line.strip_prefix("0::/"))?);
        let is_ours = path.parent().is_some_and(|above| self.cgroup.path.ends_with(above));
        id_of(&self.cgroup.path.join(path.file_name().filter(|_| is_ours)?)).ok()
    }

    /// Starts it as the caller. The watcher sees the files that it uses, where the kernel allows.
    pub fn start(
        &self,
        command: &mut Command,
        group: &ProcessGroup,
        view: &View,
    ) -> Result<(Child, Option<HostFileWatcher>)> {
        let members = File::options().write(true).open(group.cgroup.path.join("cgroup.procs"));
        let members = members.context("could not open the command's cgroup")?;
        // SAFETY: a write to an open file is all that happens between fork and exec.
        unsafe { command.pre_exec(move || (&members).write_all(b"0")) };
        apart(|| {
            view.enter(&self.sandbox.memory()).context("could not give the command its mounts")?;
            let watcher = HostFileWatcher::start(&view.project).or_log("its inputs are not known");
            let name = command.get_program().display().to_string();
            let child = Caller::find().spawn(command).context(format!("could not run {name}"))?;
            Ok((child, watcher))
        })
    }
}

impl ProcessGroup {
    /// The children that it has already stay where they are.
    pub fn take(&self, pid: i32) -> Result<()> {
        self.cgroup.take(pid).context("could not move the process to its cgroup")
    }

    /// Each process's arguments.
    pub fn commands(&self) -> Vec<Vec<String>> {
        let pids = self.cgroup.read("cgroup.procs").unwrap_or_default();
        let lines = pids.lines().filter_map(|pid| fs::read(format!("/proc/{pid}/cmdline")).ok());
        let words = |line: Vec<u8>| {
            String::from_utf8_lossy(&line).split_terminator('\0').map(Into::into).collect()
        };
        lines.map(words).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.cgroup.read("cgroup.procs").is_ok_and(|pids| pids.is_empty())
    }

    pub fn kill(&self) {
        fs::write(self.cgroup.path.join("cgroup.kill"), "1").or_log("could not end a command");
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        self.cgroup.remove().or_log("a command's cgroup stays until the run ends");
    }
}

/// The kernel's id of a cgroup is its folder's inode.
fn id_of(cgroup: &Path) -> std::io::Result<GroupId> {
    Ok(GroupId(rustix::fs::stat(cgroup)?.st_ino))
}
