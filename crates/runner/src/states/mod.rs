//! States that outlive their run: the booted one, tests' ends, and failures.

mod earlier;
mod groups;
mod host_failures;
mod inputs;
mod label;
mod on_disk;
mod store;
mod writer;

pub use earlier::EarlierState;
pub use host_failures::HostFailures;
pub use inputs::Inputs;
pub use label::FailureLabel;
pub use on_disk::{DiskStates, failure, has_failure};
#[cfg(test)]
pub use store::Opener;
pub use store::{StateStore, StoredBoot};
