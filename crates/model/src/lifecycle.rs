//! How a service starts and ends, beyond its command and its ready check.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Lifecycle {
    /// Its `ports` are only those that it may listen on.
    pub optional_ports: bool,
    /// It may end with 0, unless it has shown itself to be a server.
    pub may_finish: bool,
    /// Those of `depends_on` that it stops waiting for once they stand still.
    pub loose_dependencies: Vec<String>,
    /// Only during the boot.
    pub restart: Option<Restart>,
    /// Docker's pace for its check. What is left out is the image's.
    pub health_times: Option<HealthTimes>,
    pub post_start: Vec<Hook>,
    pub pre_stop: Vec<Hook>,
    /// Only for the provisional answers of `--watch`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[cfg_attr(test, ts(as = "Option<Vec<WatchRule>>", optional))]
    pub watch: Vec<WatchRule>,
}

/// How a running service gets a changed file, as in Compose's `develop.watch`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct WatchRule {
    /// A file or folder of the project.
    pub path: String,
    pub action: WatchAction,
    /// Where `path` is in the service. Only an action that syncs has it.
    pub target: Option<String>,
    /// Patterns as in .dockerignore, which start at `path`.
    pub include: Vec<String>,
    pub ignore: Vec<String>,
    pub exec: Option<Hook>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub enum WatchAction {
    Rebuild,
    Restart,
    Sync,
    #[serde(rename = "sync+restart")]
    SyncRestart,
    #[serde(rename = "sync+exec")]
    SyncExec,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Restart {
    /// Also after an exit with 0.
    pub always: bool,
    pub most: Option<u32>,
}

/// A HEALTHCHECK's options.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct HealthTimes {
    pub interval_ms: Option<u64>,
    pub timeout_ms: Option<u64>,
    pub start_period_ms: Option<u64>,
    pub start_interval_ms: Option<u64>,
    pub retries: Option<u64>,
}

impl HealthTimes {
    pub fn or(self, other: Self) -> Self {
        Self {
            interval_ms: self.interval_ms.or(other.interval_ms),
            timeout_ms: self.timeout_ms.or(other.timeout_ms),
            start_period_ms: self.start_period_ms.or(other.start_period_ms),
            start_interval_ms: self.start_interval_ms.or(other.start_interval_ms),
            retries: self.retries.or(other.retries),
        }
    }

    /// When Docker would run the check for the first time.
    pub fn first_try_ms(&self) -> u64 {
        match self.start_period_ms {
            Some(_) => self.start_interval_ms.unwrap_or(5_000),
            None => self.interval(),
        }
    }

    /// When Docker would call the service unhealthy.
    pub fn limit_ms(&self) -> u64 {
        let tries = self.retries.unwrap_or(3).saturating_mul(self.interval());
        tries.saturating_add(self.start_period_ms.unwrap_or(0))
    }

    fn interval(&self) -> u64 {
        self.interval_ms.unwrap_or(30_000)
    }
}

/// A command that runs in the service, with the service's settings for what is left out.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Hook {
    pub command: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub user: Option<String>,
    pub workdir: Option<String>,
}
