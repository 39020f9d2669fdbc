//! A command that is still running, and exactly what it has on the machine.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use tempfile::TempDir;

use crate::project::Run;

/// A suite runs this to stay where it is until the test ends that process.
pub const HOLD: &str = r#"["sleep", "86399"]"#;
/// A first run makes the toolbox and the images.
const PATIENCE: Duration = Duration::from_secs(900);

#[track_caller]
pub fn wait_for<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        match probe() {
            Some(value) => return value,
            None => assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}"),
        }
        std::thread::sleep(Duration::from_millis(20));
    }
}

pub struct Background {
    child: Child,
    output: TempDir,
}

impl Background {
    /// In a process group of its own, as a shell would start it.
    pub fn start(mut command: Command) -> Self {
        let output = tempfile::tempdir().unwrap();
        let file = |name| File::create(output.path().join(name)).unwrap();
        command.process_group(0).stdout(file("stdout")).stderr(file("stderr"));
        Self { child: command.spawn().unwrap(), output }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn signal_group(&self, signal: Signal) {
        kill_process_group(Pid::from_child(&self.child), signal).unwrap();
    }

    /// It and all its descendants.
    pub fn processes(&self) -> Vec<Process> {
        let mut found = vec![self.child.id() as i32];
        let mut next = 0;
        while let Some(pid) = found.get(next) {
            for thread in fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten()
            {
                let children =
                    fs::read_to_string(thread.path().join("children")).unwrap_or_default();
                found.extend(children.split_whitespace().map(|pid| pid.parse::<i32>().unwrap()));
            }
            next += 1;
        }
        found.into_iter().filter_map(Process::find).collect()
    }

    #[track_caller]
    pub fn assert_running(&mut self) {
        let status = self.child.try_wait().unwrap();
        assert!(status.is_none(), "it has ended\n{}{}", self.read("stdout"), self.read("stderr"));
    }

    /// Waits until so many processes run [`HOLD`] at once.
    pub fn held(&mut self, count: usize) -> Vec<Process> {
        wait_for("the suite to be held", || {
            self.assert_running();
            let mut held = self.processes();
            held.retain(Process::is_holding);
            (held.len() >= count).then_some(held)
        })
    }

    pub fn wait_for_output(&mut self, text: &str) {
        wait_for(text, || {
            self.assert_running();
            self.read("stdout").contains(text).then_some(())
        });
    }

    pub fn footprint(&self) -> Footprint {
        let processes = self.processes();
        // The run's tmpfs is in its folder.
        let folder = processes.iter().find_map(|process| {
            let mounts = String::from_utf8(process.read("mounts")).unwrap();
            let point = mounts.lines().find_map(|line| line.strip_prefix("forkspec "))?;
            Some(Path::new(point.split(' ').next()?).parent()?.to_owned())
        });
        let folder = folder.expect("the run has a folder");
        let cgroup = PathBuf::from(fs::read_to_string(folder.join("claim")).unwrap());
        assert!(cgroup.is_dir());
        Footprint { processes, folder, cgroup }
    }

    pub fn finish(mut self) -> Run {
        let code = wait_for("the command to end", || self.child.try_wait().unwrap()).code();
        Run { code, stdout: self.read("stdout"), stderr: self.read("stderr"), record: ().into() }
    }

    fn read(&self, stream: &str) -> String {
        fs::read_to_string(self.output.path().join(stream)).unwrap()
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[derive(Debug, PartialEq)]
pub struct Process {
    pid: i32,
    /// Tells it from a later process with the same id.
    started: String,
}

impl Process {
    /// A zombie has ended.
    fn find(pid: i32) -> Option<Self> {
        let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
        let fields: Vec<_> = stat.rsplit_once(") ")?.1.split(' ').collect();
        (fields[0] != "Z").then(|| Self { pid, started: fields[19].into() })
    }

    fn is_holding(&self) -> bool {
        self.read("comm") == b"sleep\n" && self.read("cmdline").ends_with(b"\x0086399\0")
    }

    pub fn is_alive(&self) -> bool {
        Self::find(self.pid).as_ref() == Some(self)
    }

    /// A file of its folder in /proc.
    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(format!("/proc/{}/{name}", self.pid)).unwrap_or_default()
    }

    pub fn end(&self, signal: Signal) {
        assert!(self.is_alive());
        kill_process(Pid::from_raw(self.pid).unwrap(), signal).unwrap();
        wait_for("a process to end", || (!self.is_alive()).then_some(()));
    }
}

pub struct Footprint {
    pub processes: Vec<Process>,
    pub folder: PathBuf,
    pub cgroup: PathBuf,
}

impl Footprint {
    pub fn has_processes(&self) -> bool {
        self.processes.iter().any(Process::is_alive)
    }

    #[track_caller]
    pub fn assert_gone(&self) {
        for process in &self.processes {
            assert!(!process.is_alive(), "{}", String::from_utf8_lossy(&process.read("cmdline")));
        }
        let mounts = fs::read_to_string("/proc/self/mounts").unwrap();
        assert!(!mounts.contains(self.folder.to_str().unwrap()), "{mounts}");
        assert!(!self.cgroup.exists(), "{}", self.cgroup.display());
        assert!(!self.folder.exists(), "{}", self.folder.display());
    }
}
