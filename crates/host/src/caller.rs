//! Writes files and starts programs for the person who ran the command, even when it has become root.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, fchown, lchown};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output};

use forkspec_model::Logged;

use crate::account::Account;
use crate::private;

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

    /// The caller's HOME, also where `sudo` has put root's in its place.
    pub fn home(self) -> Option<PathBuf> {
        let lost = self.account().and_then(|account| Some(account.lost_login()?.1));
        lost.or_else(std::env::home_dir)
    }

    /// As [`Command::spawn`], with the caller's ids, groups and HOME.
    pub fn spawn(self, command: &mut Command) -> io::Result<Child> {
        self.start(command, Command::spawn)
    }

    /// As [`Command::output`], with the caller's ids, groups and HOME.
    pub fn output(self, command: &mut Command) -> io::Result<Output> {
        self.start(command, Command::output)
    }

    fn start<T: Send>(
        self,
        command: &mut Command,
        start: fn(&mut Command) -> io::Result<T>,
    ) -> io::Result<T> {
        let Some(account) = self.account() else { return start(command) };
        if let Some((name, home)) = account.lost_login() {
            command.env("HOME", home).env("USER", name).env("LOGNAME", name);
        }
        account.act(|| start(command))
    }

    /// The variables outlive `sudo -u`, after which they name someone whom we can't become.
    fn account(self) -> Option<Account> {
        let (uid, gid) = self.uid.zip(self.gid)?;
        rustix::process::geteuid().is_root().then(|| Account::find(uid, gid))
    }

    /// What is already there keeps its owner.
    pub fn create_folders(self, path: &Path) -> io::Result<()> {
        if path.as_os_str().is_empty() || path.is_dir() {
            private::tighten_around(path, self.uid.zip(self.gid));
            return Ok(());
        }
        path.parent().map_or(Ok(()), |parent| self.create_folders(parent))?;
        match self.create_folder(path) {
            Err(_) if path.is_dir() => Ok(()),
            result => result,
        }
    }

    pub(crate) fn create_folder(self, path: &Path) -> io::Result<()> {
        DirBuilder::new().mode(private::mode(path, 0o777)).create(path)?;
        // Some file systems have no owners, and a process that isn't root has nothing to give.
        lchown(path, self.uid, self.gid).or_log(format_args!("{} is not yours", path.display()));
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

    /// Makes or empties a file, and the folders above it. In `.forkspec/` they are private.
    pub fn create_file(self, path: &Path) -> io::Result<File> {
        path.parent().map_or(Ok(()), |parent| self.create_folders(parent))?;
        match File::options()
            .write(true)
            .create_new(true)
            .mode(private::mode(path, 0o666))
            .open(path)
        {
            Ok(file) => {
                fchown(&file, self.uid, self.gid)
                    .or_log(format_args!("{} is not yours", path.display()));
                Ok(file)
            }
            Err(_) => File::create(path),
        }
    }
}
