//! Signals one of a container's processes, which is known only by its program.

use std::fs;
use std::path::PathBuf;

use rustix::process::{Pid, Signal, kill_process};

use super::{Container, files_of};
use crate::network::tcp;
use crate::system::status::{heeds, inner_id, status_of};

impl Container {
    /// Of the processes that run one of these programs, it takes one that listens on a port, and else
    /// the youngest: the others are launchers such as npm. One that the signal would kill is left
    /// alone. Says whether there was any.
    pub fn signal_program(&self, names: &[&str], signal: Signal) -> bool {
        let listeners = tcp::list(self.pid()).into_iter().filter(|it| it.is_listening());
        let listeners =
            Vec::from_iter(listeners.map(|it| PathBuf::from(format!("socket:[{}]", it.inode))));
        let is_fit = |pid: &i32| {
            let program = fs::read_link(format!("/proc/{pid}/exe")).unwrap_or_default();
            names.iter().any(|name| program.ends_with(name))
                && heeds(&status_of(*pid), signal.as_raw())
        };
        let rank = |pid: &i32| {
            (files_of(*pid).any(|file| listeners.contains(&file)), inner_id(&status_of(*pid)))
        };
        let chosen = self.pids().into_iter().filter(is_fit).max_by_key(rank);
        chosen.and_then(Pid::from_raw).is_some_and(|pid| kill_process(pid, signal).is_ok())
    }
}
