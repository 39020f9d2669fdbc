//! A test's timeline: its ops and assertions.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Location;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Event {
    /// From 1 in each test, in the order in which the events began.
    pub seq: u32,
    /// The step or poll that this event happened in.
    pub parent_seq: Option<u32>,
    /// Since the test began.
    pub start_ms: f64,
    /// Null for an op that had not ended when its test did.
    pub duration_ms: Option<f64>,
    pub location: Option<Location>,
    /// Why the op threw.
    pub error: Option<String>,
    #[serde(flatten)]
    pub detail: Detail,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(tag = "kind", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Detail {
    Http {
        method: String,
        url: String,
        request_headers: Vec<(String, String)>,
        request_body: Option<Text>,
        status: Option<u16>,
        response_headers: Vec<(String, String)>,
        response_body: Option<Text>,
    },
    /// A call that a fake answered.
    Fake {
        fake: String,
        /// The service that called. Null for the test or its browser.
        caller: Option<String>,
        method: String,
        url: String,
        request_headers: Vec<(String, String)>,
        request_body: Option<Text>,
        status: Option<u16>,
        response_headers: Vec<(String, String)>,
        response_body: Option<Text>,
    },
    /// A change to the environment itself: `startService`, `cut` and the like.
    Control {
        action: String,
        services: Vec<String>,
    },
    /// A move of the fork's clock. Its times are ISO 8601, in UTC.
    Clock {
        /// `advance` or `set`.
        action: String,
        /// The duration or the time, as it was written.
        argument: String,
        from: String,
        to: String,
        /// How far the timers have come, which is 0 for `set`.
        slept_ms: f64,
    },
    Browser {
        session: String,
        /// The method, such as `click`, or the retrying matcher.
        action: String,
        /// The locator, as Playwright prints it.
        target: Option<String>,
        args: Vec<Value>,
        /// The page's address afterwards.
        url: Option<String>,
        value: Option<Text>,
    },
    Terminal {
        service: String,
        /// The name of its attachment.
        terminal: String,
        /// `run`, `open`, `type`, `press`, `screen`, `waitFor` and the like.
        action: String,
        input: Option<String>,
        screen: Option<Text>,
        exit_code: Option<i32>,
    },
    Sql {
        service: String,
        query: String,
        params: Vec<Value>,
        /// The first rows; `rowCount` counts all that were returned or changed.
        rows: Vec<Value>,
        row_count: Option<u32>,
    },
    Exec {
        service: String,
        command: String,
        exit_code: Option<i32>,
        stdout: Option<Text>,
        stderr: Option<Text>,
    },
    /// One row for all attempts. The last attempt's ops are its children.
    Poll {
        label: String,
        attempts: u32,
        value: Option<Text>,
    },
    Step {
        label: String,
    },
    /// A call of `ctx.traffic`. The ops of its body are its children.
    Traffic {
        /// What it found, in a few words.
        counts: Option<String>,
        /// A line for each sort of call, the most frequent first.
        summary: Option<Text>,
    },
    Logs {
        service: String,
        output: Option<Text>,
    },
    ReadFile {
        path: String,
        content: Option<Text>,
    },
    /// A call to one of a service's helpers, such as a Redis command.
    Helper {
        service: String,
        name: String,
        args: Vec<Value>,
        value: Option<Text>,
    },
    Assertion {
        /// As written: `toBe`, `not.toContain`, `assert.equal`.
        matcher: String,
        passed: bool,
        /// The user's own words, from `expect(value, message)` or `expectRaw`.
        message: Option<String>,
        /// The op that produced the value.
        source_seq: Option<u32>,
        /// What was read from that op's result.
        path: Vec<String>,
        expected: Option<String>,
        actual: Option<String>,
    },
}

/// A payload as recorded. The test itself always gets the whole value.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Text {
    pub text: String,
    /// Whether `text` is only the beginning.
    pub truncated: bool,
}

/// What a file that belongs to a test holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub enum AttachmentKind {
    /// One page's rrweb events, one JSON value a line, from a full snapshot on. Their timestamps
    /// run on in real time from the `testStart` of the first, or without one are the host's clock.
    Replay,
    /// An asciicast, version 2. Its times count from the test's start, and what the screen showed
    /// at that moment is at time 0.
    Cast,
    /// A PNG.
    Screenshot,
    /// The page's accessibility tree, as text.
    Accessibility,
    /// The page's console errors and uncaught exceptions, as text.
    Console,
    /// The page's failed requests, as text.
    Requests,
    /// A PNG from `toHaveScreenshot`. Its name ends in `-expected.png`, `-actual.png` or `-diff.png`.
    Comparison,
    /// Any file, from `ctx.attach`.
    Attached,
}

/// Why a test failed.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Failure {
    pub message: String,
    /// The innermost line of the user's own code.
    pub location: Option<Location>,
    /// The user's frames, one a line.
    pub stack: Option<String>,
    /// The text of each frame's line but the first, if there are several.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(optional))]
    pub callers: Option<Vec<String>>,
    /// Printed values, laid out over lines so that they can be compared.
    pub expected: Option<String>,
    pub actual: Option<String>,
    /// The failed assertion, or the op that threw or never ended.
    pub seq: Option<u32>,
    /// The attempt's other failures, which are those of `expect.soft`, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[cfg_attr(test, ts(as = "Option<Vec<Failure>>", optional))]
    pub others: Vec<Failure>,
}

impl Failure {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), ..Self::default() }
    }
}
