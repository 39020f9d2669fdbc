//! Reads coverage reports, and maps them back to a project's files.

use serde::{Deserialize, Serialize};

/// What ran during a boot or a test.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Coverage {}
