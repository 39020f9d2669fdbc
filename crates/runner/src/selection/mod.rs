//! Leaves out the tests that no change can affect.

use std::path::PathBuf;

#[derive(Debug, Clone, Default)]
pub struct Options {
    pub affected: bool,
    pub changed_only: bool,
    /// The index, if it isn't the project's own.
    pub index: Option<PathBuf>,
    /// The folder for the merged coverage.
    pub coverage: Option<PathBuf>,
}
