//! How likely each test is to fail. It decides only the order in which tests run.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use forkspec_observe::Mark;

use crate::baseline::{Baseline, Known, LastResult, Step, StepChain, Use, key};
use crate::blobs::Damaged;
use crate::decide::Candidate;
use crate::digest::Digest;
use crate::outline::{ChangedBody, Difference, Shape};
use crate::present::Present;
use crate::world::World;

/// By what the test did itself. What its ancestors did counts for them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Suspicion {
    #[default]
    None,
    UsedChangedFile,
    /// Or its own code has changed, or it is new.
    RanChangedCode,
    FailedLastTime,
}

/// The files that differ from the present ones, by their keys.
type Changed = HashMap<String, PathBuf>;

pub fn suspicions(
    tests: &[Candidate],
    known: &Known,
    world: &World,
    present: &dyn Present,
) -> Result<Vec<Suspicion>, Damaged> {
    let mut judge =
        Judge { known, world, present, changed: HashMap::new(), differences: HashMap::new() };
    let of = |test: &Candidate| match known.tests.get(&test.id) {
        Some((LastResult::Failed | LastResult::Flaky, _)) => Ok(Suspicion::FailedLastTime),
        Some((_, Some(baseline))) => judge.baseline(&known.blobs.get(*baseline)?),
        Some((_, None)) => Ok(Suspicion::None),
        None => Ok(Suspicion::RanChangedCode),
    };
    tests.iter().map(of).collect()
}

struct Judge<'a> {
    known: &'a Known,
    world: &'a World,
    present: &'a dyn Present,
    /// By the old world.
    changed: HashMap<Digest, Changed>,
    /// By the file and its old shape.
    differences: HashMap<(PathBuf, Digest), Difference>,
}

impl Judge<'_> {
    fn baseline(&mut self, baseline: &Baseline) -> Result<Suspicion, Damaged> {
        let blobs = &self.known.blobs;
        let step: Step = blobs.get(blobs.get::<StepChain>(baseline.trail)?.step)?;
        if step.reads.iter().any(|(read, old)| self.present.digest_of(read) != *old) {
            return Ok(Suspicion::RanChangedCode);
        }
        if !self.changed.contains_key(&baseline.world) {
            self.changed.insert(baseline.world, self.changed_since(&blobs.get(baseline.world)?)?);
        }
        let changed = &self.changed[&baseline.world];
        let has_opened = |path: &PathBuf| step.opens.has_opened(Mark::of_path(path));
        // Every byte of a text counts, so there is nothing nearer. Code is opened too, as it loads.
        let mut others =
            changed.iter().filter(|(key, _)| step.files.iter().all(|it| it.path != **key));
        if step.texts.iter().any(|text| changed.contains_key(text))
            || others.any(|it| has_opened(it.1))
        {
            return Ok(Suspicion::RanChangedCode);
        }
        let used =
            step.files.iter().filter_map(|file| Some((file, changed.get(&file.path)?.clone())));
        let each = Vec::from_iter(used).into_iter().map(|(file, path)| self.file(file, path));
        Ok(each.collect::<Result<Vec<_>, _>>()?.into_iter().max().unwrap_or_default())
    }

    fn changed_since(&self, old: &World) -> Result<Changed, Damaged> {
        let mut changed = Changed::new();
        for (name, new) in &self.world.services {
            let Some(old) = old.services.get(name) else { continue };
            for (old, new) in [(&old.built, &new.built), (&old.mounted, &new.mounted)] {
                let paths = old.changes(new, &self.known.blobs)?.into_iter().map(|it| it.path);
                changed
                    .extend(paths.map(|it| (key(&it), Path::new(OsStr::from_bytes(&it)).into())));
            }
        }
        Ok(changed)
    }

    fn file(&mut self, file: &Use, path: PathBuf) -> Result<Suspicion, Damaged> {
        let (Some(outline), Some(shape)) = (self.present.outline(&path), file.shape) else {
            return Ok(Suspicion::UsedChangedFile);
        };
        let difference = match self.differences.entry((path, shape)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => {
                place.insert(self.known.blobs.get::<Shape>(shape)?.difference(&outline.shape))
            }
        };
        let has_run = |bodies: &[ChangedBody]| {
            bodies.iter().any(|body| file.ran.iter().any(|ran| body.old.contains(ran)))
        };
        Ok(match difference {
            Difference::Bodies(bodies) if has_run(bodies) => Suspicion::RanChangedCode,
            Difference::Bodies(_) => Suspicion::None,
            Difference::Outside => Suspicion::UsedChangedFile,
        })
    }
}
