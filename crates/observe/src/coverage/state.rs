//! What one take leaves in a container for the next.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::root::{Root, Stamp};

const STATE: &str = "/.forkspec/coverage-state-1.json";

#[derive(Default, Serialize, Deserialize)]
pub struct TakeState {
    /// Whether there has been a take.
    pub taken: bool,
    /// How much of the log has been read.
    pub offset: u64,
    pub threads: Threads,
    /// Python processes that are known to lack the hook.
    pub unhooked: BTreeSet<u32>,
    /// By the PHP process: how many of its requests owe a report.
    #[serde(default)]
    pub requests: BTreeMap<u32, u32>,
    pub reports: Reports,
    #[serde(default)]
    pub go: Go,
    /// The list of classes of each JVM that has had the agent.
    #[serde(default)]
    pub jvms: BTreeSet<PathBuf>,
    /// Whether a process without the agent has opened a jar or a class.
    #[serde(default)]
    pub has_unhooked_jvm: bool,
    /// Whether a test has stopped the service since the last take.
    pub stopped: bool,
}

impl TakeState {
    pub fn load(root: &Root) -> Option<Self> {
        serde_json::from_slice(&root.read(STATE.as_ref())?).ok()
    }

    pub fn save(&self, root: &Root) -> Result<(), String> {
        let json = serde_json::to_vec(self).expect("the state is plain data");
        root.write(STATE, &json).map_err(|error| format!("{STATE} can't be written: {error}"))
    }
}

/// A process and a thread. The main thread is 0.
pub type Thread = (u32, u32);

#[derive(Default, Serialize, Deserialize)]
pub struct Threads {
    /// Those that owe a report.
    pub open: BTreeSet<Thread>,
    /// Workers whose parent may yet announce them.
    pub ended: BTreeSet<Thread>,
    /// Processes that have let a take wait in vain. No later one waits for them.
    pub silent: BTreeSet<u32>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Reports {
    /// Those that have been read, by the hash of their paths.
    pub read: BTreeMap<String, Stamp>,
    /// The processes at the last take.
    pub processes: BTreeSet<u32>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Go {
    /// Those with counters, at the last take.
    pub processes: BTreeSet<u32>,
    /// Those that have run, each with the files that may describe its counters.
    pub programs: BTreeMap<PathBuf, (Option<Stamp>, Vec<PathBuf>)>,
    /// The files of counters that have been read.
    pub read: BTreeSet<String>,
}
