//! What a boot or a test has used of the project.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::SystemTime;

use forkspec_context::Read;
use forkspec_coverage::Coverage;
use forkspec_model::environment::Service;
use forkspec_traffic::Connections;
use serde::{Deserialize, Serialize};

use crate::marks::Touched;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Footprint {
    pub reads: Vec<Read>,
    pub coverage: Coverage,
    /// The services that it added to the environment.
    pub started: Vec<Service>,
    /// The allowed hosts that it connected to. What they will answer next time isn't known.
    pub outside: BTreeSet<String>,
    /// By service. Of one that is missing, nothing is known.
    pub opened: BTreeMap<String, Opened>,
    pub touched: Touched,
}

/// The files that a service's processes opened during one step.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Opened {
    pub files: BTreeSet<String>,
    /// Whether it was watched before it started, which one from an earlier boot wasn't.
    pub saw_start: bool,
}

/// The footprints of a boot, and then of each test down to one.
pub type Trail = Vec<Arc<Footprint>>;

/// How a fork came to be as it is. Its snapshots hand this on.
#[derive(Debug, Clone)]
pub struct History {
    pub trail: Trail,
    pub booted_at: SystemTime,
    /// When its first test began.
    pub tested_at: Option<SystemTime>,
    /// For a state from an earlier run: when its first test began, or else its boot.
    pub recalled_from: Option<SystemTime>,
    /// Those that were open when it was snapshotted.
    pub connections: Arc<Connections>,
}

impl History {
    pub fn begin() -> Self {
        Self {
            trail: Trail::new(),
            booted_at: SystemTime::now(),
            tested_at: None,
            recalled_from: None,
            connections: Arc::default(),
        }
    }
}
