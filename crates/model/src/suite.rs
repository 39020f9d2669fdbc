//! What discovery finds in a suite.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::environment::Environment;
use crate::{Location, Problem};

/// The result of loading a suite in a throwaway process.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub enum Discovery {
    Suite(Suite),
    Problem(Problem),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Suite {
    pub environment: Environment,
    /// In the order of their definition, so a parent comes before its children.
    pub tests: Vec<TestDefinition>,
    /// A digest of the text of every setup, and of the options of every component.
    pub setup_code: String,
    /// For each service whose setup runs none of the suite's own code, a digest of that setup.
    pub built_in_setups: BTreeMap<String, String>,
    /// For each module of the project that was loaded, the project's files that it imports directly.
    pub imports: BTreeMap<String, Vec<String>>,
    /// Files to keep secret even if no service names them: those of a compose file's other builds.
    pub secret_files: Vec<String>,
    pub warnings: Vec<Problem>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct TestDefinition {
    pub name: String,
    /// The enclosing groups, outermost first.
    pub group: Vec<String>,
    /// An index into the suite's tests.
    pub parent: Option<usize>,
    /// The module whose import defines this test, relative to the project's root.
    pub module: String,
    pub location: Option<Location>,
    pub timeout_ms: Option<u32>,
    pub retries: Option<u32>,
    pub skip: bool,
    pub only: bool,
    pub fails: bool,
    pub always: bool,
    pub tags: Vec<String>,
}
