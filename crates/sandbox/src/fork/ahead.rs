//! Makes the disks, bridges and cgroups of a snapshot's forks before they are asked for. Several
//! are made at once, so that btrfs commits them together.

use std::collections::VecDeque;
use std::thread::JoinHandle;

use forkspec_model::{Context, Result};

use super::Fork;
use super::snapshot::Snapshot;

const AT_ONCE: usize = 4;

#[derive(Default)]
pub(super) struct Ahead {
    /// Forks that are expected, and not yet begun.
    wanted: usize,
    /// Forks that were asked for though not expected.
    surprises: usize,
    begun: VecDeque<JoinHandle<Result<Fork>>>,
}

impl Snapshot {
    pub(super) fn make_ahead(&self, count: usize) {
        let mut ahead = self.ahead.lock().unwrap();
        ahead.wanted += count;
        if !ahead.begun.is_empty() {
            return;
        }
        for _ in 0..ahead.wanted.min(AT_ONCE) {
            ahead.wanted -= 1;
            ahead.begun.push_back(std::thread::spawn(self.maker()));
        }
    }

    /// It has its disks and no process.
    pub(super) fn empty_fork(&self) -> Result<Fork> {
        let mut ahead = self.ahead.lock().unwrap();
        let begun = ahead.begun.pop_front();
        ahead.surprises += usize::from(begun.is_none());
        // Another runner's tests don't say how many they are.
        let goes_on = ahead.surprises > 1 && ahead.wanted == 0 && ahead.begun.is_empty();
        drop(ahead);
        self.make_ahead(if goes_on { AT_ONCE } else { 0 });
        let made = begun.and_then(|thread| thread.join().ok());
        // Whatever stood in its way then, such as a full disk, may be gone by now.
        let fork = made.and_then(Result::ok).map_or_else(self.maker(), Ok)?;
        // Only now, since these take memory.
        for dump in &self.contents.dumps {
            dump.info.add_scratch(&fork.resources.files).context("could not make a tmpfs")?;
        }
        fork.resources.files.copy_scratch(&self.files).map(|()| fork)
    }

    fn maker(&self) -> impl FnOnce() -> Result<Fork> + use<> {
        let (sandbox, files) = (self.sandbox.clone(), self.files.clone());
        let topology = self.contents.topology.clone();
        move || {
            let fork = Fork::empty(&sandbox, topology)?;
            fork.resources.files.copy_disks(&files).map(|()| fork)
        }
    }
}
