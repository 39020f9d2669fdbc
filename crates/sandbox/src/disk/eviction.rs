//! Keeps stored snapshots and unpacked images within the cache's limit, and the host from filling.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use forkspec_host::settings::CACHE_LIMIT;
use forkspec_model::{Context, Logged, Result};
use serde::{Deserialize, Serialize};

use super::snapshot_folders::SnapshotFolders;
use super::{Disk, IMAGES, RESERVE, subvolume};
use crate::system::size;

const DEFAULT_LIMIT: u64 = 20_000_000_000;

/// Something that can be made again.
struct Evictable {
    used: SystemTime,
    bytes: u64,
    kind: EvictableKind,
}

enum EvictableKind {
    Snapshot(String),
    Image { root: PathBuf, parent: Option<PathBuf> },
}

impl Evictable {
    fn is_over(&self, root: &Path) -> bool {
        matches!(&self.kind, EvictableKind::Image { parent: Some(parent), .. } if parent == root)
    }
}

impl Disk {
    /// Removes the least recently used until the rest are within the limit, and would be with
    /// `coming` bytes more. What a run is using stays.
    pub(crate) fn evict(&self, coming: u64) -> Result<()> {
        let limit = size::from_setting(CACHE_LIMIT)?;
        self.evict_past(limit, coming).context("could not free space in the cache")
    }

    fn evict_past(&self, limit: Option<u64>, coming: u64) -> io::Result<()> {
        let folders = SnapshotFolders::open(self)?;
        folders.collect()?;
        let snapshot = |id: String| {
            let (used, bytes) = folders.usage(&id);
            Evictable { used, bytes, kind: EvictableKind::Snapshot(id) }
        };
        let ids = folders.names().into_iter().filter_map(|name| folders.id_of(&name));
        let mut items: Vec<_> = ids.map(snapshot).chain(self.images()).collect();
        items.sort_by_key(|item| item.used);
        let held: u64 = items.iter().map(|item| item.bytes).sum();
        let room = (held + self.host_room()).saturating_sub(RESERVE);
        let limit = limit.unwrap_or(DEFAULT_LIMIT.min(room / 2)).min(room);
        let mut excess = (held + coming).saturating_sub(limit);
        let mut next = 0;
        while let Some(item) = items.get(next).filter(|_| excess > 0) {
            let is_gone = match &item.kind {
                EvictableKind::Snapshot(id) => folders.discard(id)?,
                // A parent's going would free nothing while an image is left that shares its files.
                EvictableKind::Image { root, .. } => {
                    !items.iter().any(|other| other.is_over(root)) && discard_image(root)?
                }
            };
            next += 1;
            if is_gone {
                excess = excess.saturating_sub(items.remove(next - 1).bytes);
                next = 0;
            }
        }
        Ok(())
    }

    /// Fails if the host can't take `bytes` more, even after eviction.
    pub(crate) fn make_room(&self, bytes: u64) -> Result<()> {
        size::from_setting(CACHE_LIMIT)?;
        let fits = || self.host_room() >= bytes + RESERVE;
        // On a full disk these may fail, and the error below says more. What ended runs wrote comes
        // back first, so that nothing is evicted for its sake.
        for (pause, evicts) in [(0, false), (200, true), (200, false), (2000, false)] {
            if fits() {
                return Ok(());
            }
            std::thread::sleep(Duration::from_millis(pause));
            subvolume::trim(&self.path).or_log("could not hand space back to the host");
            if evicts && !fits() {
                self.evict(bytes).or_log("could not make room in the cache");
            }
        }
        if fits() { Ok(()) } else { Err(self.full(bytes)) }
    }

    fn images(&self) -> Vec<Evictable> {
        let item = |lock: PathBuf| {
            let used = lock.metadata().ok()?.modified().ok()?;
            let root = lock.with_extension("");
            let ImageNote { bytes, parent } = ImageNote::read(&root);
            Some(Evictable { used, bytes, kind: EvictableKind::Image { root, parent } })
        };
        let entries = fs::read_dir(self.path.join(IMAGES)).into_iter().flatten().flatten();
        let locks = entries.map(|entry| entry.path());
        locks.filter(|path| path.extension() == Some("lock".as_ref())).filter_map(item).collect()
    }
}

/// What eviction has to know of an unpacked image, measured once.
#[derive(Serialize, Deserialize)]
pub(crate) struct ImageNote {
    /// Beyond those that it shares with its parent.
    bytes: u64,
    parent: Option<PathBuf>,
}

impl ImageNote {
    /// `files` has all that the image adds to its `parent`.
    pub fn of(files: &Path, parent: Option<PathBuf>) -> Self {
        Self { bytes: size::taken_by(files), parent }
    }

    pub fn write(&self, root: &Path) {
        fs::write(root.with_extension("note"), serde_json::to_vec(self).unwrap_or_default())
            .or_log("an image will be measured again");
    }

    fn read(root: &Path) -> Self {
        let text = fs::read(root.with_extension("note")).unwrap_or_default();
        serde_json::from_slice(&text).unwrap_or_else(|_| {
            let note = Self::of(root, None);
            if root.exists() {
                note.write(root);
            }
            note
        })
    }
}

/// Says whether it went.
fn discard_image(root: &Path) -> io::Result<bool> {
    let Ok(lock) = File::open(root.with_extension("lock")) else { return Ok(true) };
    let is_used = || File::open(root).is_ok_and(|root| root.try_lock().is_err());
    if lock.try_lock().is_err() || lock.metadata()?.nlink() == 0 || is_used() {
        return Ok(false);
    }
    for extension in ["", "partial", "note", "lock"] {
        subvolume::remove_all(&root.with_extension(extension))?;
    }
    Ok(true)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_least_recently_used_go_first_unless_they_are_needed() {
        let home = tempfile::tempdir().unwrap();
        let disk = Disk::at(home.path());
        let folders = SnapshotFolders::open(&disk).unwrap();
        let image = |name: &str| disk.path.join(IMAGES).join(name);
        for (age, name, parent) in
            [(9, "base", None), (8, "busy", None), (7, "old", None), (6, "top", Some("base"))]
        {
            fs::create_dir_all(image(name)).unwrap();
            ImageNote { bytes: 10, parent: parent.map(image) }.write(&image(name));
            let lock = File::create(image(name).with_extension("lock")).unwrap();
            lock.set_modified(SystemTime::now() - Duration::from_secs(age)).unwrap();
        }
        let busy = File::open(image("busy")).unwrap();
        busy.lock_shared().unwrap();
        let [first, _] = ["first", "second"].map(|name| {
            let (id, _lock) = folders.begin(name).unwrap();
            folders.publish(&id, 10).unwrap();
            id
        });
        std::thread::sleep(Duration::from_millis(20));
        folders.mark_used(&first);

        let left = |limit| {
            disk.evict_past(Some(limit), 0).unwrap();
            let images =
                ["base", "busy", "old", "top"].into_iter().filter(|name| image(name).exists());
            images.map(String::from).chain(folders.names()).collect::<Vec<_>>().join(" ")
        };
        assert_eq!(left(60), "base busy old top first second");
        assert_eq!(left(50), "base busy top first second");
        assert_eq!(left(30), "busy first second");
        assert_eq!(left(20), "busy first");
        assert_eq!(left(0), "busy");
    }
}
