//! What later runs ask of earlier ones. It is kept beside the records, since those are deleted
//! long before a failure or a base stops mattering.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use forkspec_model::run::{RunRecord, Status, TestRecord};
use forkspec_model::{Context, Logged, Result, exit_code};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::fingerprint::fingerprint;
use super::private::FOLDER;
use super::runs;
use crate::caller::Caller;
use crate::files;

const FAILED_VERSION: u32 = 1;
/// In version 1, a fingerprint didn't say where its test had failed.
const BASE_VERSION: u32 = 2;
const FAILED: &str = "failed.json";
const BASES: &str = "bases";
const KEPT_BASES: usize = 100;

pub struct History {
    project: PathBuf,
    caller: Caller,
}

/// The [`fingerprint`] of each failure in a run, by the test's id.
pub type Failures = BTreeMap<String, String>;

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    tests: T,
}

impl History {
    pub fn new(project: &Path, caller: Caller) -> Self {
        Self { project: project.into(), caller }
    }

    /// The ids of the tests that have not passed since they failed, or since a failure blocked
    /// them. Nothing if there is no earlier run.
    pub fn failed(&self) -> Option<BTreeSet<String>> {
        read(&self.own().join(FAILED), FAILED_VERSION).or_else(|| {
            let mut failed = None;
            let records = runs::records(&self.project).flatten();
            for record in records.filter(|record| !record.tests.is_empty()) {
                update(failed.get_or_insert_default(), &record);
            }
            failed
        })
    }

    /// Whether a run has ended without a verdict since the last one that ran a test and had one.
    pub fn is_unfinished(&self) -> bool {
        let has_verdict = |record: &RunRecord| exit_code::is_verdict(record.exit_code);
        for record in runs::records(&self.project).rev() {
            let Some(record) = record.filter(has_verdict) else { return true };
            if record.tests.iter().any(|test| test.outcome.status.ran()) {
                break;
            }
        }
        false
    }

    /// The failures of the latest clean, full run of a commit.
    pub fn base(&self, commit: &str) -> Option<Failures> {
        let file = self.base_file(commit)?;
        read(&file, BASE_VERSION).or_else(|| {
            let old: Failures = read(&file, 1)?;
            // Its record tells where. Without that, no failure can be shown to be the same.
            let mut records = runs::records(&self.project).rev().flatten();
            let record = records.find(|record| base_commit(record) == Some(commit));
            Some(record.map_or(old, |record| failures(&record)))
        })
    }

    pub fn add(&self, record: &RunRecord) -> Result<()> {
        if record.tests.is_empty() {
            return Ok(());
        }
        let add = || {
            // Two runs may end at once.
            let lock = File::open(runs::own_folder(&self.project, self.caller)?)?;
            let locked = lock.lock().inspect(|()| files::sweep(&self.own()));
            locked.or_log("another run may overwrite this one's failures");
            let mut failed = self.failed().unwrap_or_default();
            update(&mut failed, record);
            self.write(&self.own().join(FAILED), FAILED_VERSION, failed)?;
            self.add_base(record)
        };
        add().with_context(|| format!("could not keep this run's failures in {FOLDER}/"))
    }

    fn add_base(&self, record: &RunRecord) -> io::Result<()> {
        let Some(file) = base_commit(record).and_then(|commit| self.base_file(commit)) else {
            return Ok(());
        };
        self.write(&file, BASE_VERSION, failures(record))?;
        let dated = |entry: fs::DirEntry| Some((entry.metadata().ok()?.modified().ok()?, entry));
        let bases = fs::read_dir(self.own().join(BASES))?.flatten();
        let mut bases: Vec<_> = bases.filter_map(dated).collect();
        bases.sort_by_key(|(modified, _)| std::cmp::Reverse(*modified));
        bases.iter().skip(KEPT_BASES).try_for_each(|(_, old)| fs::remove_file(old.path()))
    }

    fn own(&self) -> PathBuf {
        self.project.join(FOLDER)
    }

    /// A merged record's commit comes from a file, which may hold anything.
    fn base_file(&self, commit: &str) -> Option<PathBuf> {
        let is_hash = commit.bytes().all(|byte| byte.is_ascii_hexdigit());
        is_hash.then(|| self.own().join(BASES).join(format!("{commit}.json")))
    }

    fn write(&self, file: &Path, version: u32, tests: impl Serialize) -> io::Result<()> {
        let json = serde_json::to_vec(&Versioned { version, tests })?;
        self.caller.stage_file(file, |file| file.write_all(&json))?.commit()
    }
}

fn base_commit(record: &RunRecord) -> Option<&str> {
    record.git.as_ref().filter(|git| git.clean && record.full).map(|git| git.commit.as_str())
}

fn failures(record: &RunRecord) -> Failures {
    let failed = record.failures();
    failed.filter_map(|one| Some((one.test.id.clone(), fingerprint(&one.outcome)?))).collect()
}

fn read<T: DeserializeOwned>(file: &Path, version: u32) -> Option<T> {
    let stored: Versioned<T> = serde_json::from_slice(&fs::read(file).ok()?)
        .or_log(format_args!("ignored {}", file.display()))?;
    (stored.version == version).then_some(stored.tests)
}

fn update(failed: &mut BTreeSet<String>, record: &RunRecord) {
    // Until now, a test that is gone may have been one that was renamed and still fails.
    if record.full {
        failed.retain(|id| record.tests.iter().any(|one| one.test.id == *id));
    }
    let mut broken = HashSet::new();
    for TestRecord { test, outcome } in &record.tests {
        // A test that fails as expected blocks its children too, and that is no failure.
        let is_broken = match outcome.status {
            Status::Failed => true,
            Status::Blocked => test.parent.as_ref().is_some_and(|parent| broken.contains(parent)),
            Status::Passed | Status::Flaky => false,
            Status::Skipped | Status::Unaffected | Status::Reused => continue,
        };
        if is_broken {
            broken.insert(&test.id);
            failed.insert(test.id.clone());
        } else {
            failed.remove(&test.id);
        }
    }
}

#[cfg(test)]
mod tests {
    use forkspec_model::event::Failure;
    use forkspec_model::run::{Checkout, Outcome};
    use serde_json::json;

    use super::*;
    use crate::RunFolder;
    use Status::*;

    /// Of the tests `a`, its child `b`, and `c`.
    fn record(statuses: [Status; 3]) -> RunRecord {
        let shape = [("a", None), ("b", Some("a")), ("c", None)];
        let tests = shape.into_iter().zip(statuses).map(|((id, parent), status)| {
            let test = json!({
                "id": id, "name": id, "parent": parent, "group": [], "tags": [], "selected": true,
            });
            let error = (status == Failed).then(|| Failure::new("no"));
            let outcome = Outcome { error, ..Outcome::not_run(status, "") };
            TestRecord { test: serde_json::from_value(test).unwrap(), outcome }
        });
        let record = json!({
            "version": 1, "engine": "criu", "exitCode": 0, "durationMs": 0, "warnings": [],
            "timings": [], "tests": tests.collect::<Vec<_>>(),
        });
        serde_json::from_value(record).unwrap()
    }

    #[test]
    fn a_failure_stays_until_its_test_passes() {
        let project = tempfile::tempdir().unwrap();
        let history = History::new(project.path(), Caller::default());
        assert_eq!(history.failed(), None);
        let after = |statuses| {
            history.add(&record(statuses)).unwrap();
            String::from_iter(history.failed().unwrap())
        };
        assert_eq!(after([Failed, Blocked, Failed]), "abc");
        assert_eq!(after([Reused, Skipped, Unaffected]), "abc");
        assert_eq!(after([Passed, Skipped, Flaky]), "b");
        assert_eq!(after([Passed, Blocked, Passed]), "");
    }

    #[test]
    fn damaged_failures_are_found_again_in_the_records() {
        let project = tempfile::tempdir().unwrap();
        let text = |statuses| serde_json::to_string(&record(statuses)).unwrap();
        for text in [text([Passed, Failed, Failed]), "{".into(), text([Skipped, Skipped, Passed])] {
            let folder = RunFolder::create(project.path(), Caller::default()).unwrap();
            folder.write("run.json", text).unwrap();
        }
        fs::write(project.path().join(".forkspec/failed.json"), "{").unwrap();
        let failed = History::new(project.path(), Caller::default()).failed();
        assert_eq!(String::from_iter(failed.unwrap()), "b");
    }

    #[test]
    fn a_run_without_a_verdict_counts_until_a_test_has_run() {
        let project = tempfile::tempdir().unwrap();
        let after = |run: Option<(u8, Status)>| {
            let folder = RunFolder::create(project.path(), Caller::default()).unwrap();
            if let Some((exit_code, status)) = run {
                let record = RunRecord { exit_code, ..record([status; 3]) };
                folder.write("run.json", serde_json::to_vec(&record).unwrap()).unwrap();
            }
            History::new(project.path(), Caller::default()).is_unfinished()
        };
        for unfinished in [Some((2, Skipped)), Some((130, Passed)), None] {
            assert!(after(unfinished));
            assert!(after(Some((0, Unaffected))));
            assert!(!after(Some((1, Failed))));
            assert!(!after(Some((0, Skipped))));
        }
    }

    #[test]
    fn a_base_of_version_1_is_brought_up_to_date_from_its_record() {
        let project = tempfile::tempdir().unwrap();
        let history = History::new(project.path(), Caller::default());
        let git = Some(Checkout { commit: "ab".into(), clean: true, edits: None });
        let record = RunRecord { git, full: true, ..record([Passed, Passed, Failed]) };
        history.add(&record).unwrap();
        let current = history.base("ab");
        fs::write(history.base_file("ab").unwrap(), r#"{"version":1,"tests":{"c":"5e"}}"#).unwrap();
        assert_eq!(history.base("ab"), Some([("c".into(), "5e".into())].into()));
        let folder = RunFolder::create(project.path(), Caller::default()).unwrap();
        folder.write("run.json", serde_json::to_vec(&record).unwrap()).unwrap();
        assert_eq!(history.base("ab"), current);
    }

    #[test]
    fn only_a_clean_and_full_run_is_a_base() {
        let project = tempfile::tempdir().unwrap();
        let history = History::new(project.path(), Caller::default());
        let after = |commit: &str, clean, full| {
            let git = Some(Checkout { commit: commit.into(), clean, edits: None });
            history.add(&RunRecord { git, full, ..record([Passed, Passed, Failed]) }).unwrap();
            history.base(commit)
        };
        assert_eq!(after("ab", false, true), None);
        assert_eq!(after("ab", true, false), None);
        assert_eq!(after("../ab", true, true), None);
        assert_eq!(String::from_iter(after("ab", true, true).unwrap().into_keys()), "c");
        (0..KEPT_BASES).for_each(|commit| drop(after(&commit.to_string(), true, true)));
        assert_eq!(fs::read_dir(history.own().join(BASES)).unwrap().count(), KEPT_BASES);
    }
}
