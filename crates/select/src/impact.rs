//! What has changed between the world of a baseline and the present one.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use forkspec_observe::PROJECT;

use crate::baseline::{Held, Holders, Step, key};
use crate::blobs::{Blobs, Damaged};
use crate::clue::Clue;
use crate::digest::Digest;
use crate::present::Present;
use crate::table::Change;
use crate::world::{Given, World, is_by_product};

#[derive(Debug)]
pub(crate) enum Impact {
    /// Every test is affected, for this reason.
    All(String),
    /// Files have changed, and coverage or the watching of files tells who has used each.
    Edits(Edits),
}

#[derive(Debug, Default)]
pub(crate) struct Edits {
    /// By their keys.
    pub files: HashMap<String, PathBuf>,
    /// The service and the key of each mapped output that has changed with them.
    pub outputs: HashSet<(String, Vec<u8>)>,
    /// The files and outputs that count for whoever used them, each with the words for its change.
    pub by_opens: Vec<(Clue, String)>,
    /// The changes to builds' files, by their old and new contents.
    pub originals: HashMap<[Option<Digest>; 2], Vec<Change>>,
}

/// What the coverage of all tests together has shown.
#[derive(Default)]
pub(crate) struct Seen<'a> {
    /// Each file with the shapes that it has had.
    pub loaded: HashMap<&'a str, BTreeSet<Digest>>,
    /// By the service and the key: the lists of sources that an output has had.
    pub outputs: HashMap<(&'a str, &'a [u8]), BTreeSet<Digest>>,
    /// The same for its compiled code.
    pub compiled: HashMap<(&'a str, &'a [u8]), BTreeSet<Digest>>,
}

impl<'a> Seen<'a> {
    pub fn new(steps: impl IntoIterator<Item = &'a Step>) -> Self {
        let mut seen = Self::default();
        for step in steps {
            for file in &step.files {
                seen.loaded.entry(&file.path).or_default().extend(file.shape);
            }
            for (service, outputs) in &step.outputs {
                for output in outputs {
                    seen.outputs.entry((service, &output.key)).or_default().insert(output.sources);
                    seen.compiled
                        .entry((service, &output.key))
                        .or_default()
                        .extend(output.compiled);
                }
            }
        }
        seen
    }
}

pub(crate) struct Comparison<'a> {
    pub old: &'a World,
    pub new: &'a World,
    /// As the baseline's boot found them.
    pub holders: &'a Holders,
    pub seen: &'a Seen<'a>,
    pub blobs: &'a Blobs,
    pub present: &'a dyn Present,
}

impl Comparison<'_> {
    pub fn impact(&self) -> Result<Impact, Damaged> {
        let Self { old, new, blobs, .. } = self;
        if let Some(reason) = first_reason(&old.fixed.changes(&new.fixed, blobs)?) {
            return Ok(Impact::All(reason));
        }
        let names: BTreeSet<_> = old.settings.keys().chain(new.settings.keys()).collect();
        if let Some(name) =
            names.iter().find(|name| old.settings.get(**name) != new.settings.get(**name))
        {
            return Ok(Impact::All(format!("{name} changed")));
        }
        if !old.services.keys().eq(new.services.keys()) {
            return Ok(Impact::All("the list of services changed".into()));
        }

        let mut edits = Edits::default();
        let mut builds = Vec::new();
        for ((name, old), new) in old.services.iter().zip(new.services.values()) {
            let built = old.built.changes(&new.built, blobs)?;
            let mut mounted = old.mounted.changes(&new.mounted, blobs)?;
            mounted.sort_by_key(Change::is_of_folder);
            let beyond = built.iter().filter(|change| !self.is_shown_by_image((old, new), change));
            if let Some(reason) =
                first_reason(beyond.chain(mounted.iter().filter(|it| it.leads_elsewhere())))
            {
                return Ok(Impact::All(reason));
            }
            for change in &built {
                edits.originals.entry(change.contents()).or_default().push(change.clone());
                // The image will tell more exactly.
                if change.is_edit() || new.image.is_none() {
                    self.add_source(name, change, false, &mut edits);
                }
            }
            mounted.iter().for_each(|change| self.add_source(name, change, true, &mut edits));
            builds.push((name, old, new, built));
        }
        for (name, old, new, built) in builds {
            let built = self.without_idle_additions(name, (old, new), built)?;
            if let Some(reason) = self.rebuild(name, (old, new), &built, &mut edits)? {
                return Ok(Impact::All(reason));
            }
        }
        Ok(Impact::Edits(edits))
    }

    /// Whether the outputs of the two builds show all that a change to one of their files does.
    fn is_shown_by_image(&self, (old, new): (&Given, &Given), change: &Change) -> bool {
        let is_listed = old.image.as_ref().is_some_and(|image| image.outputs.is_some());
        // Before the build, nothing tells where a new file goes.
        let is_placed = new.image.is_some() || change.old.is_some() && !change.leads_elsewhere();
        let is_compared = !is_by_product(&Path::new("/").join(change.source()));
        self.is_covered(change) || is_listed && is_placed && is_compared
    }

    /// Of a service's volumes, or else of its build.
    fn add_source(&self, service: &str, change: &Change, is_mounted: bool, edits: &mut Edits) {
        let path = key(&change.path);
        let clue = if self.is_covered(change) {
            let reporters = self.holders.iter().filter(|(_, held)| held.reported.contains(&path));
            let reporters: BTreeSet<_> = reporters.map(|(name, _)| name.clone()).collect();
            let is_held = is_mounted || self.holders[service].unreported.contains(&path);
            let is_held = is_held && !reporters.contains(service);
            Clue::Uncovered { id: change.id(), reporters, is_held }
        } else {
            Clue::of(PROJECT, change).unwrap_or_else(|| Clue::of_new(PROJECT, change.source()))
        };
        edits.by_opens.push((clue, change.describe()));
        if change.keeps_type() && !change.is_of_folder() {
            edits.files.insert(path, change.source().into());
        }
    }

    pub fn is_covered(&self, change: &Change) -> bool {
        change.is_edit()
            && self.seen.loaded.contains_key(key(&change.path).as_str())
            && self.old.services.keys().all(|service| self.holders.contains_key(service))
    }

    /// Whether its coverage, or else its own opens, tell who has used its copy of a covered file.
    pub fn reports(&self, service: &str, change: &Change) -> bool {
        let path = key(&change.path);
        let is_telling = change.old.is_some_and(|old| old.is_telling());
        let has = |held: &Held| {
            held.reported.contains(&path) || is_telling && held.unreported.contains(&path)
        };
        self.holders.get(service).is_some_and(has)
    }
}

/// A file says more than the folder that came or went with it.
pub(crate) fn first_reason<'a>(changes: impl IntoIterator<Item = &'a Change>) -> Option<String> {
    changes.into_iter().min_by_key(|change| change.is_of_folder()).map(Change::describe)
}
