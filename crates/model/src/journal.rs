//! What a harness writes down about its reads and its boot, one JSON value a line.

use serde::{Deserialize, Serialize};

/// A path is relative to the project's root, and its characters are its bytes.
#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub enum JournalLine {
    File(String),
    Listing(String),
    Status(String),
    Times(String),
    Everything,
    /// A read that a setup made.
    Boot(Box<JournalLine>),
    /// Why the boot can't outlive any edit to the suite's modules.
    Attached(String),
    /// The last setup has ended, or an edited suite has been loaded beside a stored boot.
    Booted(Option<OwnCode>),
}

/// Code of the suite's own that a boot ran. Its harness holds whatever that code left.
#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct OwnCode {
    /// Such as `the environment's setup`.
    pub what: String,
    /// The files that this harness can import again.
    pub fake_files: Vec<String>,
}
