//! Gives each test its baseline as it ends, so that nothing which ends the run can hide a change.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use forkspec_context::Read;
use forkspec_model::Result;
use forkspec_model::run::{PlannedTest, RunEvent, Status};
use forkspec_select::{BOOT, Baseline, Blobs, Digest, Present, Taken, Verdict};

use super::covered::Takes;
use super::{Catalogue, Ledger, Survey, imports};
use crate::footprint::{Footprint, Trail};
use crate::options::Options;
use crate::run::Loaded;

pub struct Recorder<'a> {
    loaded: &'a Loaded,
    plan: &'a [PlannedTest],
    ledger: &'a Ledger,
    catalogue: &'a Catalogue<'a>,
    present: &'a (dyn Present + Sync),
    world: Digest,
    lineages: Vec<Digest>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    blobs: Blobs,
    /// By the address of the footprint, which is kept so that no other can get it.
    steps: HashMap<usize, (Digest, Arc<Footprint>)>,
    trails: HashMap<forkspec_select::Trail, Digest>,
    /// One for each test, however often it was replayed or repeated.
    takes: BTreeMap<Option<usize>, Arc<Footprint>>,
    /// With `--repeat`, a pass after a failure doesn't count.
    failed: HashSet<usize>,
    /// Files that the harness read, and those of services that tests started.
    reads: BTreeSet<Read>,
    started: BTreeSet<String>,
}

impl<'a> Recorder<'a> {
    pub fn new(
        loaded: &'a Loaded,
        plan: &'a [PlannedTest],
        ledger: &'a Ledger,
        catalogue: &'a Catalogue<'a>,
        present: &'a (dyn Present + Sync),
        Survey { world, mut blobs, mut paths }: Survey,
    ) -> Self {
        let modules = loaded.imports.keys().chain(loaded.imports.values().flatten());
        paths.extend(modules.cloned());
        loaded.workshop.events.send(RunEvent::Reach(Vec::from_iter(paths)));
        let (world, lineages) = (world.store(&mut blobs), imports::lineages(loaded, plan));
        let state = Mutex::new(State { blobs, ..State::default() });
        Self { loaded, plan, ledger, catalogue, present, world, lineages, state }
    }

    pub fn witness(&self, test: Option<usize>, status: Status, trail: &Trail) {
        let tree = &self.loaded.tree;
        let line = test.into_iter().flat_map(|test| [test].into_iter().chain(tree.ancestors(test)));
        let mut owners: Vec<_> = line.map(Some).chain([None]).collect();
        owners.reverse();
        let mut state = self.state();
        let last = owners.iter().zip(trail).fold(None, |above, (owner, footprint)| {
            let trail =
                forkspec_select::Trail { above, step: self.step(&mut state, *owner, footprint) };
            let State { trails, blobs, .. } = &mut *state;
            Some(*trails.entry(trail).or_insert_with(|| trail.store(blobs)))
        });
        let whole = last.filter(|_| trail.len() == owners.len());

        let id = test.map_or(BOOT, |test| &self.plan[test].id);
        let mut verdicts = Vec::new();
        match (status, test, whole) {
            (Status::Passed, _, Some(trail))
                if test.is_none_or(|it| !state.failed.contains(&it)) =>
            {
                let lineage = test.map(|test| self.lineages[test]).unwrap_or_default();
                let baseline =
                    Baseline { world: self.world, lineage, trail }.store(&mut state.blobs);
                verdicts.push((id, Verdict::Passed, Some(baseline)));
            }
            (Status::Flaky, Some(test), _) => {
                state.failed.insert(test);
                verdicts.push((id, Verdict::Flaky, None));
            }
            (Status::Failed, Some(test), _) => {
                state.failed.insert(test);
                verdicts.push((id, Verdict::Failed, None));
                let is_below = |other: &usize| tree.ancestors(*other).any(|above| above == test);
                let blocked = (test + 1..self.plan.len()).take_while(is_below);
                verdicts.extend(blocked.map(|at| (&*self.plan[at].id, Verdict::Blocked, None)));
            }
            _ => return,
        }
        self.ledger.write(|index| index.record(&verdicts, &state.blobs));
    }

    pub fn has_passed(&self, test: usize) -> bool {
        let state = self.state();
        state.takes.contains_key(&Some(test)) && !state.failed.contains(&test)
    }

    pub fn has_failures(&self) -> bool {
        !self.state().failed.is_empty()
    }

    /// Whether the boot or a test of this run has loaded the file.
    pub fn has_loaded(&self, path: &Path) -> bool {
        self.state().takes.values().any(|take| take.coverage.files().any(|file| file.path == path))
    }

    /// Reports what the run has used.
    pub fn finish(self, options: &Options) -> Result<()> {
        let (workshop, state) = (&self.loaded.workshop, self.state());
        let project = &workshop.project;
        let files = state.reads.iter().filter_map(|read| match read {
            Read::File(path) => project.reach_file(path).pop().filter(|file| !file.is_folder),
            _ => None,
        });
        let files: BTreeSet<_> = files.map(|file| file.path).collect();
        let names = files.iter().map(|path| path.to_string_lossy().into_owned());
        workshop.events.send(RunEvent::Reach(names.chain(state.started.clone()).collect()));

        let takes = Takes { takes: &state.takes, plan: self.plan };
        let covered = takes.by_file(self.present);
        if !covered.is_empty() {
            workshop.events.send(RunEvent::Covered(covered));
        }
        let lines = |path: &Path| {
            project.bytes(path).map_or(1, |bytes| bytes.split_inclusive(|it| *it == b'\n').count())
        };
        let reads: BTreeMap<_, _> =
            files.iter().map(|path| (path.as_path(), lines(path))).collect();
        if let Some(Err(problem)) =
            options.folder.as_ref().map(|folder| folder.write("reads.lcov", whole_files(&reads)))
        {
            workshop.events.send(RunEvent::Warning(problem));
        }
        if !state.takes.is_empty() {
            let ids: HashSet<_> = self.plan.iter().map(|test| test.id.as_str()).collect();
            self.ledger.write(|index| index.tidy(&|id| ids.contains(id)));
        }
        let folder = options.selection.coverage.as_deref();
        folder.map_or(Ok(()), |folder| takes.write(folder, self.loaded))
    }

    fn step(&self, state: &mut State, owner: Option<usize>, footprint: &Arc<Footprint>) -> Digest {
        let address = Arc::as_ptr(footprint) as usize;
        if let Some((known, _)) = state.steps.get(&address) {
            return *known;
        }
        // A module that is already loaded isn't read again, so imports count by themselves. Those
        // that the parent's module has too are in an earlier step.
        let tests = self.loaded.tree.tests();
        let entry = imports::entry(self.loaded);
        let closure = |owner: Option<usize>| {
            imports::closure(self.loaded, owner.map_or(&entry, |test| &tests[test].module))
        };
        let earlier = owner.map(|test| closure(tests[test].parent)).unwrap_or_default();
        let modules = (&closure(owner) - &earlier).into_iter();
        let reads: BTreeSet<_> =
            modules.map(|path| Read::File(path.into())).chain(footprint.reads.clone()).collect();
        let started: Vec<_> =
            footprint.started.iter().map(|it| self.catalogue.started(it)).collect();

        state.reads.extend(reads.iter().cloned());
        let given = started.iter().filter_map(|service| self.present.reach(&service.rules));
        let given = given.flat_map(|files| files.into_keys()).filter(|path| !path.ends_with(b"/"));
        state.started.extend(given.map(|path| String::from_utf8_lossy(&path).into_owned()));

        let taken = Taken { reads, coverage: &footprint.coverage, started };
        let step = taken.store(self.present, &mut state.blobs);
        state.steps.insert(address, (step, footprint.clone()));
        state.takes.insert(owner, footprint.clone());
        step
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// lcov in which every line of each file ran. It can't hold a name with a line break.
fn whole_files(files: &BTreeMap<&Path, usize>) -> String {
    let mut text = String::new();
    for (path, &count) in files {
        let (path, count) = (path.to_string_lossy(), count.max(1));
        if !path.contains(['\n', '\r']) {
            let lines: String = (1..=count).map(|line| format!("DA:{line},1\n")).collect();
            text += &format!(
                "TN:__environment__\nSF:{path}\n{lines}LF:{count}\nLH:{count}\nend_of_record\n"
            );
        }
    }
    text
}
