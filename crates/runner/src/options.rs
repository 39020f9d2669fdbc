//! How a run is to be made.

use forkspec_host::RunFolder;
use forkspec_model::Result;
use forkspec_model::run::{EngineKind, PlannedTest};

use crate::selection;

/// Leaves more tests out of a plan, after the filter and the selection.
pub type Narrow = Box<dyn Fn(&mut [PlannedTest]) -> Result<()> + Send + Sync>;

#[derive(Default)]
pub struct Options {
    pub filter: Option<String>,
    pub selection: selection::Options,
    pub narrow: Option<Narrow>,
    /// Nothing means `criu` where that works.
    pub engine: Option<EngineKind>,
    pub jobs: usize,
    /// Whether there may be fewer jobs when memory is short.
    pub fit_jobs: bool,
    pub fail_fast: bool,
    /// For the tests that ask for none themselves.
    pub retries: u32,
    /// How often the plan is run.
    pub repeat: u32,
    /// Whether a prerequisite's stored end state may stand in for running it.
    pub reuse: bool,
    /// Whether stored states are used at all.
    pub cache: bool,
    /// Whether images are built again, without their cached layers.
    pub rebuild: bool,
    /// Whether a test marked `only` is an error.
    pub refuse_only: bool,
    /// Whether to warn of missing awaits.
    pub check: bool,
    /// Where the logs of failed tests go.
    pub folder: Option<RunFolder>,
}
