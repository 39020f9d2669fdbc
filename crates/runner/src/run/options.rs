//! How a run is to be made.

use std::path::PathBuf;

use forkspec_plan::{Changes, Filter, LastFailed, Sharding, Skip};
use forkspec_select::changed_modules;

use crate::execute::Pace;
use crate::provisional::Edit;
use crate::session::Setup;
use crate::suite::LoadedSuite;

/// The flags that choose tests, in `test` and `list` alike.
#[derive(Default)]
pub struct Selecting {
    pub filter: Filter,
    pub affected: bool,
    pub changed_only: bool,
    /// The index, if it isn't the project's own.
    pub index: Option<PathBuf>,
}

#[derive(Default)]
pub struct Options {
    pub setup: Setup,
    pub selecting: Selecting,
    pub last_failed: Option<LastFailed>,
    /// What is to get a provisional answer before the run.
    pub edit: Option<Edit>,
    pub sharding: Option<Sharding>,
    pub pace: Pace,
    /// Whether a test marked `only` is an error.
    pub refuse_only: bool,
    /// Whether to warn of missing awaits.
    pub check: bool,
    /// The folder for the merged coverage.
    pub coverage: Option<PathBuf>,
    /// The files and folders that the run writes on request. They are no change to the project.
    pub outputs: Vec<PathBuf>,
}

impl Selecting {
    /// What `--changed-only` finds.
    pub(super) fn changed_modules(&self, suite: &LoadedSuite) -> Option<Changes> {
        let reasons =
            self.changed_only.then(|| changed_modules(suite.view(), self.index.as_deref()))?;
        Some(Changes { reasons, others: Skip::Unchanged, boot: None })
    }
}
