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
    /// How many forks the snapshot has been told to expect, and how many it has been asked for.
    expected: usize,
    asked: usize,
    /// Forks that are to be made ahead, and not yet begun.
    wanted: usize,
    begun: VecDeque<JoinHandle<Result<Fork>>>,
}

impl Snapshot {
    /// Says how many forks will be made of it. If several, even the first shares its memory.
    pub fn expect_forks(&self, count: usize) {
        self.ahead.lock().unwrap().expected += count;
        self.make_ahead(count);
    }

    /// Notes that a fork is asked for. Gives how many it is known to have in all.
    pub(super) fn count_fork(&self) -> usize {
        let mut ahead = self.ahead.lock().unwrap();
        ahead.asked += 1;
        ahead.asked.max(ahead.expected)
    }

    fn make_ahead(&self, count: usize) {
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
        // Another runner's tests don't say how many they are.
        let goes_on =
            ahead.asked > ahead.expected + 1 && ahead.wanted == 0 && ahead.begun.is_empty();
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
