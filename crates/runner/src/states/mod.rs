//! States that outlive their run: the booted one, tests' ends, and failures. A project has one
//! place for each. What was stored there is used only if all that it was made from is the same.

mod inputs;
pub(crate) mod label;
pub mod reuse;

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use forkspec_model::run::RunEvent;
use forkspec_model::tree::test_id;
use forkspec_model::{Context, Problem, Result};
use forkspec_sandbox::{Shelf, Snapshot, Stored};
use serde::Serialize;
use serde::de::DeserializeOwned;

use self::inputs::Inputs;
pub use self::label::FailureLabel;
use self::label::{Label, announce};
use crate::blueprint::Blueprint;
use crate::engine::Kept;
use crate::project::Workshop;
use crate::reads::BootUse;
use crate::run::Loaded;

const MAX_AGE: &str = "FORKSPEC_MAX_AGE";

pub struct States<'a> {
    loaded: &'a Loaded,
    blueprint: Arc<Blueprint>,
    shelf: Arc<Shelf>,
    inputs: Inputs,
    max_age: Option<Duration>,
    /// Whether a state can be too old. None is for a shell.
    pub expire: bool,
    /// The tests that had a failure stored when the run began.
    failures: HashSet<String>,
    /// The last of the threads that store. Each waits for the one before it.
    writer: Mutex<Option<JoinHandle<()>>>,
}

/// A stored state that holds, as far as its label tells.
pub struct Found {
    stored: Stored,
    label: Label,
    blueprint: Blueprint,
}

/// The booted state.
pub struct Booted {
    pub kept: Kept,
    pub boot_use: BootUse,
    /// Whether the suite has changed, in a way that the services can't have noticed.
    pub needs_new_harness: bool,
}

fn id(loaded: &Loaded, test: usize) -> String {
    let test = &loaded.tree.tests()[test];
    test_id(&test.group, &test.name)
}

fn failure_prefix(loaded: &Loaded) -> String {
    format!("{}-failed-", loaded.workshop.key)
}

fn failure_name(loaded: &Loaded, test: usize) -> String {
    failure_prefix(loaded) + &id(loaded, test)
}

fn read_label<T: DeserializeOwned>(stored: &Stored) -> Result<T, String> {
    serde_json::from_slice(stored.label()).map_err(|_| "forkspec itself changed".into())
}

/// The state in which a test last failed, unless it has passed since, and its age.
pub fn failure(loaded: &Loaded, test: usize) -> Result<Option<(Snapshot, FailureLabel, Duration)>> {
    let shelf = Shelf::open(&loaded.workshop.machine.sandbox)?;
    let Some(stored) = shelf.find(&failure_name(loaded, test))? else { return Ok(None) };
    let (label, age) = (read_label(&stored).map_err(Problem::new)?, stored.age());
    Ok(Some((stored.open(&loaded.harness.plan.mounts)?, label, age)))
}

impl<'a> States<'a> {
    pub fn open(loaded: &'a Loaded, blueprint: Arc<Blueprint>) -> Result<Self> {
        let shelf = Arc::new(Shelf::open(&loaded.workshop.machine.sandbox)?);
        Ok(Self {
            inputs: Inputs::new(loaded, &blueprint)?,
            failures: shelf.names(&failure_prefix(loaded)).into_iter().collect(),
            max_age: max_age()?,
            expire: true,
            writer: Mutex::default(),
            loaded,
            blueprint,
            shelf,
        })
    }

    /// Says why, if there was one and it can't be used.
    pub fn booted(&self) -> Option<Booted> {
        let recall = || {
            let Some(mut found) = self.find(&[])? else { return Ok(None) };
            let boot_use = found.label.boot_use.take().ok_or("its snapshot is damaged")?;
            let changed = found.label.changed_reads(&self.workshop().project);
            if let Some(used) =
                announce(changed.iter().filter(|read| boot_use.reads.contains(read)))
            {
                return Err(used);
            }
            let (obstacle, changed) = (boot_use.obstacle(&changed), announce(changed));
            if let Some((changed, obstacle)) = changed.as_ref().zip(obstacle) {
                return Err(format!("{changed}, and {obstacle}"));
            }
            let kept = self.take(found)?;
            Ok(Some(Booted { kept, boot_use, needs_new_harness: changed.is_some() }))
        };
        recall().unwrap_or_else(|why: String| {
            self.workshop().events.note(format!("booting again: {why}"));
            None
        })
    }

    /// The end of the last test of `path`. The error says why the stored one can't be used.
    pub fn ended(&self, path: &[usize]) -> Result<Option<Found>, String> {
        let Some(found) = self.find(path)? else { return Ok(None) };
        announce(found.label.changed_reads(&self.workshop().project)).map_or(Ok(Some(found)), Err)
    }

    /// Checks its checksums.
    pub fn take(&self, Found { stored, label, blueprint }: Found) -> Result<Kept, String> {
        let plans = blueprint.services.iter().map(|service| &service.plan);
        let mounts = plans.chain([&blueprint.harness_plan]).flat_map(|plan| plan.mounts.clone());
        let (start, age) = (Instant::now(), stored.age().as_secs());
        let snapshot =
            stored.open(&mounts.collect::<Vec<_>>()).map_err(|problem| problem.message)?;
        let which = label.path.last().map_or("the boot".into(), |(id, _)| format!("test {id}"));
        tracing::info!(
            "reused the stored state of {which}, {age} s old, in {} ms",
            start.elapsed().as_millis()
        );
        Ok(Kept::recalled(snapshot, Arc::new(blueprint), label.history()))
    }

    fn find(&self, path: &[usize]) -> Result<Option<Found>, String> {
        let workshop = self.workshop();
        let stored = self.shelf.find(&self.name(path)).map_err(|problem| problem.message)?;
        let Some(stored) = stored else { return Ok(None) };
        let label: Label = read_label(&stored)?;
        let same =
            |inputs: &Inputs| announce(inputs.changed_since(&label.inputs)).map_or(Ok(()), Err);
        same(&self.inputs)?;
        if label.path != self.lineage(path) {
            return Err("it has other ancestors, or is defined in another module".into());
        }
        if self.expire && label.has_expired(self.max_age) {
            return Err("its snapshot has expired".into());
        }
        let with_started = label.blueprint(&self.blueprint, workshop).and_then(|blueprint| {
            Ok((self.inputs.clone().with_services(&blueprint, &workshop.project)?, blueprint))
        });
        let (inputs, blueprint) = with_started.map_err(|problem| problem.message)?;
        same(&inputs)?;
        Ok(Some(Found { stored, label, blueprint }))
    }

    /// Stores in the background. `kept` holds the tests of `path`.
    pub fn store(&self, path: &[usize], kept: Arc<Kept>, boot_use: Option<BootUse>) {
        let project = &self.workshop().project;
        let label = self.inputs.clone().with_services(&kept.blueprint, project).map(|inputs| {
            Label::new(
                self.lineage(path),
                inputs,
                &kept.blueprint,
                &kept.history,
                boot_use,
                project,
            )
        });
        self.put(self.name(path), kept, label);
    }

    pub fn store_failure(&self, test: usize, kept: Arc<Kept>) {
        let label = FailureLabel::new(&kept.blueprint);
        self.put(failure_name(self.loaded, test), kept, Ok(label));
    }

    /// Called when a test has run again, so that no shell lands in an older failure.
    pub fn forget_failure(&self, test: usize) {
        let name = failure_name(self.loaded, test);
        if self.failures.contains(&name) {
            self.shelf.remove(&name);
        }
    }

    pub fn forget(&self, path: &[usize]) {
        self.shelf.remove(&self.name(path));
    }

    /// The end of `test`, and those of its descendants, which were all made from it.
    pub fn forget_from(&self, test: usize) {
        // A pass that a late crash has overturned may be on its way there.
        wait_for(self.writer.lock().unwrap().take());
        let tree = &self.loaded.tree;
        let stored: HashSet<_> = self.shelf.names(&self.workshop().key).into_iter().collect();
        let below = (test..tree.tests().len())
            .filter(|&other| other == test || tree.ancestors(other).any(|above| above == test));
        for name in below.map(|test| self.name(&[test])).filter(|name| stored.contains(name)) {
            self.shelf.remove(&name);
        }
    }

    /// All of the project's states but its failures.
    pub fn forget_all(&self) {
        let (key, failures) = (&self.workshop().key, failure_prefix(self.loaded));
        for name in self.shelf.names(&format!("{key}-")) {
            if !name.starts_with(&failures) {
                self.shelf.remove(&name);
            }
        }
    }

    fn put(&self, name: String, kept: Arc<Kept>, label: Result<impl Serialize>) {
        let label = label.and_then(|label| serde_json::to_vec(&label).context("it has no label"));
        let (shelf, events) = (self.shelf.clone(), self.workshop().events.clone());
        let disk = self.workshop().machine.disk.clone();
        let mut writer = self.writer.lock().unwrap();
        let earlier = writer.take();
        *writer = Some(std::thread::spawn(move || {
            wait_for(earlier);
            let start = Instant::now();
            let stored = label.and_then(|label| shelf.put(&name, &kept.snapshot, &label));
            let stored = stored.inspect(|()| {
                tracing::info!("stored the state {name} in {} ms", start.elapsed().as_millis());
            });
            if let Err(problem) = stored.and_then(|()| shelf.evict().map(drop)) {
                let problem = disk.explain(problem).within("a state was not stored");
                events.send(RunEvent::Warning(problem));
            }
        }));
    }

    fn name(&self, path: &[usize]) -> String {
        let last = path.last().map_or("boot".into(), |&test| id(self.loaded, test));
        format!("{}-{last}", self.workshop().key)
    }

    fn lineage(&self, path: &[usize]) -> Vec<(String, String)> {
        let tests = self.loaded.tree.tests();
        path.iter().map(|&test| (id(self.loaded, test), tests[test].module.clone())).collect()
    }

    fn workshop(&self) -> &'a Workshop {
        &self.loaded.workshop
    }
}

impl Drop for States<'_> {
    fn drop(&mut self) {
        wait_for(self.writer.lock().unwrap().take());
    }
}

fn wait_for(writer: Option<JoinHandle<()>>) {
    if writer.is_some_and(|writer| writer.join().is_err()) {
        tracing::warn!("a state was not stored: forkspec crashed");
    }
}

fn max_age() -> Result<Option<Duration>> {
    let Some(value) = std::env::var_os(MAX_AGE) else { return Ok(None) };
    match value.to_str().and_then(|value| value.parse().ok()) {
        Some(seconds) => Ok(Some(Duration::from_secs(seconds))),
        None => Err(Problem::new(format!("{MAX_AGE} is {value:?}"))
            .help("give a whole number of seconds, or unset it")),
    }
}
