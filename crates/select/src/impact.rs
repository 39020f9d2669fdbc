//! What has changed between the world of a baseline and the present one.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::baseline::{Held, Holders, Step, key};
use crate::blobs::{Blobs, Damaged};
use crate::digest::Digest;
use crate::opens::FileId;
use crate::present::Present;
use crate::table::Change;
use crate::world::{World, is_by_product};

#[derive(Debug)]
pub(crate) enum Impact {
    /// Every test is affected, for this reason.
    All(String),
    /// Files were edited, and coverage or opens tell who has used each.
    Edits(Edits),
}

#[derive(Debug, Default)]
pub(crate) struct Edits {
    /// By their keys.
    pub files: HashMap<String, PathBuf>,
    /// The service and the key of each mapped output that has changed with them.
    pub outputs: HashSet<(String, Vec<u8>)>,
    /// The files and outputs that count for whoever opened them, each with the words for its change.
    pub by_opens: Vec<(FileId, String)>,
}

/// What the coverage of all tests together has shown.
#[derive(Default)]
pub(crate) struct Seen<'a> {
    /// Each file with the shapes that it has had.
    pub loaded: HashMap<&'a str, BTreeSet<Digest>>,
    /// By the service and the key: the lists of sources that an output has had.
    pub outputs: HashMap<(&'a str, &'a [u8]), BTreeSet<Digest>>,
    /// A cache that only checks a file's time or size may stand in for one that is not among these.
    opened: HashSet<FileId>,
}

impl<'a> Seen<'a> {
    pub fn new(steps: impl IntoIterator<Item = &'a Step>) -> Self {
        let mut seen = Self::default();
        for step in steps {
            seen.opened.extend(&step.opens.sure);
            for file in &step.files {
                seen.loaded.entry(&file.path).or_default().extend(file.shape);
            }
            for (service, outputs) in &step.outputs {
                for output in outputs {
                    seen.outputs.entry((service, &output.key)).or_default().insert(output.sources);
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
            let mounted = old.mounted.changes(&new.mounted, blobs)?;
            let is_judged = |change: &&Change| self.is_covered(change);
            let is_told = |change: &&Change| is_judged(change) && self.reports(name, change);
            let unjudged = Vec::from_iter(
                (built.iter().filter(|change| !is_judged(change)))
                    .chain(mounted.iter().filter(|change| !is_told(change))),
            );
            if let Some(reason) =
                first_reason(unjudged.iter().copied().filter(|it| !it.needs_open()))
            {
                return Ok(Impact::All(reason));
            }
            let is_listed = old.image.as_ref().is_some_and(|image| image.outputs.is_some());
            for change in unjudged {
                // Its copies in the image were not known when it was opened.
                if !is_listed && built.contains(change) {
                    return Ok(Impact::All(change.describe()));
                }
                // If no service has a copy of it, the rebuilt image shows all that it did.
                let is_compared = new.image.is_some()
                    && !mounted.contains(change)
                    && !is_by_product(&Path::new("/").join(OsStr::from_bytes(&change.path)));
                if !self.was_opened(change) && !is_compared {
                    return Ok(Impact::All(never_opened(&change.describe())));
                }
                edits.by_opens.push((change.id(), change.describe()));
            }
            for change in built.iter().chain(&mounted).filter(is_judged) {
                if self.holders[name].unreported.contains(&key(&change.path)) {
                    if !is_listed && built.contains(change) {
                        return Ok(Impact::All(change.describe()));
                    }
                    let what = format!("{} in service {name:?}", change.describe());
                    edits.by_opens.push((change.id().within(name), what));
                }
            }
            for Change { path, .. } in built.iter().chain(&mounted) {
                edits.files.insert(key(path), Path::new(OsStr::from_bytes(path)).into());
            }
            builds.push((name, old, new, built));
        }
        for (name, old, new, built) in builds {
            if let Some(reason) = self.rebuild(name, (old, new), &built, &mut edits)? {
                return Ok(Impact::All(reason));
            }
        }
        Ok(Impact::Edits(edits))
    }

    pub fn is_covered(&self, change: &Change) -> bool {
        let path = key(&change.path);
        let is_watched = |service| self.holders.contains_key(service);
        change.is_edit()
            && self.seen.loaded.contains_key(path.as_str())
            && self.old.services.keys().all(is_watched)
    }

    pub fn was_opened(&self, change: &Change) -> bool {
        self.seen.opened.contains(&change.id())
    }

    /// Whether its coverage, or else its own opens, tell who has used its copy of a covered file.
    pub fn reports(&self, service: &str, change: &Change) -> bool {
        let path = key(&change.path);
        let has = |held: &Held| held.reported.contains(&path) || held.unreported.contains(&path);
        self.holders.get(service).is_some_and(has)
    }
}

pub(crate) fn never_opened(what: &str) -> String {
    format!("{what}, and nothing was seen to open it")
}

/// A file says more than the folder that came or went with it.
pub(crate) fn first_reason<'a>(changes: impl IntoIterator<Item = &'a Change>) -> Option<String> {
    changes.into_iter().min_by_key(|change| change.path.ends_with(b"/")).map(Change::describe)
}
