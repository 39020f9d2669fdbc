//! What a suite's code has learnt of the project's files.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// Paths are relative to the project's root.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Read {
    File(PathBuf),
    Listing(PathBuf),
    /// Whether it exists, and what `stat` says.
    Status(PathBuf),
    /// What was read is not known.
    Everything,
}
