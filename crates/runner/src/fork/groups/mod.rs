//! Services that outlast an edit to others. A service and all that it depends on are a *group*. A
//! boot snapshots a group before the services that depend on it start, and a later boot takes it
//! from there.
//!
//! That later boot equals a cold one in which the group came up first and the rest were slow to
//! start. So a group is snapshotted only if nothing else can have left a trace in it.
//! And it is kept only if no service races it, which a cold boot might lose and this one can't.

mod rules;
mod taking;

use std::collections::BTreeSet;
use std::time::SystemTime;

use forkspec_context::Read;
use forkspec_observe::Touched;
use forkspec_sandbox::Snapshot;
use forkspec_traffic::Connections;
use serde::{Deserialize, Serialize};

use super::trust::Authority;

pub use self::rules::members;
pub use self::taking::Groups;

/// What the runner knows of a group's snapshot.
#[derive(Clone, Serialize, Deserialize)]
pub struct Group {
    /// The service that depends on all the others.
    pub head: String,
    pub members: BTreeSet<String>,
    /// The members whose setups have run. Only a component's can have.
    pub set_up: BTreeSet<String>,
    /// What those read.
    pub reads: Vec<Read>,
    /// What the members had opened when their boot ended, which was after the snapshot.
    pub touched: Touched,
    /// The members that may end with 0.
    pub finishing: BTreeSet<String>,
    /// The CA that they trust.
    pub authority: Authority,
    pub booted_at: SystemTime,
    pub connections: Connections,
}

/// Where groups stay between runs.
pub trait GroupStore: Sync {
    /// Some that hold today, which have one CA and no member in common.
    fn recall(&self) -> Vec<(Group, Snapshot)>;
    fn store(&self, group: Group, snapshot: Snapshot);
    fn forget(&self, group: &Group);
    /// Whether a service's setup is a component's, which leaves nothing in the harness.
    fn is_built_in(&self, service: &str) -> bool;
}
