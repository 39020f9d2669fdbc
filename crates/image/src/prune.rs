//! Dropping what no run has used for a week.

use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};
use std::time::Duration;

use forkspec_model::Result;
use forkspec_toolbox::disk::{self, FileLock};

use crate::build::daemon::Daemon;
use crate::build::{layers, storage};
use crate::store::{self, ImageStore};
use crate::{history, packages, patch};

const KEPT_FOR: Duration = Duration::from_secs(7 * 24 * 60 * 60);

pub fn run(store: &ImageStore, daemon: &Daemon, toolboxes: &Path) -> Result<()> {
    let alone = FileLock::exclusive(&store.lock_file(), || ())?;
    store.sweep(&alone)?;

    // The store forgets first: knowing an image that is gone is a lie, the reverse only garbage.
    let folders =
        [store::KNOWN, packages::INSTALLED, layers::LISTINGS, history::FOLDER, patch::ORIGINS];
    let mut marked = folders.map(|folder| disk::entries(&store.folder.join(folder))).concat();
    marked.push(store.folder.join(packages::DOWNLOADS));
    marked.extend(disk::entries(toolboxes).into_iter().filter(|path| path.join("id").exists()));
    marked
        .retain(|path| *path != store.toolbox.folder && path.metadata().is_ok_and(|m| is_old(&m)));
    let formats = store.folder.parent().map(disk::entries).unwrap_or_default();
    let is_outdated = |it: &PathBuf| *it != store.folder && is_idle(&it.join(store::KNOWN));
    marked.extend(formats.into_iter().filter(is_outdated));
    marked.extend(disk::entries(&store.folder.join("locks")));
    marked.iter().try_for_each(|path| discard(store, path))?;
    let ids = store.ids();
    let mut patches = disk::entries(&store.folder.join(store::PATCHES));
    patches.retain(|patch| !ids.iter().any(|id| patch.ends_with(id)));
    patches.iter().try_for_each(|path| discard(store, path))?;
    if !storage::folder(store).exists() {
        return Ok(());
    }
    let lease = daemon.lease_to_prune(&alone);
    let built: Vec<_> = ids.into_iter().map(|id| store.base_of(&id).unwrap_or(id)).collect();
    storage::prune(&lease.client(&|_| ())?, &built, KEPT_FOR.as_secs())
}

/// Moves it first, so that a kill leaves nothing half-removed where it would be trusted.
fn discard(store: &ImageStore, path: &Path) -> Result<()> {
    let bin = store.folder.join("jobs/pruned");
    disk::remove(if fs::rename(path, &bin).is_ok() { &bin } else { path })
}

fn is_old(metadata: &Metadata) -> bool {
    metadata.modified().is_ok_and(|time| time.elapsed().is_ok_and(|age| age > KEPT_FOR))
}

/// Whether nothing at or below a path was written for a week.
fn is_idle(path: &Path) -> bool {
    let Ok(metadata) = path.symlink_metadata() else { return true };
    is_old(&metadata) && (!metadata.is_dir() || disk::entries(path).iter().all(|it| is_idle(it)))
}
