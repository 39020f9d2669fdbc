//! Writing a patch, in the form that the builder's layers have.

use std::collections::BTreeSet;
use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::Path;
use std::time::SystemTime;

use forkspec_model::{Context, Result};
use forkspec_toolbox::disk;
use rustix::fs::{CWD, FileType, Mode, mknodat};

use super::changes::{Change, Changes};
use crate::store::{ImageStore, PATCH_BASE, PATCH_FILES};

/// Stores the patch that makes the image `id` of the image `base`.
pub fn write(store: &ImageStore, id: &str, base: &str, changes: &Changes) -> Result<()> {
    let folder = store.patch(id);
    if folder.exists() {
        return Ok(());
    }
    let job = store.job()?;
    let draft = job.path.join("patch");
    disk::write(&draft.join(PATCH_BASE), base, 0o644)?;
    fill(&draft.join(PATCH_FILES), changes).context("can't copy the changed files")?;
    disk::make_dir(folder.parent().unwrap_or(&folder))?;
    disk::rename(&draft, &folder)?;
    job.finish()
}

fn fill(root: &Path, changes: &Changes) -> io::Result<()> {
    let is_removed = |path: &Path| matches!(changes.paths.get(path), Some(Change::Remove));
    let mut paths = BTreeSet::from([Path::new("")]);
    for path in changes.paths.keys().filter(|path| !path.ancestors().skip(1).any(is_removed)) {
        paths.extend(path.ancestors());
    }
    for path in &paths {
        let target = root.join(path);
        match changes.paths.get(*path) {
            Some(Change::Remove) => {
                mknodat(CWD, target, FileType::CharacterDevice, Mode::empty(), 0)?;
            }
            Some(Change::Write { file, .. }) if file.is_file() => _ = fs::copy(&file.copy, target)?,
            _ => fs::create_dir(target)?,
        }
    }
    // From the inside out, since filling a folder changes its time.
    for path in paths.into_iter().rev() {
        let (mode, owner, modified) = match changes.paths.get(path) {
            Some(Change::Remove) => continue,
            Some(Change::Write { file, mode, owner }) => (*mode, *owner, file.modified),
            None => {
                let (_, found) = changes.found(path).next().ok_or(io::ErrorKind::NotFound)?;
                let copied = changes.folders.get(path).map(|folder| folder.modified);
                (found.mode(), (found.uid(), found.gid()), copied.unwrap_or(found.modified()?))
            }
        };
        stamp(&File::open(root.join(path))?, mode, owner, modified)?;
    }
    Ok(())
}

fn stamp(file: &File, mode: u32, (user, group): (u32, u32), time: SystemTime) -> io::Result<()> {
    fchown(file, Some(user), Some(group))?;
    file.set_permissions(Permissions::from_mode(mode & 0o7777))?;
    file.set_modified(time)
}
