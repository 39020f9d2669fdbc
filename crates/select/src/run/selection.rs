//! Gives each test its baseline as it ends, so that nothing which ends the run can hide a change.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use forkspec_context::Read;
use forkspec_host::RunFolder;
use forkspec_model::Result;
use forkspec_model::run::{RunEvent, Status};
use forkspec_observe::Footprint;

use super::covered::{self, Takes};
use super::index_file::IndexFile;
use super::suite::SuiteView;
use super::survey::{ImageCatalogue, Survey};
use crate::baseline::{Baseline, LastResult, StepChain, Taken};
use crate::blobs::Blobs;
use crate::digest::Digest;
use crate::finder::FileFinder;
use crate::index::BOOT;
use crate::present::{FrozenPresent, Present};
use crate::world::World;

pub struct Selection<'a> {
    pub(super) suite: SuiteView<'a>,
    pub(super) index: IndexFile,
    pub(super) present: FrozenPresent<'a, ImageCatalogue<'a>>,
    pub(super) world: World,
    pub(super) world_digest: Digest,
    pub(super) lineages: Vec<Digest>,
    /// The project's files that every test depends on.
    pub common_files: BTreeSet<String>,
    pub(super) finder: FileFinder,
    gathered: Mutex<Gathered>,
}

#[derive(Default)]
pub(super) struct Gathered {
    pub blobs: Blobs,
    /// By the address of the footprint, which is kept so that no other can get it.
    steps: HashMap<usize, (Digest, Arc<Footprint>)>,
    trails: HashMap<StepChain, Digest>,
    /// One for each test, however often it was replayed or repeated.
    pub takes: Takes,
    /// With `--repeat`, a pass after a failure doesn't count.
    pub failed: HashSet<usize>,
    flaky: HashSet<usize>,
    /// Files that the harness read, and those of services that tests started.
    reads: BTreeSet<Read>,
    started: BTreeSet<String>,
    /// The reasons that were given for opens that are not known.
    unseen: HashSet<String>,
}

impl<'a> Selection<'a> {
    /// `settings` are the environment's inputs but its files. `roots` are those of the services'
    /// images: without them a decision is provisional, and nothing is kept.
    pub fn open(
        suite: SuiteView<'a>,
        index: Option<&Path>,
        settings: BTreeMap<String, Digest>,
        roots: Option<HashMap<String, PathBuf>>,
    ) -> Result<Self> {
        let index = IndexFile::open(suite.project.root(), index, roots.is_some(), suite.events);
        let catalogue = ImageCatalogue::new(suite, roots);
        let Survey { world, mut blobs, finder, paths: mut common_files } =
            Survey::take(&catalogue, settings)?;
        common_files.extend(suite.imports.keys().chain(suite.imports.values().flatten()).cloned());
        suite.events.send(RunEvent::Reach(common_files.iter().cloned().collect()));
        Ok(Self {
            world_digest: world.store(&mut blobs),
            gathered: Mutex::new(Gathered { blobs, ..Gathered::default() }),
            present: FrozenPresent::new(suite.project, catalogue),
            lineages: suite.lineages(),
            suite,
            index,
            world,
            finder,
            common_files,
        })
    }

    /// Keeps the result of a test, or else of the boot.
    pub fn record(&self, test: Option<usize>, status: Status, trail: &[Arc<Footprint>]) {
        let tree = self.suite.tree;
        let path = test.map_or(Vec::new(), |test| tree.path(test));
        let owners: Vec<_> = [None].into_iter().chain(path.into_iter().map(Some)).collect();
        let mut gathered = self.gathered();
        let last = owners.iter().zip(trail).fold(None, |above, (owner, footprint)| {
            let trail = StepChain { above, step: self.step(&mut gathered, *owner, footprint) };
            let Gathered { trails, blobs, .. } = &mut *gathered;
            Some(*trails.entry(trail).or_insert_with(|| trail.store(blobs)))
        });
        let whole = last.filter(|_| trail.len() == owners.len());

        let id = test.map_or(BOOT, |test| tree.id(test));
        let mut verdicts = Vec::new();
        let has_ever_failed = |it| gathered.failed.contains(&it) || gathered.flaky.contains(&it);
        match (status, test, whole) {
            (Status::Passed, _, Some(trail)) if !test.is_some_and(has_ever_failed) => {
                let lineage = test.map(|test| self.lineages[test]).unwrap_or_default();
                let baseline = Baseline { world: self.world_digest, lineage, trail }
                    .store(&mut gathered.blobs);
                verdicts.push((id, LastResult::Passed, Some(baseline)));
            }
            (Status::Flaky, Some(test), _) => {
                gathered.flaky.insert(test);
                verdicts.push((id, LastResult::Flaky, None));
            }
            (Status::Failed, Some(test), _) => {
                gathered.failed.insert(test);
                verdicts.push((id, LastResult::Failed, None));
                verdicts.extend(
                    tree.descendants(test).map(|at| (tree.id(at), LastResult::Blocked, None)),
                );
            }
            _ => return,
        }
        self.index.write(|index| index.record(&verdicts, &gathered.blobs));
    }

    pub fn has_failures(&self) -> bool {
        !self.gathered().failed.is_empty()
    }

    /// Reports what the run has used, and gives the files among that. The reads go to the run's
    /// `folder`, and the merged coverage to its own.
    pub fn finish(
        &self,
        folder: Option<&RunFolder>,
        coverage: Option<&Path>,
    ) -> Result<Vec<String>> {
        let (SuiteView { project, tree, events, .. }, gathered) = (self.suite, self.gathered());
        let files = gathered.reads.iter().filter_map(|read| match read {
            Read::File(path) => project.reach_file(path).pop().filter(|file| !file.is_folder),
            _ => None,
        });
        let files: BTreeSet<_> = files.map(|file| file.path).collect();
        let names = files.iter().map(|path| path.to_string_lossy().into_owned());
        let names: Vec<_> = names.chain(gathered.started.clone()).collect();
        events.send(RunEvent::Reach(names.clone()));

        events.send(RunEvent::Covered(covered::by_file(
            &gathered.takes,
            self.suite,
            &self.present,
        )));
        let lines = |path: &Path| {
            project.bytes(path).map_or(1, |bytes| bytes.split_inclusive(|it| *it == b'\n').count())
        };
        let reads = files.iter().map(|path| (path.as_path(), lines(path))).collect();
        if let Some(Err(problem)) =
            folder.map(|folder| folder.write("reads.lcov", whole_files(&reads)))
        {
            events.warn(problem);
        }
        if !gathered.takes.is_empty() {
            let ids: HashSet<_> = (0..tree.tests().len()).map(|test| tree.id(test)).collect();
            self.index.write(|index| index.tidy(&|id| ids.contains(id)));
        }
        coverage.map_or(Ok(()), |folder| covered::write(&gathered.takes, self.suite, folder))?;
        Ok(names)
    }

    pub(super) fn step(
        &self,
        gathered: &mut Gathered,
        owner: Option<usize>,
        footprint: &Arc<Footprint>,
    ) -> Digest {
        let address = Arc::as_ptr(footprint) as usize;
        if let Some((known, _)) = gathered.steps.get(&address) {
            return *known;
        }
        // A module that is already loaded isn't read again, so imports count by themselves. Those
        // that the parent's module has too are in an earlier step.
        let earlier = owner.map(|test| self.suite.modules(self.suite.tree.tests()[test].parent));
        let modules = (&self.suite.modules(owner) - &earlier.unwrap_or_default()).into_iter();
        let reads: BTreeSet<_> =
            modules.map(|path| Read::File(path.into())).chain(footprint.reads.clone()).collect();
        let started: Vec<_> =
            footprint.started.iter().map(|it| self.present.registry.started(it)).collect();

        gathered.reads.extend(reads.iter().cloned());
        let given = started.iter().filter_map(|service| self.present.reach(&service.rules));
        let given = given.flat_map(|files| files.into_keys()).filter(|path| !path.ends_with(b"/"));
        gathered.started.extend(given.map(|path| String::from_utf8_lossy(&path).into_owned()));

        let outside = footprint.outside.first().cloned();
        let opens = self.finder.opens(&footprint.touched);
        if let Some(why) = opens.unknown.clone().filter(|it| gathered.unseen.insert(it.clone())) {
            let who = if owner.is_some() { "a test" } else { "the boot" };
            self.suite.events.note(format!("The files that {who} used are not known: {why}."));
        }
        let taken = Taken { reads, coverage: &footprint.coverage, opens, started, outside };
        let step = taken.store(&self.present, &mut gathered.blobs);
        gathered.steps.insert(address, (step, footprint.clone()));
        gathered.takes.insert(owner, footprint.clone());
        step
    }

    pub(super) fn gathered(&self) -> MutexGuard<'_, Gathered> {
        self.gathered.lock().unwrap_or_else(PoisonError::into_inner)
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
