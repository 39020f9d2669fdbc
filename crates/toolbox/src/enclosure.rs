//! Running a program inside a Debian root, with the host's network.
//!
//! Each run has its own mount and PID namespaces, so however it ends, nothing stays mounted and
//! nothing keeps running. It keeps things tidy; it is no defence against a hostile program.

use std::ffi::{OsStr, OsString};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::mpsc;
use std::{fs, io, panic, thread};

use forkspec_model::{Annotate, Context, Result};
use rustix::fs::Mode;
use rustix::mount::{self, MountFlags, MountPropagationFlags, UnmountFlags};
use rustix::thread::UnshareFlags;

use crate::process::{self, ProgramExit};
use crate::{disk, network};

pub struct Enclosure {
    root: PathBuf,
    binds: Vec<(PathBuf, String)>,
    files: Vec<(String, Vec<u8>)>,
    env: Vec<(String, OsString)>,
}

impl Enclosure {
    pub fn new(root: &Path) -> Self {
        let mut env = network::proxies();
        let basics = [
            ("PATH", "/usr/local/bin:/usr/sbin:/usr/bin"),
            ("HOME", "/run"),
            ("LC_ALL", "C.UTF-8"),
            ("DEBIAN_FRONTEND", "noninteractive"),
        ];
        env.extend(basics.iter().chain(&network::POINTERS).map(|&(k, v)| (k.into(), v.into())));
        Self { root: root.to_owned(), binds: Vec::new(), files: Vec::new(), env }
    }

    /// Gives the host's CA and apt settings to programs that download.
    pub fn online(self) -> Self {
        self.file(network::CA_BUNDLE, network::ca_bundle())
            .file(network::APT_CONFIG, network::apt_config())
            .file(network::APT_LOGINS, network::apt_logins())
    }

    /// Gives npm and Bun these settings, and the variables that they need.
    pub(crate) fn npmrc(mut self, npmrc: &str) -> Self {
        let npmrc = network::portable_npmrc(npmrc);
        self.env.extend(network::npm_variables(&npmrc));
        self.file("/run/.npmrc", npmrc)
    }

    /// Shows the host's folder `from` at `to`.
    pub fn bind(mut self, from: &Path, to: &str) -> Self {
        self.binds.push((from.to_owned(), to.to_owned()));
        self
    }

    /// Adds a file under `/run` or `/dev`. Both are in memory, so a secret never touches a disk.
    pub fn file(mut self, path: &str, content: impl Into<Vec<u8>>) -> Self {
        self.files.push((path.to_owned(), content.into()));
        self
    }

    pub fn env(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self.env.push((name.to_owned(), value.into()));
        self
    }

    /// Runs a shell script, which ends at its first failure.
    pub fn sh(&self, script: &str, args: &[&str], show: impl FnMut(&str)) -> Result<ProgramExit> {
        self.run(&[&["sh", "-ec", script, "sh"], args].concat(), show)
    }

    pub fn run(
        &self,
        argv: &[impl AsRef<OsStr>],
        mut show: impl FnMut(&str),
    ) -> Result<ProgramExit> {
        let mut command = Command::new("/usr/bin/setpriv");
        command.args(["--pdeathsig=KILL", "unshare", "--pid", "--kill-child", "--mount-proc"]);
        // The shell stays as PID 1, to reap what the program orphans.
        command.args(["sh", "-c", "\"$@\"; exit $?", "sh"]).args(argv);
        command.env_clear().envs(self.env.iter().map(|(name, value)| (name, value)));

        // A mount namespace belongs to a thread, and ends with it. `show` is called on this
        // thread, which still sees the host's files.
        let (sender, lines) = mpsc::channel();
        thread::scope(|scope| {
            let child = scope.spawn(move || {
                self.enter()?;
                process::run(command, |line| drop(sender.send(line.to_owned())))
            });
            lines.iter().for_each(|line| show(&line));
            child.join().unwrap_or_else(|payload| panic::resume_unwind(payload))
        })
    }

    fn enter(&self) -> Result<()> {
        // The function is deprecated for the sake of `FILES`, which isn't asked for here.
        #[allow(deprecated)]
        rustix::thread::unshare(UnshareFlags::FS | UnshareFlags::NEWNS)
            .context("can't make a mount namespace")
            .help("run as root; in a container, use --privileged")?;
        rustix::process::umask(Mode::from_raw_mode(0o022));
        self.mount().path_context("can't enter", &self.root)?;
        for (path, content) in &self.files {
            let mode = if content.starts_with(b"#!") { 0o755 } else { 0o644 };
            disk::write(path.as_ref(), content, mode)?;
        }
        Ok(())
    }

    fn mount(&self) -> io::Result<()> {
        let inside = |path: &str| self.root.join(path.trim_start_matches('/'));
        let fresh = |kind: &str, path: &str, flags, options| -> io::Result<()> {
            fs::create_dir_all(inside(path))?;
            Ok(mount::mount(kind, inside(path), kind, flags, options)?)
        };
        let bind_file = |from: &str| -> io::Result<()> {
            fs::File::options().create(true).append(true).open(inside(from))?;
            Ok(mount::mount_bind(from, inside(from))?)
        };

        mount::mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)?;
        mount::mount_bind(&self.root, &self.root)?;
        fresh("proc", "/proc", MountFlags::empty(), c"")?;
        fresh("sysfs", "/sys", MountFlags::RDONLY, c"")?;
        fresh("tmpfs", "/run", MountFlags::empty(), c"mode=755")?;
        fresh("tmpfs", "/tmp", MountFlags::empty(), c"")?;
        fresh("tmpfs", "/dev", MountFlags::empty(), c"mode=755")?;
        fresh("tmpfs", "/dev/shm", MountFlags::empty(), c"")?;
        fresh("devpts", "/dev/pts", MountFlags::empty(), c"newinstance,ptmxmode=666")?;
        for device in ["null", "zero", "full", "random", "urandom", "tty"] {
            bind_file(&format!("/dev/{device}"))?;
        }
        symlink("pts/ptmx", inside("/dev/ptmx"))?;
        symlink("/proc/self/fd", inside("/dev/fd"))?;
        for (number, name) in ["stdin", "stdout", "stderr"].iter().enumerate() {
            symlink(format!("/proc/self/fd/{number}"), inside("/dev").join(name))?;
        }
        for file in ["/etc/resolv.conf", "/etc/hosts"] {
            if Path::new(file).exists() {
                bind_file(file)?;
            }
        }
        for (from, to) in &self.binds {
            fs::create_dir_all(inside(to))?;
            mount::mount_bind(from, inside(to))?;
        }

        rustix::process::chdir(&self.root)?;
        rustix::process::pivot_root(".", ".")?;
        mount::unmount(".", UnmountFlags::DETACH)?;
        Ok(rustix::process::chdir("/")?)
    }
}
