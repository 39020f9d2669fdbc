//! Stored states in the cache. A project has one place for each. What was stored there is used only
//! if all that it was made from is the same.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use forkspec_host::settings::MAX_AGE;
use forkspec_model::{Logged, Problem, Result, problem};
use forkspec_observe::reads::BootUse;
use forkspec_sandbox::{Snapshot, SnapshotStore, StoredSnapshot};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::groups::DiskGroups;
use super::inputs::Inputs;
use super::label::{FailureLabel, Label};
use super::store::{Opener, StateStore, StoredBoot};
use super::writer::Writer;
use crate::fork::{Blueprint, ForkSnapshot, RunningFork, Sandboxed};
use crate::machine::announce;
use crate::suite::LoadedSuite;

pub struct DiskStates<'a> {
    suite: &'a LoadedSuite,
    blueprint: Arc<Blueprint>,
    store: Arc<SnapshotStore>,
    inputs: Inputs,
    max_age: Option<Duration>,
    /// Whether a state can be too old. None is for a shell.
    expire: bool,
    /// The tests that had a failure stored when the run began.
    failures: HashSet<String>,
    writer: Arc<Writer>,
}

/// A stored state that holds, as far as its label tells.
pub struct Found {
    pub stored: StoredSnapshot,
    pub label: Label,
    pub blueprint: Blueprint,
}

/// The label of a suite's test's failure. It can also be read as its first part alone.
#[derive(Serialize, Deserialize)]
struct TestFailureLabel {
    #[serde(flatten)]
    for_shell: FailureLabel,
    /// A snippet runs only in a failure that today's project could have led to.
    state: Option<Label>,
}

pub fn state_name(suite: &LoadedSuite, state: Option<usize>) -> String {
    format!("{}-{}", suite.workspace.key, state.map_or("boot", |test| suite.tree.id(test)))
}

/// The id and the module of each test that leads to a state.
pub fn lineage(
    LoadedSuite { tree, .. }: &LoadedSuite,
    state: Option<usize>,
) -> Vec<(String, String)> {
    let path = state.into_iter().flat_map(|test| tree.path(test));
    path.map(|test| (tree.id(test).into(), tree.tests()[test].module.clone())).collect()
}

pub(super) fn failure_name(suite: &LoadedSuite, id: &str) -> String {
    format!("{}-failed-{id}", suite.workspace.key)
}

pub fn read_label<T: DeserializeOwned>(stored: &StoredSnapshot) -> Result<T, String> {
    serde_json::from_slice(stored.label()).map_err(|_| "forkspec itself changed".into())
}

/// The state in which a test last failed, unless it has passed since, and its age.
pub fn failure(
    suite: &LoadedSuite,
    id: &str,
) -> Result<Option<(Snapshot, FailureLabel, Duration)>> {
    let store = SnapshotStore::open(&suite.workspace.machine.sandbox)?;
    let Some(stored) = store.find(&failure_name(suite, id))? else {
        return Ok(None);
    };
    let (label, age) = (read_label(&stored).map_err(Problem::new)?, stored.age());
    Ok(Some((stored.open(&suite.harness.plan.mounts)?, label, age)))
}

pub fn has_failure(suite: &LoadedSuite, test: usize) -> Result<bool> {
    let (store, name) =
        (&suite.workspace.machine.sandbox, failure_name(suite, suite.tree.id(test)));
    Ok(SnapshotStore::open(store)?.names(&name).contains(&name))
}

impl<'a> DiskStates<'a> {
    pub fn open(suite: &'a LoadedSuite, blueprint: Arc<Blueprint>, expire: bool) -> Result<Self> {
        let store = Arc::new(SnapshotStore::open(&suite.workspace.machine.sandbox)?);
        Ok(Self {
            inputs: Inputs::defined(suite)?.with_built(&blueprint, &suite.workspace.project)?,
            failures: store.names(&failure_name(suite, "")).into_iter().collect(),
            max_age: max_age()?,
            writer: Writer::new(store.clone(), suite.workspace.clone()).into(),
            expire,
            suite,
            blueprint,
            store,
        })
    }

    /// The place for services that outlast an edit to others.
    pub fn groups(&self) -> DiskGroups<'a> {
        let Self { suite, blueprint, store, writer, max_age, .. } = self;
        let (blueprint, store, writer) = (blueprint.clone(), store.clone(), writer.clone());
        DiskGroups { suite, blueprint, store, writer, max_age: *max_age }
    }

    /// All of the project's states but its failures.
    pub fn forget_all(&self) {
        let names = self.store.names(&format!("{}-", self.suite.workspace.key));
        let failures = failure_name(self.suite, "");
        names
            .iter()
            .filter(|name| !name.starts_with(&failures))
            .for_each(|name| self.store.remove(name));
    }

    /// The state in which `test` last failed, and its age, by the rules for the end of a pass.
    pub fn failed(&self, test: usize) -> Result<Option<(ForkSnapshot, Duration)>, String> {
        let name = failure_name(self.suite, self.suite.tree.id(test));
        let Some(stored) = self.store.find(&name).map_err(|problem| problem.message)? else {
            return Ok(None);
        };
        let Some(label) = read_label::<TestFailureLabel>(&stored)?.state else { return Ok(None) };
        let (age, found) = (stored.age(), self.check(Some(test), stored, label)?);
        announce(found.label.changed_reads(&self.suite.workspace.project)).map_or(Ok(()), Err)?;
        Ok(Some((found.open()?, age)))
    }

    fn find(&self, state: Option<usize>) -> Result<Option<Found>, String> {
        let stored =
            self.store.find(&state_name(self.suite, state)).map_err(|problem| problem.message)?;
        let Some(stored) = stored else { return Ok(None) };
        let label = read_label(&stored)?;
        self.check(state, stored, label).map(Some)
    }

    fn check(
        &self,
        state: Option<usize>,
        stored: StoredSnapshot,
        label: Label,
    ) -> Result<Found, String> {
        let workspace = &self.suite.workspace;
        let same =
            |inputs: &Inputs| announce(inputs.changed_since(&label.inputs)).map_or(Ok(()), Err);
        same(&self.inputs)?;
        if label.path != lineage(self.suite, state) {
            return Err("it has other ancestors, or is defined in another module".into());
        }
        if self.expire && label.has_expired(self.max_age) {
            return Err("its snapshot has expired".into());
        }
        if let Some(host) = label.outside().filter(|_| self.expire) {
            return Err(format!("its state rests on the real {host}"));
        }
        let with_started = label.blueprint(&self.blueprint, workspace).and_then(|blueprint| {
            Ok((self.inputs.clone().with_built(&blueprint, &workspace.project)?, blueprint))
        });
        let (inputs, blueprint) = with_started.map_err(|problem| problem.message)?;
        same(&inputs)?;
        Ok(Found { stored, label, blueprint })
    }

    fn store_state(
        &self,
        state: Option<usize>,
        snapshot: Arc<ForkSnapshot>,
        boot_use: Option<BootUse>,
    ) {
        let label = self.label(state, &snapshot, boot_use);
        self.put(state_name(self.suite, state), snapshot, label);
    }

    fn label(
        &self,
        state: Option<usize>,
        snapshot: &ForkSnapshot,
        boot_use: Option<BootUse>,
    ) -> Result<Label> {
        let workspace = &self.suite.workspace;
        let inputs = self.inputs.clone().with_built(&snapshot.blueprint, &workspace.project)?;
        Ok(Label::new(lineage(self.suite, state), inputs, snapshot, boot_use, workspace))
    }

    /// Stores in the background.
    fn put(&self, name: String, snapshot: Arc<ForkSnapshot>, label: Result<impl Serialize>) {
        self.writer.put(name, snapshot, |it| &it.snapshot, label);
    }
}

impl Found {
    /// Checks its checksums.
    pub fn open(self) -> Result<ForkSnapshot, String> {
        let Self { stored, label, blueprint } = self;
        let mounts: Vec<_> = blueprint.plans().into_iter().flat_map(|plan| plan.mounts).collect();
        let (start, age) = (Instant::now(), stored.age().as_secs());
        let snapshot = stored.open(&mounts).map_err(|problem| problem.message)?;
        let which = label.path.last().map_or("the boot".into(), |(id, _)| format!("test {id}"));
        tracing::info!(
            "reused the stored state of {which}, {age} s old, in {} ms",
            start.elapsed().as_millis()
        );
        Ok(ForkSnapshot { snapshot, blueprint: blueprint.into(), history: label.history() })
    }
}

impl StateStore<Sandboxed<'_>> for DiskStates<'_> {
    fn booted(&self) -> Result<Option<StoredBoot<ForkSnapshot>>, String> {
        let Some(mut found) = self.find(None)? else { return Ok(None) };
        let boot_use = found.label.boot_use.take().ok_or("its snapshot is damaged")?;
        let changed = found.label.changed_reads(&self.suite.workspace.project);
        announce(changed.iter().filter(|read| boot_use.reads.contains(read)))
            .map_or(Ok(()), Err)?;
        let (obstacle, changed) = (boot_use.obstacle(&changed), announce(changed));
        if let Some((changed, obstacle)) = changed.as_ref().zip(obstacle) {
            return Err(format!("{changed}, and {obstacle}"));
        }
        Ok(Some(StoredBoot { snapshot: found.open()?, renewal: changed.map(|_| boot_use) }))
    }

    fn ended(&self, test: usize) -> Result<Option<Opener<'_, ForkSnapshot>>, String> {
        let Some(found) = self.find(Some(test))? else { return Ok(None) };
        announce(found.label.changed_reads(&self.suite.workspace.project)).map_or(Ok(()), Err)?;
        Ok(Some(Box::new(|| found.open())))
    }

    fn store_boot(&self, snapshot: Arc<ForkSnapshot>, fork: &RunningFork) {
        self.store_state(None, snapshot, Some(fork.boot_use()));
    }

    fn store_end(&self, test: usize, snapshot: Arc<ForkSnapshot>) {
        self.store_state(Some(test), snapshot, None);
    }

    fn store_failure(&self, test: usize, snapshot: ForkSnapshot) {
        let label = TestFailureLabel {
            for_shell: FailureLabel::new(&snapshot.blueprint),
            state: self.label(Some(test), &snapshot, None).or_log("only a shell can enter it"),
        };
        self.put(failure_name(self.suite, self.suite.tree.id(test)), snapshot.into(), Ok(label));
    }

    fn forget(&self, state: Option<usize>) {
        self.store.remove(&state_name(self.suite, state));
    }

    fn forget_from(&self, test: usize) {
        // A pass that a late crash has overturned may be on its way there.
        self.writer.wait();
        let stored: HashSet<_> = self.store.names(&self.suite.workspace.key).into_iter().collect();
        let below = [test].into_iter().chain(self.suite.tree.descendants(test)).map(Some);
        below
            .filter(|&state| stored.contains(&state_name(self.suite, state)))
            .for_each(|state| self.forget(state));
    }

    fn forget_failure(&self, test: usize) {
        let name = failure_name(self.suite, self.suite.tree.id(test));
        if self.failures.contains(&name) {
            self.store.remove(&name);
        }
    }
}

pub fn max_age() -> Result<Option<Duration>> {
    let Some(value) = MAX_AGE.get() else { return Ok(None) };
    match value.to_str().and_then(|value| value.parse().ok()) {
        Some(seconds) => Ok(Some(Duration::from_secs(seconds))),
        None => {
            Err(problem!("{MAX_AGE} is {value:?}")
                .help("give a whole number of seconds, or unset it"))
        }
    }
}
