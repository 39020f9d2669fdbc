//! What the runner and the harness say to each other: one JSON value a line, on a Unix socket.
//!
//! The harness listens. The runner connects after each boot, snapshot and restore, and hangs up
//! before each snapshot by closing its writing half; the harness then closes the connection.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::environment::Service;
use crate::event::{AttachmentKind, Event, Failure};
use crate::fake::{UpstreamRequest, UpstreamResponse};
use crate::golden::{GoldenUpdate, UpdateMode};
use crate::traffic::Traffic;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum ToHarness {
    /// Runs a service's `setup`, or with no service the environment's. Several may run at once.
    Setup { job: u32, service: Option<String> },
    /// Brings a stored boot up to today's suite. A fresh harness waits for index.ts to load, and
    /// the one that ran the suite's own setups imports the fakes' files again.
    Load { job: u32 },
    /// Imports `module` and runs the test that it defines under this group and name.
    Test {
        job: u32,
        module: String,
        group: Vec<String>,
        name: String,
        fails: bool,
        update: Option<UpdateMode>,
    },
    /// Runs a snippet with `ctx`, after the test that ran last, and prints its value.
    Eval { job: u32, code: String },
    /// Fails the test or snippet that an earlier connection left running, and waits for its end.
    /// Its own failure is an error that came while no job ran.
    Abandon { job: u32 },
    /// Calls a function of `ctx`, or reads a field, for a test on the host. Gives its value.
    Invoke { job: u32, path: Vec<String>, args: Vec<serde_json::Value> },
    /// Waits for the open pages to get over a restart of services, at which some reload.
    Settle { job: u32 },
    /// From now on these fakes, given by their keys, record instead of replaying.
    Record { job: u32, fakes: Vec<String> },
    /// Imports `module`, and opens the sockets of `forkspec debug`. `project` is its root on the host.
    Debug { job: u32, module: String, project: String },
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
    /// More bytes of one of the running test's files.
    Attachment {
        kind: AttachmentKind,
        name: String,
        base64: String,
    },
    /// As `Attachment`, with bytes that the file has already.
    Repetition {
        kind: AttachmentKind,
        name: String,
        start: u32,
        length: u32,
    },
    /// Something that the reports must not show: a header, a cookie, or a password that was typed.
    Credential {
        name: String,
        value: String,
    },
    /// What the page of the screenshot `name` showed, just before and just after it was taken.
    Shown {
        name: String,
        texts: [Vec<ShownText>; 2],
    },
    /// One of `expect.soft`, sent at once, since a test that runs out of time gets no last word.
    SoftFailure {
        failure: Box<Failure>,
    },
    Golden {
        update: Box<GoldenUpdate>,
    },
    /// The value of a snippet, sent before its job is done.
    Value {
        printed: String,
        json: serde_json::Value,
    },
    Call {
        call: u32,
        request: Request,
    },
    Done {
        job: u32,
        failure: Option<Box<JobFailure>>,
    },
}

/// Only its `failure` is reported and recorded.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct JobFailure {
    #[serde(flatten)]
    pub failure: Failure,
    pub kind: FailureKind,
    /// Whether its message already says how to fix it.
    pub has_help: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub enum FailureKind {
    /// The only kind that a test marked `fails` expects.
    Ordinary,
    /// A mistake in the suite, such as an op that is not awaited or a module that doesn't load.
    Misuse,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct ShownText {
    pub text: String,
    /// Left, top, right and bottom, as fractions of the picture.
    pub area: [f64; 4],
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
    Logs {
        service: String,
    },
    /// Answered when the service is ready. The harness then runs its `setup`.
    StartService {
        service: Box<Service>,
    },
    StopService {
        service: String,
    },
    /// Starts it again on the files that it has, after stopping it if it runs.
    RestartService {
        service: String,
    },
    /// Replaces the pairs of services that can't reach each other.
    Cuts {
        pairs: Vec<(String, String)>,
    },
    /// Moves every clock of the fork on, and fires the timers that fall due. The harness's own
    /// process gets only the new wall time, so that time limits and durations stay real.
    AdvanceClock {
        ms: f64,
    },
    /// Moves only the wall clock, to so many milliseconds since 1970.
    SetClock {
        ms: f64,
    },
    /// Gives a number that stands for this moment in the fork's traffic.
    MarkTraffic,
    /// What has passed since a mark, or since the test began. Answered once the stack is at rest.
    Traffic {
        since: Option<u32>,
        from: Option<String>,
        to: Option<String>,
        allow_gaps: bool,
    },
    /// Where the services' pages are, under their keys.
    Origins,
    /// Refused unless the fake is recording.
    Upstream(UpstreamRequest),
    /// Starts a command on a new PTY.
    OpenTerminal {
        service: String,
        command: Vec<String>,
        env: BTreeMap<String, String>,
        user: Option<String>,
        workdir: Option<String>,
        cols: u16,
        rows: u16,
    },
    /// Does what is asked, in the fields' order, and at once gives the output not yet taken.
    UseTerminal {
        service: String,
        terminal: u32,
        /// Columns and rows.
        resize: Option<(u16, u16)>,
        input: Option<String>,
        /// Hangs up, as closing a terminal's window does.
        close: bool,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Reply {
    Exec {
        stdout: String,
        stderr: String,
        exit_code: i32,
    },
    Logs {
        output: String,
    },
    Origins {
        origins: Vec<String>,
    },
    MarkTraffic {
        mark: u32,
    },
    Traffic {
        traffic: Traffic,
        summary: String,
    },
    Done,
    Upstream(UpstreamResponse),
    /// `exitCode` is set once the command has ended and all its output has been given.
    Terminal {
        terminal: u32,
        output_base64: String,
        exit_code: Option<i32>,
    },
    Error {
        message: String,
    },
}
