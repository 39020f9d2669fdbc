//! Dropping what no run has used for a week.

use std::collections::HashSet;
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use forkspec_model::Result;

use crate::buildah::{Buildah, NAME_PREFIX};
use crate::disk::{self, Lock};
use crate::records::Records;
use crate::{history, layers, packages};

const KEPT_FOR: Duration = Duration::from_secs(7 * 24 * 60 * 60);

/// Removes every name but those in `/run/kept`, and then every image that has none.
const SCRIPT: &str = r#"buildah images --noheading --format '{{.Name}}:{{.Tag}}' > /run/names
    { grep -vxFf /run/kept /run/names || true; } | { grep -v '^<none>' || true; } | sort -u > /run/stale
    xargs --no-run-if-empty buildah rmi < /run/stale
    buildah rmi --prune"#;

pub fn run(buildah: &Buildah, records: &Records, toolboxes: &Path) -> Result<u64> {
    let alone = Lock::exclusive(&buildah.lock_file(), || ())?;
    let size = || size_of(&buildah.folder) + size_of(toolboxes);
    let before = size();
    buildah.sweep(&alone)?;

    // Records go first: one whose image is gone would be a lie, while the reverse is only garbage.
    let mut marked = disk::entries(&records.0);
    marked.extend(disk::entries(&buildah.folder.join(packages::INSTALLED)));
    marked.extend(disk::entries(&buildah.folder.join(layers::LISTINGS)));
    marked.extend(disk::entries(&buildah.folder.join(history::FOLDER)));
    marked.push(buildah.folder.join(packages::DOWNLOADS));
    marked.extend(disk::entries(toolboxes).into_iter().filter(|path| path.join("id").exists()));
    marked.retain(|path| {
        path != buildah.toolbox.folder() && path.metadata().is_ok_and(|m| is_old(&m))
    });
    marked
        .extend(disk::entries(&buildah.cache_mounts()).into_iter().filter(|cache| is_idle(cache)));
    marked.extend(disk::entries(&buildah.folder.join("locks")));
    let bin = buildah.folder.join("jobs/pruned");
    for path in marked {
        // Moved first, so that a kill leaves nothing half-removed where it would be trusted.
        disk::remove(if fs::rename(&path, &bin).is_ok() { &bin } else { &path })?;
    }

    let name = |record: &Path| {
        format!("{NAME_PREFIX}{}\n", record.file_name().unwrap_or_default().display())
    };
    let kept: String = disk::entries(&records.0).iter().map(|record| name(record)).collect();
    let enclosure = buildah.enclosure().file("/run/kept", kept);
    enclosure.run(&["sh", "-ec", SCRIPT], &|_| ())?.or_fail("can't remove unused images")?;
    Ok(before.saturating_sub(size()))
}

fn is_old(metadata: &Metadata) -> bool {
    metadata.modified().is_ok_and(|time| time.elapsed().is_ok_and(|age| age > KEPT_FOR))
}

/// Whether nothing in a folder was written for a week.
fn is_idle(folder: &Path) -> bool {
    let mut idle = true;
    walk(folder, &mut |metadata| idle &= is_old(metadata));
    idle
}

fn size_of(folder: &Path) -> u64 {
    let (mut seen, mut size) = (HashSet::new(), 0);
    walk(folder, &mut |metadata| {
        if seen.insert(metadata.ino()) {
            size += metadata.blocks() * 512;
        }
    });
    size
}

fn walk(path: &Path, visit: &mut dyn FnMut(&Metadata)) {
    let Ok(metadata) = path.symlink_metadata() else { return };
    visit(&metadata);
    if metadata.is_dir() {
        disk::entries(path).iter().for_each(|entry| walk(entry, visit));
    }
}
