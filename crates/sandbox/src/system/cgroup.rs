//! Version 2 cgroups, used only to freeze and to kill. No controller is enabled.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use forkspec_model::{Context, Logged, Problem, Result};

const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Cgroup {
    pub path: PathBuf,
}

impl Cgroup {
    /// The one that this process is in. Forks go below it, so that its limits hold for them.
    pub fn current() -> Result<Self> {
        let own = fs::read_to_string("/proc/self/cgroup").context("could not read /proc")?;
        let own = own.lines().find_map(|line| line.strip_prefix("0::/"));
        let mount = ["/sys/fs/cgroup", "/sys/fs/cgroup/unified"]
            .map(Path::new)
            .into_iter()
            .find(|mount| mount.join("cgroup.controllers").exists());
        let missing = || {
            Problem::new("no version 2 cgroup is mounted at /sys/fs/cgroup or its folder unified")
                .help("mount one: mount -t cgroup2 none /sys/fs/cgroup/unified")
        };
        mount.zip(own).map(|(mount, own)| Self { path: mount.join(own) }).ok_or_else(missing)
    }

    pub fn create(path: PathBuf) -> Result<Self> {
        fs::create_dir(&path).path_context("could not make", &path)?;
        Ok(Self { path })
    }

    pub fn open(&self) -> io::Result<File> {
        File::open(&self.path)
    }

    /// One of its files, such as `cgroup.procs`.
    pub fn read(&self, name: &str) -> io::Result<String> {
        fs::read_to_string(self.path.join(name))
    }

    /// Moves a process here. The kernel takes some milliseconds over it, mostly asleep.
    pub fn take(&self, pid: i32) -> io::Result<()> {
        fs::write(self.path.join("cgroup.procs"), pid.to_string())
    }

    /// Returns at once. See [`Cgroup::wait_until_frozen`].
    pub fn set_frozen(&self, frozen: bool) -> io::Result<()> {
        fs::write(self.path.join("cgroup.freeze"), if frozen { "1" } else { "0" })
    }

    pub fn wait_until_frozen(&self) -> io::Result<()> {
        let start = Instant::now();
        while !self.read("cgroup.events")?.contains("frozen 1") {
            if start.elapsed() > PATIENCE {
                return Err(io::Error::other("a process is stuck in the kernel"));
            }
            std::thread::sleep(Duration::from_micros(200));
        }
        Ok(())
    }

    /// Kills what is left in it and below it, and removes them.
    pub fn remove(&self) -> io::Result<()> {
        if !self.path.exists() {
            return Ok(());
        }
        fs::write(self.path.join("cgroup.kill"), "1").or_log("could not kill what a cgroup holds");
        for entry in fs::read_dir(&self.path)? {
            let path = entry?.path();
            if path.is_dir() {
                Self { path }.remove()?;
            }
        }
        let start = Instant::now();
        loop {
            match fs::remove_dir(&self.path) {
                Err(error)
                    if error.kind() == io::ErrorKind::ResourceBusy
                        && start.elapsed() < PATIENCE =>
                {
                    std::thread::sleep(Duration::from_millis(2));
                }
                result => return result,
            }
        }
    }
}
