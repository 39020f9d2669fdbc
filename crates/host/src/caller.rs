//! The person who ran the command, for whom it starts programs even when it has become root.

use std::io;
use std::path::PathBuf;
use std::process::{Child, Command, Output};

use crate::account::Account;
use crate::settings::{SUDO_GID, SUDO_UID};

#[derive(Debug, Clone, Copy, Default)]
pub struct Caller {
    pub(crate) uid: Option<u32>,
    pub(crate) gid: Option<u32>,
}

impl Caller {
    /// Whoever called `sudo`, or else this process's own user.
    pub fn find() -> Self {
        let [uid, gid] = [SUDO_UID, SUDO_GID].map(|id| id.text()?.parse().ok());
        Self { uid, gid }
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

    /// Does `work` with no more rights than the caller has.
    pub fn act<T: Send>(self, work: impl FnOnce() -> io::Result<T> + Send) -> io::Result<T> {
        match self.account() {
            Some(account) => account.act(work),
            None => work(),
        }
    }

    pub fn uid(self) -> u32 {
        self.uid.unwrap_or_else(|| rustix::process::getuid().as_raw())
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
}
