//! What a rebuild has changed in an image, and which edits account for it.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::baseline::key;
use crate::blobs::Damaged;
use crate::compiled::Compiled;
use crate::digest::Digest;
use crate::impact::{Comparison, Edits};
use crate::table::Change;
use crate::world::Given;

const ASSETS: [&str; 12] =
    ["css", "scss", "sass", "less", "styl", "svg", "png", "jpg", "jpeg", "gif", "webp", "avif"];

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
            if uncovered.iter().all(|it| is_asset(it)) && self.is_only_renamed(service, &output)? {
                continue;
            }
            if self.is_bundled_with_assets(service, &output, edits, &beyond)? {
                found.outputs.insert((service.into(), output.path.clone()));
                continue;
            }
            // No map tells what a build made of a file that isn't covered.
            let lists = self.seen.outputs.get(&(service, &output.path));
            if let Some(lists) = lists.filter(|_| output.is_edit())
                && (uncovered.is_empty() || self.is_artifact(service, &output))
                && self.lists_the_cause(lists, edits, &beyond)?
            {
                found.outputs.insert((service.into(), output.path.clone()));
            } else if let Some(reason) = self.by_use(service, &output, found) {
                return Ok(Some(reason));
            }
        }
        Ok(None)
    }

    /// Whether a script is as it was, but for its variables' names.
    fn is_only_renamed(&self, service: &str, output: &Change) -> Result<bool, Damaged> {
        let known = self.seen.compiled.get(&(service, &output.path)).filter(|_| output.is_edit());
        for &old in known.into_iter().flatten() {
            let old: Compiled = self.blobs.get(old)?;
            if output.old.is_some_and(|facts| facts.content == old.content) {
                let path = self.present.registry().output(service, &output.path);
                let new = path.and_then(|path| self.present.compiled(service, &path));
                return Ok(new.is_some_and(|new| old.is_renamed_in(&new)));
            }
        }
        Ok(false)
    }

    /// Whether an output's map accounts for it, though stylesheets or images were edited too. They
    /// get into a script only as strings, and a string that differs shows in its compiled code.
    fn is_bundled_with_assets(
        &self,
        service: &str,
        output: &Change,
        edits: &[Change],
        beyond: &[&Change],
    ) -> Result<bool, Damaged> {
        let lists = self.seen.outputs.get(&(service, &output.path)).filter(|_| output.is_edit());
        let (assets, code): (Vec<_>, Vec<_>) = edits.iter().cloned().partition(is_asset);
        let is_judged = !assets.is_empty() && code.iter().all(|edit| self.is_covered(edit));
        let Some(lists) = lists.filter(|_| is_judged) else { return Ok(false) };
        let beyond = Vec::from_iter(beyond.iter().copied().filter(|edit| !is_asset(edit)));
        self.lists_the_cause(lists, &code, &beyond)
    }

    /// Whether it is a program or a jar. That shows what an edit did to it even if no test has
    /// loaded the edited file, as with a unit test's.
    fn is_artifact(&self, service: &str, output: &Change) -> bool {
        let registry = self.present.registry();
        let path = registry.output(service, &output.path);
        path.is_some_and(|path| registry.artifact(service, &path).is_some())
    }

    /// Whether an output's maps list what changed it. A compiler puts a file's constants into
    /// others, and a build runs code, and no map tells of either. `beyond` are the `edits` that are
    /// not only in functions' bodies.
    fn lists_the_cause(
        &self,
        lists: &BTreeSet<Digest>,
        edits: &[Change],
        beyond: &[&Change],
    ) -> Result<bool, Damaged> {
        for &list in lists {
            let sources: BTreeSet<String> = self.blobs.get(list)?;
            let is_listed = |edit: &Change| sources.contains(&key(&edit.path));
            if !(beyond.iter().copied().all(is_listed) && edits.iter().any(is_listed)) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn is_within_bodies(&self, edit: &Change) -> Result<bool, Damaged> {
        let shapes = self.seen.loaded.get(key(&edit.path).as_str()).filter(|it| !it.is_empty());
        let outline = self.present.outline(Path::new(OsStr::from_bytes(&edit.path)));
        let Some((shapes, outline)) = shapes.zip(outline) else { return Ok(false) };
        for &shape in shapes {
            if !outline.since(&self.blobs.get(shape)?, &BTreeSet::new()).is_within_bodies() {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

fn is_asset(edit: &Change) -> bool {
    let extension = Path::new(OsStr::from_bytes(&edit.path)).extension();
    edit.is_edit() && extension.is_some_and(|own| ASSETS.iter().any(|asset| own == *asset))
}
