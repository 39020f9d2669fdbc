//! What has changed between the world of a baseline and the present one.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::baseline::{Holders, Step, key};
use crate::blobs::{Blobs, Damaged};
use crate::digest::Digest;
use crate::opens::FileId;
use crate::outline::{Difference, Shape};
use crate::present::Present;
use crate::table::Change;
use crate::world::{Given, World, is_by_product};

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
    loaded: HashMap<&'a str, BTreeSet<Digest>>,
    /// By the service and the key: the lists of sources that an output has had.
    outputs: HashMap<(&'a str, &'a [u8]), BTreeSet<Digest>>,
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

    fn is_covered(&self, change: &Change) -> bool {
        let path = key(&change.path);
        let is_watched = |service| {
            self.holders.get(service).is_some_and(|held| !held.unreported.contains(&path))
        };
        change.is_edit()
            && self.seen.loaded.contains_key(path.as_str())
            && self.old.services.keys().all(is_watched)
    }

    fn was_opened(&self, change: &Change) -> bool {
        self.seen.opened.contains(&change.id())
    }

    fn reports(&self, service: &str, change: &Change) -> bool {
        self.holders.get(service).is_some_and(|held| held.reported.contains(&key(&change.path)))
    }

    /// How a service's image differs, beyond what the `edits` of its build's files account for.
    /// It adds to `found` the outputs that they do account for.
    fn rebuild(
        &self,
        service: &str,
        (old, new): (&Given, &Given),
        edits: &[Change],
        found: &mut Edits,
    ) -> Result<Option<String>, Damaged> {
        let Some(new) = &new.image else { return Ok(None) };
        let whole = || Some(format!("the image of service {service:?} changed"));
        let Some(old) = &old.image else { return Ok(whole()) };
        if old.bases != new.bases {
            return Ok(Some(format!("a base or registry image of service {service:?} changed")));
        }
        if old.packages != new.packages {
            return Ok(Some(format!("the system packages of service {service:?} changed")));
        }
        // Few builds give the same bytes twice. Another cache's build of the same inputs is taken
        // to be the same image, or an index would be of no use on another machine.
        if old.id == new.id || edits.is_empty() && old.origin != new.origin {
            return Ok(None);
        }
        let Some((old, new)) = old.outputs.as_ref().zip(new.outputs.as_ref()) else {
            return Ok(whole());
        };
        let contents =
            |change: &Change| (change.old.map(|e| e.content), change.new.map(|e| e.content));
        let (covered, uncovered): (Vec<_>, Vec<_>) =
            edits.iter().partition(|it| self.is_covered(it));
        let reported = covered.into_iter().filter(|edit| self.reports(service, edit));
        let copies: HashSet<(Option<Digest>, _)> = reported.map(contents).collect();
        let originals: HashMap<_, _> = uncovered.iter().map(|it| (contents(it), *it)).collect();
        let mut beyond = Vec::new();
        for edit in edits {
            beyond.extend((!self.is_within_bodies(edit)?).then_some(edit));
        }
        let mut outputs = old.changes(new, self.blobs)?;
        // One that is gone has no name.
        outputs.sort_by_key(|output| output.new.is_none());
        for output in outputs {
            if output.is_edit() && copies.contains(&contents(&output)) {
                continue;
            }
            // No map tells what a build made of a file that isn't covered.
            if !uncovered.is_empty() {
                match originals.get(&contents(&output)).filter(|_| output.is_edit()) {
                    Some(original) if self.was_opened(original) => {}
                    Some(original) => return Ok(Some(never_opened(&original.describe()))),
                    None => {
                        let path = self.name_of(service, &output);
                        let what = format!("the build of service {service:?} changed {path}");
                        if !output.needs_open() {
                            return Ok(Some(what));
                        } else if !self.was_opened(&output) {
                            return Ok(Some(never_opened(&what)));
                        }
                        found.by_opens.push((output.id(), what));
                    }
                }
                continue;
            }
            let lists = self.seen.outputs.get(&(service, &output.path));
            let source = match lists.filter(|_| output.is_edit()) {
                None => "a source".into(),
                Some(lists) => match self.unlisted_cause(lists, edits, &beyond)? {
                    Some(source) => source,
                    None => {
                        found.outputs.insert((service.into(), output.path.clone()));
                        continue;
                    }
                },
            };
            let path = self.name_of(service, &output);
            return Ok(Some(format!(
                "the build of service {service:?} changed {path}, which coverage doesn't map to {source}"
            )));
        }
        Ok(None)
    }

    fn name_of(&self, service: &str, output: &Change) -> String {
        let path = self.present.registry().output(service, &output.path);
        path.map_or("a file".into(), |path| path.display().to_string())
    }

    /// What may have changed an output, though its map doesn't list it. A compiler puts a file's
    /// constants into others, and a build runs code, and no map tells of either. `beyond` are the
    /// `edits` that are not only in functions' bodies.
    fn unlisted_cause(
        &self,
        lists: &BTreeSet<Digest>,
        edits: &[Change],
        beyond: &[&Change],
    ) -> Result<Option<String>, Damaged> {
        let name = |edit: &Change| String::from_utf8_lossy(&edit.path).into_owned();
        for &list in lists {
            let sources: BTreeSet<String> = self.blobs.get(list)?;
            let is_listed = |edit: &Change| sources.contains(&key(&edit.path));
            if let Some(edit) = beyond.iter().find(|edit| !is_listed(edit)) {
                return Ok(Some(name(edit)));
            }
            if !edits.iter().any(is_listed) {
                return Ok(Some(edits.first().map_or("a changed source".into(), name)));
            }
        }
        Ok(None)
    }

    fn is_within_bodies(&self, edit: &Change) -> Result<bool, Damaged> {
        let shapes = self.seen.loaded.get(key(&edit.path).as_str()).filter(|it| !it.is_empty());
        let outline = self.present.outline(Path::new(OsStr::from_bytes(&edit.path)));
        let Some((shapes, outline)) = shapes.zip(outline) else { return Ok(false) };
        for &shape in shapes {
            if self.blobs.get::<Shape>(shape)?.difference(&outline.shape) == Difference::Outside {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

fn never_opened(what: &str) -> String {
    format!("{what}, and nothing was seen to open it")
}

/// A file says more than the folder that came or went with it.
pub(crate) fn first_reason<'a>(changes: impl IntoIterator<Item = &'a Change>) -> Option<String> {
    changes.into_iter().min_by_key(|change| change.path.ends_with(b"/")).map(Change::describe)
}
