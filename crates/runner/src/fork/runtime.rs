//! The seam between the executor and the kernel. Behind it, tests of the executor need no root.

use std::time::{Duration, Instant};

use forkspec_changes::Inventory;
use forkspec_model::suite::TestDefinition;
use forkspec_model::{Problem, Result};
use forkspec_observe::History;
use forkspec_observe::reads::BootUse;

use super::attempt::Attempt;

/// Hears how much longer a fork has run with no death.
pub type Survived<'a> = &'a mut dyn FnMut(Duration);

/// Boots, snapshots and restores one environment.
pub trait Runtime: Sync {
    type Fork: TestFork;
    type Snapshot: TestSnapshot;

    /// Every service starts afresh, and so draws random numbers of its own.
    fn boot(&self) -> Result<Self::Fork>;
    /// The same, but services that are stored and unchanged may be kept.
    fn boot_what_changed(&self) -> Result<Self::Fork> {
        self.boot()
    }
    fn takes_snapshots(&self) -> bool;
    /// A failure spoils the fork.
    fn snapshot(&self, fork: &Self::Fork) -> Result<Self::Snapshot>;
    /// The same, for one that is only to be stored.
    fn snapshot_to_store(&self, fork: &Self::Fork) -> Result<Self::Snapshot> {
        self.snapshot(fork)
    }
    fn restore(&self, snapshot: &Self::Snapshot) -> Result<Self::Fork>;
    /// What the services have stored, as far as it can be read by the deadline.
    fn inventory(&self, fork: &Self::Fork, deadline: Instant) -> Result<Inventory>;
    /// Whether memory is likely to do for one more fork.
    fn has_room(&self) -> bool;
    /// Fails if a fork could not get a file of the project as it was when the run began.
    fn check_project(&self) -> Result<()>;
    /// False once writes to the disk may have failed.
    fn has_disk(&self) -> bool;
    /// Names a full or failed disk, if that is the likely cause.
    fn explain(&self, problem: Problem) -> Problem;
}

/// Dropping it ends the fork.
pub trait TestFork: Send {
    /// Runs a test's body. The fork is fit for more tests only if there is no failure.
    fn run(&self, test: &TestDefinition, survived: Survived) -> Attempt;
    /// Waits for `time`, and gives the first service that has ended without being told to.
    fn death_within(&self, time: Duration) -> Option<Problem>;
    /// Gives an attempt the output that has come since its start.
    fn gather_output(&self, attempt: &mut Attempt);
    /// Ends the footprint of the boot or of a test.
    fn leave_footprint(&self);
    fn history(&self) -> History;
    /// Gives a restored boot a harness that has loaded today's suite. The services run on.
    fn renew_harness(&self, boot_use: &BootUse) -> Result<()>;
}

pub trait TestSnapshot: Send + Sync {
    fn history(&self) -> &History;
    /// Says how many forks will be made of it.
    fn expect_forks(&self, count: usize);
}
