//! Judges what a rebuild has changed by who used it.
//!
//! That is sound for any output. All that code did during the build is among the outputs, and a
//! process has to open or look up a file to depend on it, with or without a coverage hook.

use std::path::Path;

use crate::blobs::Damaged;
use crate::clue::Clue;
use crate::impact::{Comparison, Edits};
use crate::table::Change;
use crate::world::Given;

impl Comparison<'_> {
    /// Adds to `found` how to tell who used an output, or gives why every test is affected.
    pub fn by_use(&self, service: &str, output: &Change, found: &mut Edits) -> Option<String> {
        // One that is gone has no name.
        let path = self.present.registry().output(service, &output.path);
        let what = describe(service, output, path.as_deref(), found);
        match Clue::of(service, output).or_else(|| Some(Clue::of_new(service, path.as_deref()?))) {
            Some(clue) if !output.leads_elsewhere() => found.by_opens.push((clue, what)),
            _ => return Some(what),
        }
        None
    }

    /// A map can't account for an output if the build has changes that aren't covered. New files
    /// are no such obstacle if they have gone into no script or program that coverage maps. What
    /// else they did to one shows as a stray in its compiled code.
    pub fn without_idle_additions(
        &self,
        service: &str,
        (old, new): (&Given, &Given),
        changes: Vec<Change>,
    ) -> Result<Vec<Change>, Damaged> {
        let (added, edits): (Vec<_>, Vec<_>) = changes.iter().partition(|it| it.old.is_none());
        let is_mixed = !added.is_empty() && !edits.is_empty();
        let [old, new] = [old, new].map(|given| given.image.as_ref()?.outputs.as_ref());
        let Some((old, new)) = old.zip(new).filter(|_| is_mixed) else { return Ok(changes) };
        let registry = self.present.registry();
        let outputs = old.changes(new, self.blobs)?;
        // A new class may take a name over in code that wasn't edited.
        let mut new_outputs = outputs.iter().filter(|it| it.old.is_none());
        let has_new_class = new_outputs.any(|it| {
            let path = registry.output(service, &it.path);
            path.is_none_or(|path| path.extension().is_some_and(|extension| extension == "class"))
        });
        let is_free = |path: &Path| {
            if let Some(artifact) = registry.artifact(service, path) {
                let shows_code = !artifact.code.is_empty() && !has_new_class;
                return shows_code || added.iter().all(|it| is_never_compiled(it));
            }
            let sources = || registry.script(service, path).map(|script| script.sources());
            path.extension().is_some_and(|extension| extension == "map")
                || sources().is_some_and(|all| {
                    !all.is_empty() && added.iter().all(|it| !all.contains(it.source()))
                })
        };
        let mut mapped =
            outputs.iter().filter(|it| self.seen.outputs.contains_key(&(service, &it.path)));
        let are_idle =
            mapped.all(|it| registry.output(service, &it.path).is_some_and(|it| is_free(&it)));
        Ok(if are_idle { edits.into_iter().cloned().collect() } else { changes })
    }
}

/// A Go program's code isn't compared, so only these are known to leave it as it is.
fn is_never_compiled(added: &Change) -> bool {
    added.is_of_folder() || added.path.ends_with(b"_test.go") || added.path.ends_with(b".md")
}

/// A copy goes by the name of the project's file.
fn describe(service: &str, output: &Change, path: Option<&Path>, found: &Edits) -> String {
    let alike = found.originals.get(&output.contents()).map_or(&[][..], Vec::as_slice);
    let original = match (path, alike) {
        (Some(path), _) => alike.iter().find(|it| it.source().file_name() == path.file_name()),
        (None, [only]) => Some(only),
        (None, _) => None,
    };
    original.map(Change::describe).unwrap_or_else(|| {
        let verb = match (output.old, output.new) {
            (None, _) => "added",
            (_, None) => "removed",
            _ => "changed",
        };
        let path = path.map_or("a file".into(), |path| path.display().to_string());
        format!("the build of service {service:?} {verb} {path}")
    })
}
