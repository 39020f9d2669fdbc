//! Writes files for the person who ran the command, even when it has become root.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{fchown, lchown};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

#[derive(Debug, Clone, Copy, Default)]
pub struct Caller {
    uid: Option<u32>,
    gid: Option<u32>,
}

impl Caller {
    /// Whoever called `sudo`, or else this process's own user.
    pub fn find() -> Self {
        let id = |name| std::env::var(name).ok().and_then(|id| id.parse().ok());
        Self { uid: id("SUDO_UID"), gid: id("SUDO_GID") }
    }

    /// A program that runs with the caller's rights.
    pub fn command(self, program: &str) -> Command {
        let mut command = Command::new(program);
        // The variables outlive `sudo -u`, after which they name someone whom we can't become.
        if let (Some(uid), Some(gid)) = (self.uid, self.gid)
            && rustix::process::geteuid().is_root()
        {
            command.uid(uid).gid(gid);
        }
        command
    }

    /// What is already there keeps its owner.
    pub fn create_folders(self, path: &Path) -> io::Result<()> {
        if path.as_os_str().is_empty() || path.is_dir() {
            return Ok(());
        }
        path.parent().map_or(Ok(()), |parent| self.create_folders(parent))?;
        match self.create_folder(path) {
            Err(_) if path.is_dir() => Ok(()),
            result => result,
        }
    }

    pub(crate) fn create_folder(self, path: &Path) -> io::Result<()> {
        fs::create_dir(path)?;
        // Some file systems have no owners, and a process that isn't root has nothing to give.
        let _ = lchown(path, self.uid, self.gid);
        Ok(())
    }

    /// The file appears whole or not at all.
    pub(crate) fn replace_file(
        self,
        path: &Path,
        fill: impl FnOnce(File) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut partial = path.as_os_str().to_owned();
        partial.push(".partial");
        fill(self.create_file(partial.as_ref())?)?;
        fs::rename(partial, path)
    }

    /// Makes or empties a file, and the folders above it.
    pub fn create_file(self, path: &Path) -> io::Result<File> {
        path.parent().map_or(Ok(()), |parent| self.create_folders(parent))?;
        match File::create_new(path) {
            Ok(file) => {
                let _ = fchown(&file, self.uid, self.gid);
                Ok(file)
            }
            Err(_) => File::create(path),
        }
    }
}
