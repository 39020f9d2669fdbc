//! What a test runner on the host asks of `forkspec run`: one JSON value a line, on a Unix socket.
//! docs/api.md is its manual.

use serde::{Deserialize, Serialize};

#[derive(Debug, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(tag = "op", rename_all = "camelCase")]
pub enum ApiRequest {
    Hello {
        version: u32,
        /// Whether to act on the fork that the process has, instead of getting forks of its own.
        #[serde(default)]
        share: bool,
    },
    Fork {
        from: Option<u32>,
        /// Whether it is made only once it is used.
        #[serde(default)]
        lazy: bool,
        /// Names the shared setup that is about to run in it.
        setup: Option<String>,
    },
    Snapshot {
        /// Whether it outlives this connection.
        #[serde(default)]
        keep: bool,
        #[serde(default)]
        inputs: HostInputs,
    },
    Call {
        path: Vec<String>,
        #[serde(default)]
        args: Vec<serde_json::Value>,
    },
    /// Of a snapshot, or else of the fork.
    Release {
        snapshot: Option<u32>,
    },
    Select {
        /// The ids of the tests that share each fork, in their order.
        groups: Vec<Vec<String>>,
        /// Whatever else, besides files, their verdicts depend on.
        #[serde(default)]
        settings: String,
    },
    Begin {
        test: String,
        name: Option<String>,
    },
    Status,
    Clock,
    Check {
        #[serde(default)]
        failed: bool,
        /// Whether no later test goes on in this fork.
        #[serde(default)]
        last: bool,
    },
    End {
        /// Null for a test that was skipped.
        passed: Option<bool>,
        #[serde(default)]
        inputs: HostInputs,
    },
    /// Something has failed that belongs to all the tests which this connection has run.
    Doubt,
}

/// What a runner knows of its files beyond what the kernel shows. All paths are absolute.
#[derive(Debug, Default, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(default)]
pub struct HostInputs {
    /// Those whose content counts, whether or not they were opened.
    pub loaded: Vec<String>,
    /// Those that it looked for, perhaps in vain.
    pub looked: Vec<String>,
    /// Those that it loaded only for other tests.
    pub unused: Vec<String>,
    /// Why the inputs can't be known.
    pub unknown: Option<String>,
}

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Welcome {
    pub version: u32,
    pub project: String,
    /// The snapshot that the connection starts from.
    pub snapshot: u32,
    /// Whether a fork that has been used can be snapshotted.
    pub can_snapshot: bool,
    pub isolate: Isolation,
    /// Names and wildcards.
    pub names: Vec<String>,
    /// At localhost.
    pub ports: Vec<u16>,
}

/// Which tests share a fork.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub enum Isolation {
    /// Those that their runner keeps in order.
    Auto,
    Test,
    File,
}

#[derive(Debug, Default, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct ForkStatus {
    /// The connections, writes and calls since the fork was made or last snapshotted.
    pub uses: u32,
    /// Where connections are open that would not survive the fork, as `db:5432`.
    pub held: Vec<String>,
}

/// What a client needs to keep its browser at the fork's time. Both are in milliseconds.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct ForkClock {
    /// The fork's wall clock minus the host's. Null while it has the host's clock.
    pub offset: Option<f64>,
    /// The sum of the advances that this client's calls have made, in all its forks.
    pub slept: f64,
}

#[derive(Debug, Default, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Findings {
    /// Why the test has failed, whatever it saw itself.
    pub failure: Option<String>,
    /// After a failure: each service's name, and what it wrote during the test.
    pub logs: Vec<(String, String)>,
    /// After a failure: the command that enters its end state.
    pub shell: Option<String>,
}
