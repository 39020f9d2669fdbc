//! What CRIU loses of files, pipes and terminals, and of the locks and watches on them.

pub mod locks;
pub mod mapped_locks;
pub mod owners;
pub mod runit;
pub mod sqlite;
pub mod terminals;
pub mod watchers;
