//! What a boot or a test has used of the project.

use std::sync::Arc;

use forkspec_context::Read;
use forkspec_coverage::Coverage;
use forkspec_model::environment::Service;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Footprint {
    pub reads: Vec<Read>,
    pub coverage: Coverage,
    /// The services that it added to the environment.
    pub started: Vec<Service>,
}

/// The footprints of a boot, and then of each test down to one.
pub type Trail = Vec<Arc<Footprint>>;
