//! `shell`, `eval` and `up`: the executor runs a test's path, and hands its fork over.

pub mod debug;
mod diff;
mod forward;
mod hold;
mod reach;
mod snippet;
mod up;
mod visit;

pub use diff::{TestDiff, diff};
pub use forward::ForwardedPort;
pub use hold::{Held, Recorded, Recording, hold};
pub use snippet::{Evaluated, Snippet};
pub use up::{SnapshotSummary, UpFork};
pub use visit::{Visit, visit};
