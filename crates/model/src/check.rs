//! What the check of a suite's types and awaits finds.

use serde::{Deserialize, Serialize};

use crate::Problem;

#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct CheckReport {
    /// How many of the user's modules were checked.
    pub files: usize,
    pub findings: Vec<CheckFinding>,
    /// Each path of the project that the result depends on, whether or not it exists.
    pub read: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct CheckFinding {
    pub rule: CheckRule,
    #[serde(flatten)]
    pub problem: Problem,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub enum CheckRule {
    Type,
    Await,
}
