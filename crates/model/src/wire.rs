//! What the runner and the harness say to each other: one JSON value a line, on a Unix socket.
//!
//! The harness listens. The runner connects after each boot, snapshot and restore, and hangs up
//! before each snapshot by closing its writing half; the harness then closes the connection.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::event::{Event, Failure};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum ToHarness {
    /// Runs a service's `setup`, or with no service the environment's. Several may run at once.
    Setup { job: u32, service: Option<String> },
    /// Imports `module` and runs the test that it defines under this group and name.
    Test { job: u32, module: String, group: Vec<String>, name: String },
    /// Answers a [`FromHarness::Call`].
    Reply { call: u32, reply: Reply },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum FromHarness {
    /// An event of the running test. It replaces an earlier one with the same `seq`: an op is
    /// sent when it begins and again when it ends, so a hung test shows what it waits for.
    Event {
        event: Box<Event>,
    },
    Call {
        call: u32,
        request: Request,
    },
    Done {
        job: u32,
        failure: Option<Box<Failure>>,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Request {
    Exec {
        service: String,
        command: Vec<String>,
        env: BTreeMap<String, String>,
        user: Option<String>,
        workdir: Option<String>,
        stdin: Option<String>,
        timeout_ms: Option<u32>,
    },
    /// What the service has written since it started, its ancestors' share included.
    Logs { service: String },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Reply {
    Exec { stdout: String, stderr: String, exit_code: i32 },
    Logs { output: String },
    Error { message: String },
}
