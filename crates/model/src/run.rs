//! The events of a run, which every report reads, and the record that they add up to.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::changes::Changes;
use crate::event::{AttachmentKind, Event, Failure};
use crate::traffic::Traffic;
use crate::{Location, Problem};

/// The format version of [`RunRecord`].
pub const RECORD_VERSION: u32 = 1;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub enum EngineKind {
    Criu,
    Replay,
}

impl fmt::Display for EngineKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Criu => "criu",
            Self::Replay => "replay",
        })
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum RunEvent {
    /// Preparation began: `make the toolbox`, `build app`, `start db`. Several may be under way.
    TaskStarted {
        task: String,
    },
    /// A line of a task's output, such as a build step.
    TaskOutput {
        task: String,
        line: String,
    },
    TaskFinished {
        task: String,
        duration_ms: u64,
    },
    /// The suite has loaded. Parents come before their children, in depth-first order.
    Planned {
        environment: String,
        tests: Vec<PlannedTest>,
        jobs: usize,
    },
    /// Sent before the first boot, and again if the run has to fall back on `replay`.
    Engine(EngineKind),
    /// Worth knowing, but the run goes on.
    Warning(Problem),
    /// Why something is done, such as `booting again: db/migrations/2.sql changed`.
    Note(String),
    /// Project files that the run used. Several events add up.
    Reach(Vec<String>),
    Checkout(Checkout),
    /// Each tells more than the one before, and takes its place.
    Shard(Shard),
    /// The ids of the failures that the merge base has too.
    Preexisting(Vec<String>),
    Covered(Vec<CoveredFile>),
    Timed(Timing),
    TestStarted {
        id: String,
    },
    /// Sent once for every planned test, run or not, unless the run ends early.
    TestFinished {
        id: String,
        outcome: Box<Outcome>,
    },
    /// What a failed test changed. It may come before that test's result or after it.
    TestChanged {
        id: String,
        changes: Box<Changes>,
    },
    /// It is shown, and never recorded.
    Provisional(Provisional),
    /// No test or task follows it.
    Finished {
        end: End,
        duration_ms: u64,
    },
}

/// What a test gave when an edit was put into a state from before that edit.
#[derive(Debug, Clone, PartialEq)]
pub struct Provisional {
    /// The test's groups and name.
    pub title: String,
    /// Its `reason` says what was done to the services.
    pub outcome: Box<Outcome>,
    /// A service didn't come back, so no test ran.
    pub is_broken: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum End {
    Completed,
    /// The run could not be made.
    Aborted(Problem),
    Interrupted,
}

/// How long one of the engine's own steps took.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Timing {
    pub step: Step,
    pub duration_ms: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub enum Step {
    Boot,
    Dump,
    Restore,
    /// An ancestor's body, run again to reach its end state.
    Replay,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct PlannedTest {
    pub id: String,
    pub name: String,
    pub group: Vec<String>,
    /// The parent's id.
    pub parent: Option<String>,
    pub location: Option<Location>,
    pub tags: Vec<String>,
    /// False for a test that `--filter` or another test's `only` leaves out.
    pub selected: bool,
    /// Why the test is known in advance not to run.
    pub skip: Option<String>,
    /// Whether it is selected only because a descendant needs the state that it leaves.
    #[serde(default)]
    pub prerequisite: bool,
    /// The change that selects it, such as `src/cart.ts: total() changed`.
    pub because: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub enum Status {
    Passed,
    Failed,
    /// Passed on a retry.
    Flaky,
    /// An ancestor failed.
    Blocked,
    Skipped,
    /// No change can affect it, so it was not run.
    Unaffected,
    /// It was not run: its descendants started from the state that it left in an earlier run.
    Reused,
}

impl Status {
    /// Whether the test's body ran in this run.
    pub fn ran(self) -> bool {
        matches!(self, Self::Passed | Self::Failed | Self::Flaky)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Outcome {
    pub status: Status,
    /// Why the test is blocked or skipped, or that it failed as expected.
    pub reason: Option<String>,
    pub duration_ms: u64,
    /// From the start of its restore until the test could start; null without a restore.
    pub fork_ms: Option<u64>,
    pub error: Option<Failure>,
    /// The failures of the attempts before the last one.
    pub earlier_errors: Vec<Failure>,
    pub events: Vec<Event>,
    #[serde(default, skip_serializing_if = "Traffic::is_empty")]
    #[cfg_attr(test, ts(as = "Option<Traffic>", optional))]
    pub traffic: Traffic,
    /// What was written during a failed test, for each service that wrote anything.
    pub logs: Vec<ServiceLog>,
    /// The wall clock at the test's start, in milliseconds since 1970.
    pub started_at: Option<u64>,
    /// The last lines that were written during the test, passed or failed, in order of time.
    pub lines: Vec<LogLine>,
    /// How many lines came before those.
    pub omitted_lines: usize,
    pub attachments: Vec<Attachment>,
    /// Names that were looked up during the test, and that nothing answers to.
    pub unknown_hosts: Vec<UnknownHost>,
    /// The age of the stored state that its fork goes back to, if an earlier run made that.
    pub state_age_ms: Option<u64>,
    /// What a failed test changed in the services' databases and files.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changes: Option<Box<Changes>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct LogLine {
    /// Null for the test's own console output.
    pub service: Option<String>,
    /// Since the test began.
    pub at_ms: f64,
    pub text: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Attachment {
    pub kind: AttachmentKind,
    /// A terminal's name or a browser session's. A session's later pages add ` (2)` and so on.
    pub name: String,
    /// Relative to the project's root.
    pub path: String,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct UnknownHost {
    /// The service that asked. Null for the test or its browser.
    pub service: Option<String>,
    pub hostname: String,
    /// Whether it is the name of a service with which that one shares no network.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[cfg_attr(test, ts(as = "Option<bool>", optional))]
    pub apart: bool,
}

impl Outcome {
    /// The outcome of a test that did not run.
    pub fn not_run(status: Status, reason: impl Into<String>) -> Self {
        Self {
            status,
            reason: Some(reason.into()),
            duration_ms: 0,
            fork_ms: None,
            error: None,
            earlier_errors: Vec::new(),
            events: Vec::new(),
            traffic: Traffic::default(),
            logs: Vec::new(),
            started_at: None,
            lines: Vec::new(),
            omitted_lines: 0,
            attachments: Vec::new(),
            unknown_hosts: Vec::new(),
            state_age_ms: None,
            changes: None,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct ServiceLog {
    /// Null for the test's own console output.
    pub service: Option<String>,
    /// The last lines.
    pub lines: Vec<String>,
    /// How many lines came before those.
    pub omitted: usize,
    /// The errors among the omitted lines, each line with its number from 1.
    #[serde(default)]
    pub errors: Vec<(usize, String)>,
    /// A plain file with all of them, relative to the project's root.
    pub path: Option<String>,
}

/// What `--json` writes, and what is kept of each run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct RunRecord {
    pub version: u32,
    pub engine: EngineKind,
    pub environment: Option<String>,
    pub exit_code: u8,
    pub duration_ms: u64,
    /// Why the run could not be made.
    pub error: Option<Problem>,
    pub warnings: Vec<Problem>,
    #[serde(default)]
    pub notes: Vec<String>,
    pub timings: Vec<Timing>,
    /// Absent if the run did not find out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reach: Option<Reach>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub coverage: Vec<CoveredFile>,
    /// Null outside a repository.
    pub git: Option<Checkout>,
    /// Whether the run was completed, and left out no test but those that are marked `skip`.
    #[serde(default)]
    pub full: bool,
    pub shard: Option<Shard>,
    /// The ids of the failures that `--ignore-preexisting-failures` found at the merge base too.
    #[serde(default)]
    pub preexisting: Vec<String>,
    pub tests: Vec<TestRecord>,
}

impl RunRecord {
    pub fn failures(&self) -> impl Iterator<Item = &TestRecord> {
        self.tests.iter().filter(|test| test.outcome.status == Status::Failed)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Checkout {
    pub commit: String,
    /// Whether the project's folder had no change or untracked file when the run began.
    pub clean: bool,
    /// A digest of the uncommitted changes to tracked files, if there were any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub edits: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Shard {
    /// From 1.
    pub index: usize,
    pub count: usize,
    /// For each shard, the ids of the tests that it has to run. Empty if the suite did not load.
    pub plan: Vec<Vec<String>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub files: Option<ShardFiles>,
}

/// The project's files that a shard used, each with a short hash of its content.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct ShardFiles {
    /// Those that every test depends on, so every shard must have the same.
    pub common: BTreeMap<String, String>,
    /// Those that its own tests read.
    pub others: BTreeMap<String, String>,
    /// What it wrote itself, which another shard in the same folder may find there.
    pub reports: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Reach {
    /// Relative to the project's root.
    pub paths: BTreeSet<String>,
}

/// Which tests, by id, ran code of one of the project's files.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct CoveredFile {
    pub path: String,
    pub boot: bool,
    pub tests: Vec<String>,
    pub functions: Vec<CoveredFunction>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct CoveredFunction {
    pub name: String,
    pub line: u32,
    pub boot: bool,
    pub tests: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct TestRecord {
    #[serde(flatten)]
    pub test: PlannedTest,
    #[serde(flatten)]
    pub outcome: Outcome,
}
