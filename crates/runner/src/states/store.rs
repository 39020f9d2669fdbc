//! What the executor asks of the place where states are stored.

use std::sync::Arc;

use forkspec_observe::reads::BootUse;

use crate::fork::Runtime;

pub struct StoredBoot<S> {
    pub snapshot: S,
    /// Set if the suite has changed, in a way that the services can't have noticed.
    pub renewal: Option<BootUse>,
}

/// Reads a stored state in full. It may yet turn out to be damaged.
pub type Opener<'a, S> = Box<dyn FnOnce() -> Result<S, String> + Send + 'a>;

/// A state is named by the test that left it, or by none for the boot. An error says why a stored
/// one can't be used.
pub trait StateStore<R: Runtime>: Sync {
    fn booted(&self) -> Result<Option<StoredBoot<R::Snapshot>>, String>;
    fn ended(&self, test: usize) -> Result<Option<Opener<'_, R::Snapshot>>, String>;
    /// It is given the fork too, which knows what the boot used.
    fn store_boot(&self, snapshot: Arc<R::Snapshot>, fork: &R::Fork);
    fn store_end(&self, test: usize, snapshot: Arc<R::Snapshot>);
    fn store_failure(&self, test: usize, snapshot: R::Snapshot);
    fn forget(&self, state: Option<usize>);
    /// The end of `test`, and those of its descendants, which were all made from it.
    fn forget_from(&self, test: usize);
    /// For a test that has run again, so that no shell lands in an older failure.
    fn forget_failure(&self, test: usize);
}
