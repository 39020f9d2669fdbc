//! `--update-snapshots`: gathers what passed tests have accepted, and writes it when the run ends.

mod content;
mod destination;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Mutex;

use forkspec_host::{Caller, Events};
use forkspec_model::golden::GoldenUpdate;
use forkspec_model::tree::Tree;
use forkspec_model::{Problem, Result, problem};
use forkspec_secret::mask;

use crate::suite::Workspace;
use destination::Destination;

#[derive(Default)]
pub struct GoldenUpdates {
    /// By test, with whether it passed.
    reported: Mutex<BTreeMap<usize, (bool, Vec<GoldenUpdate>)>>,
}

impl GoldenUpdates {
    /// Only for the attempt that gives a test its result.
    pub(crate) fn add(&self, test: usize, passed: bool, updates: Vec<GoldenUpdate>) {
        if !updates.is_empty() {
            self.reported.lock().unwrap().insert(test, (passed, updates));
        }
    }

    /// Whether the test went on where the project's files, as they were frozen, would have failed it.
    pub(crate) fn has_any(&self, test: usize) -> bool {
        self.reported.lock().unwrap().contains_key(&test)
    }

    /// A file that is refused doesn't hold the others back.
    pub(crate) fn write(&self, workspace: &Workspace, tree: &Tree) -> Result<()> {
        let Workspace { project, events, source, .. } = workspace;
        let mut refusals = Vec::new();
        for (path, updates) in self.take_by_path(tree, events) {
            let frozen = project.bytes(Path::new(&path));
            match write_file(&source.root, &path, frozen.as_deref(), &updates) {
                Ok(true) if frozen.is_some() => events.note(format!("updated {path}")),
                Ok(true) => events.note(format!("wrote {path}")),
                Ok(false) => {}
                Err(why) => {
                    let why = why.or_at(updates[0].location.clone());
                    refusals.push(Problem { message: format!("{path} {}", why.message), ..why });
                }
            }
        }
        if refusals.len() > 1 {
            let all = problem!("{} golden files were not written", refusals.len());
            return Err(all.details(refusals.iter().map(ToString::to_string)));
        }
        refusals.pop().map_or(Ok(()), |only| Err(only.within("a golden file was not written")))
    }

    fn take_by_path(&self, tree: &Tree, events: &Events) -> BTreeMap<String, Vec<GoldenUpdate>> {
        let mut by_path = BTreeMap::<_, Vec<_>>::new();
        for (test, (passed, updates)) in std::mem::take(&mut *self.reported.lock().unwrap()) {
            if !passed {
                let name = tree.name(test);
                events.note(format!("{name:?} failed, so none of its golden files is written"));
                continue;
            }
            for update in updates {
                by_path.entry(update.path.clone()).or_default().push(update);
            }
        }
        by_path
    }
}

/// Gives whether the file has changed.
fn write_file(
    root: &Path,
    path: &str,
    frozen: Option<&[u8]>,
    updates: &[GoldenUpdate],
) -> Result<bool> {
    updates.iter().try_for_each(|update| content::refuse_secrets(&mut mask::shared(), update))?;
    let (kind, bytes) = content::assemble(frozen, updates)?;
    Destination::find(root, path, kind)?.replace(Caller::find(), frozen, &bytes)
}
