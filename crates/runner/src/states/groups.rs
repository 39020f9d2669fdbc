//! Groups of services in the cache. A project has one place for each service's group.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

use forkspec_context::Read;
use forkspec_host::digest;
use forkspec_model::{Logged, Result};
use forkspec_sandbox::{Snapshot, SnapshotStore, StoredSnapshot};
use serde::{Deserialize, Serialize};

use super::inputs::Inputs;
use super::label::has_expired;
use super::writer::Writer;
use crate::fork::{Blueprint, Group, GroupStore, group_members};
use crate::machine::announce;
use crate::suite::LoadedSuite;

pub struct DiskGroups<'a> {
    pub(super) suite: &'a LoadedSuite,
    pub(super) blueprint: Arc<Blueprint>,
    pub(super) store: Arc<SnapshotStore>,
    pub(super) writer: Arc<Writer>,
    pub(super) max_age: Option<Duration>,
}

#[derive(Serialize, Deserialize)]
struct GroupLabel {
    group: Group,
    inputs: Inputs,
    /// Of what each of the group's reads found.
    digests: Vec<String>,
}

impl DiskGroups<'_> {
    fn name(&self, head: &str) -> String {
        format!("{}-service-{}", self.suite.workspace.key, &digest::of(head)[..16])
    }

    fn label(&self, group: Group) -> Result<GroupLabel> {
        let inputs = Inputs::of_group(self.suite, &self.blueprint, &group.members)?;
        let digest = |read: &Read| self.suite.workspace.project.digest_of(read);
        Ok(GroupLabel { inputs, digests: group.reads.iter().map(digest).collect(), group })
    }

    /// The stored group of a service, if it holds as far as its label tells.
    fn find(&self, head: &str) -> Option<(Group, StoredSnapshot)> {
        let members = group_members(&self.blueprint, head)?;
        let stored = self.store.find(&self.name(head)).or_log("a service starts afresh")??;
        let old: GroupLabel = serde_json::from_slice(stored.label()).ok()?;
        let new = self.label(old.group.clone()).ok().filter(|it| it.group.members == members)?;
        let reads = new.group.reads.iter().zip(new.digests.iter().zip(&old.digests));
        let reads = reads.filter(|(_, (new, old))| new != old).map(|(read, _)| read.to_string());
        let now = std::time::SystemTime::now();
        let stands_still = self.blueprint.environment.clock_start.is_some();
        let expired = has_expired(new.group.booted_at, None, now, (self.max_age, stands_still));
        let why = announce(reads.chain(new.inputs.changed_since(&old.inputs)))
            .or(expired.then(|| "its snapshot has expired".into()));
        why.iter().for_each(|why| tracing::info!("{head} starts afresh: {why}"));
        why.is_none().then_some((new.group, stored))
    }
}

impl GroupStore for DiskGroups<'_> {
    fn recall(&self) -> Vec<(Group, Snapshot)> {
        let services = self.blueprint.services.iter();
        let mut found: Vec<_> = services.filter_map(|service| self.find(service.name())).collect();
        found.sort_by_key(|(group, _)| Reverse((group.members.len(), group.booted_at)));
        let mut chosen = Vec::<(Group, Snapshot)>::new();
        for (group, stored) in found {
            let fits = |(other, _): &(Group, Snapshot)| {
                other.authority == group.authority && other.members.is_disjoint(&group.members)
            };
            if chosen.iter().all(fits) {
                chosen.extend(
                    stored.open(&[]).or_log("a service starts afresh").map(|it| (group, it)),
                );
            }
        }
        chosen
    }

    fn store(&self, group: Group, snapshot: Snapshot) {
        let name = self.name(&group.head);
        self.writer.put(name, snapshot, |snapshot| snapshot, self.label(group));
    }

    fn forget(&self, group: &Group) {
        self.store.remove(&self.name(&group.head));
    }

    fn is_built_in(&self, service: &str) -> bool {
        self.suite.built_in_setups.contains_key(service)
    }
}
