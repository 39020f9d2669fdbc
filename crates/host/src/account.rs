//! What the system's user database says of the caller.

use std::ffi::CString;
use std::io;
use std::path::PathBuf;

use nix::unistd::{self, User};
use rustix::process::{Gid, Uid};
use rustix::thread::{set_thread_gid, set_thread_groups, set_thread_uid};

pub struct Account {
    uid: u32,
    gid: u32,
    /// A container's user may have no entry.
    user: Option<User>,
}

impl Account {
    pub fn find(uid: u32, gid: u32) -> Self {
        Self { uid, gid, user: user(uid) }
    }

    /// The caller's name and home, if the variables are root's, as `sudo forkspec` leaves them.
    /// forkspec's own `sudo` keeps the caller's, whose HOME may differ from the database's.
    pub fn lost_login(&self) -> Option<(&str, PathBuf)> {
        let is_roots = std::env::home_dir() == user(0).map(|root| root.dir);
        self.user.as_ref().filter(|_| is_roots).map(|user| (&*user.name, user.dir.clone()))
    }

    /// Does `work` on a thread that has the account's ids and groups, which its children inherit.
    /// `Command::uid` would drop the groups.
    pub fn act<T: Send>(&self, work: impl FnOnce() -> io::Result<T> + Send) -> io::Result<T> {
        let groups = match &self.user {
            Some(user) => unistd::getgrouplist(&CString::new(&*user.name)?, self.gid.into())?,
            None => Vec::new(),
        };
        let groups: Vec<_> = groups.iter().map(|group| Gid::from_raw(group.as_raw())).collect();
        let act = || {
            set_thread_groups(&groups)?;
            set_thread_gid(Gid::from_raw(self.gid))?;
            set_thread_uid(Uid::from_raw(self.uid))?;
            work()
        };
        std::thread::scope(|scope| scope.spawn(act).join())
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

fn user(uid: u32) -> Option<User> {
    User::from_uid(uid.into()).ok().flatten()
}
