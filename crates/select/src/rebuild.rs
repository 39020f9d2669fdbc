//! What a rebuild has changed in an image, and which edits account for it.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::baseline::key;
use crate::blobs::Damaged;
use crate::digest::Digest;
use crate::impact::{Comparison, Edits, never_opened};
use crate::outline::{Difference, Shape};
use crate::table::Change;
use crate::world::Given;

impl Comparison<'_> {
    /// How a service's image differs, beyond what the `edits` of its build's files account for.
    /// It adds to `found` the outputs that they do account for.
    pub fn rebuild(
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
            if !uncovered.is_empty() && !self.is_artifact_of(service, &output, edits, &beyond)? {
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

    /// Whether it is a program or a jar that lists the edits. It shows what an edit did to it even
    /// if no test has loaded that file, as with a unit test's.
    fn is_artifact_of(
        &self,
        service: &str,
        output: &Change,
        edits: &[Change],
        beyond: &[&Change],
    ) -> Result<bool, Damaged> {
        let Some(lists) = self.seen.outputs.get(&(service, &output.path)) else { return Ok(false) };
        let registry = self.present.registry();
        let path = registry.output(service, &output.path);
        let is_artifact = path.is_some_and(|path| registry.artifact(service, &path).is_some());
        Ok(is_artifact && self.unlisted_cause(lists, edits, beyond)?.is_none())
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
