//! `forkspec debug`: where its test stands, and what the runner and the harness say about that, one
//! JSON value a line.

use serde::{Deserialize, Serialize};

use crate::Location;

/// What the terminal and the debug page show.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct DebugState {
    pub test: String,
    pub phase: DebugPhase,
    /// Where the test stands, while it does.
    pub location: Option<Location>,
    /// The message of its failure.
    pub failure: Option<String>,
    pub has_page: bool,
    pub targets: Vec<DebugTarget>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub enum DebugPhase {
    Before,
    Running,
    /// At `page.pause()`.
    Paused,
    Failed,
    Ended,
}

/// Something that a debugger can attach to.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct DebugTarget {
    /// "the test", a service, or a service and its port.
    pub name: String,
    pub address: DebugAddress,
    /// How many debuggers are attached.
    pub attached: u32,
    /// How many of those have stopped it, or may have.
    pub stopping: u32,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum DebugAddress {
    /// A WebSocket of the DevTools protocol, at this path below the debug page.
    Inspector { path: String },
    /// A port of the host's loopback.
    Port { port: u16 },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum ToDebugged {
    /// The test has failed, and its pages are the user's again.
    Stop,
    /// Ends a stop. The harness begins in one.
    Resume,
    /// Whether a debugger may have stopped something that the test waits for.
    HoldLimits { held: bool },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum FromDebugged {
    Paused {
        location: Option<Location>,
    },
    /// The first message, and again after each change.
    HasPage {
        value: bool,
    },
}
