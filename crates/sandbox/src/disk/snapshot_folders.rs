//! Where stored snapshots lie, and who may remove one.
//!
//! Each lies in a folder of its own, which never changes once a name links to it. Whoever writes
//! or reads one has a shared lock on that folder, and whoever removes it an exclusive one. So a
//! folder with neither a name nor a lock is garbage, however it came about.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, symlink};
use std::path::PathBuf;
use std::time::{SystemTime, UNIX_EPOCH};

use forkspec_model::Logged;

use super::{Disk, STATES, lock_file, subvolume};

/// Holds the entry's size, for eviction alone. Its time is that of the last use.
const USED: &str = "used";

#[derive(Clone)]
pub struct SnapshotFolders {
    names: PathBuf,
    entries: PathBuf,
    disks: PathBuf,
}

impl SnapshotFolders {
    pub fn open(disk: &Disk) -> io::Result<Self> {
        let top = disk.home().join(STATES);
        let folders = Self {
            names: top.join("names"),
            entries: top.join("entries"),
            disks: disk.path.join(STATES),
        };
        for folder in [&folders.names, &folders.entries, &folders.disks] {
            // A snapshot holds whatever secrets its processes did.
            DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        }
        Ok(folders)
    }

    pub fn folder(&self, id: &str) -> PathBuf {
        self.entries.join(id)
    }

    pub fn disks(&self, id: &str) -> PathBuf {
        self.disks.join(id)
    }

    /// A new entry's id and lock. No name leads to it yet.
    pub fn begin(&self, name: &str) -> io::Result<(String, File)> {
        let _lock = self.lock()?;
        let id = format!("{name}.{}", UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos());
        fs::create_dir(self.folder(&id))?;
        self.hold(&id).map(|lock| (id, lock))
    }

    pub fn publish(&self, id: &str, bytes: u64) -> io::Result<()> {
        fs::write(self.folder(id).join(USED), bytes.to_string())?;
        let link = self.folder(id).join("link");
        symlink(id, &link)?;
        let _lock = self.lock()?;
        fs::rename(link, self.names.join(name_of(id)))
    }

    /// The id that has this name, and its lock unless the folder is gone.
    pub fn find(&self, name: &str) -> io::Result<Option<(String, io::Result<File>)>> {
        let _lock = self.lock()?;
        Ok(self.id_of(name).map(|id| (id.clone(), self.hold(&id))))
    }

    pub fn mark_used(&self, id: &str) {
        File::open(self.folder(id).join(USED))
            .and_then(|file| file.set_modified(SystemTime::now()))
            .or_log("a state may be evicted early");
    }

    pub fn names(&self) -> Vec<String> {
        list(&self.names)
    }

    pub fn id_of(&self, name: &str) -> Option<String> {
        let id = fs::read_link(self.names.join(name)).ok()?.into_os_string().into_string().ok()?;
        Some(id).filter(|id| name_of(id) == name && !id.contains('/'))
    }

    /// Takes its name away, unless a newer entry has that by now. Its readers go on.
    pub fn withdraw(&self, id: &str) -> io::Result<()> {
        let _lock = self.lock()?;
        self.unlink(id)
    }

    /// Removes it unless it is in use, and says whether it did.
    pub fn discard(&self, id: &str) -> io::Result<bool> {
        self.discard_if(id, || true)
    }

    /// Removes what was replaced, withdrawn or never finished.
    pub fn collect(&self) -> io::Result<()> {
        let is_nameless = |id: &str| self.id_of(name_of(id)).as_deref() != Some(id);
        let mut ids = [list(&self.entries), list(&self.disks)].concat();
        ids.retain(|id| is_nameless(id));
        ids.iter().try_for_each(|id| self.discard_if(id, || is_nameless(id)).map(drop))
    }

    /// When it was last used, and its size.
    pub fn usage(&self, id: &str) -> (SystemTime, u64) {
        let note = self.folder(id).join(USED);
        let used = note.metadata().and_then(|meta| meta.modified()).unwrap_or(UNIX_EPOCH);
        (used, fs::read_to_string(note).ok().and_then(|text| text.parse().ok()).unwrap_or(0))
    }

    fn discard_if(&self, id: &str, is_wanted: impl Fn() -> bool) -> io::Result<bool> {
        let lock = self.lock()?;
        let folder = File::open(self.folder(id));
        if folder.as_ref().is_ok_and(|folder| folder.try_lock().is_err()) || !is_wanted() {
            return Ok(false);
        }
        self.unlink(id)?;
        drop(lock);
        // The folder goes last, since its lock keeps others from removing the same.
        subvolume::remove_all(&self.disks(id))?;
        subvolume::remove_all(&self.folder(id))?;
        Ok(true)
    }

    fn unlink(&self, id: &str) -> io::Result<()> {
        match self.id_of(name_of(id)).as_deref() == Some(id) {
            true => fs::remove_file(self.names.join(name_of(id))),
            false => Ok(()),
        }
    }

    fn hold(&self, id: &str) -> io::Result<File> {
        let folder = File::open(self.folder(id))?;
        folder.lock_shared()?;
        Ok(folder)
    }

    /// Held for moments: while a name changes, or is followed to a lock.
    fn lock(&self) -> io::Result<File> {
        lock_file(&self.names.with_extension("lock"))
    }
}

fn name_of(id: &str) -> &str {
    id.split_once('.').map_or(id, |(name, _)| name)
}

fn list(folder: &std::path::Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names: Vec<_> =
        entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.sort();
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_replaced_or_unfinished_goes_once_nobody_holds_it() {
        let home = tempfile::tempdir().unwrap();
        let folders = SnapshotFolders::open(&Disk::at(home.path())).unwrap();
        let put = || {
            let (id, _lock) = folders.begin("name").unwrap();
            fs::create_dir(folders.disks(&id)).unwrap();
            folders.publish(&id, 0).unwrap();
            id
        };
        let old = put();
        let reader = folders.find("name").unwrap().unwrap();
        let new = put();
        let (unfinished, writer) = folders.begin("name").unwrap();
        // The reader finds its entry damaged, which says nothing of the new one.
        folders.withdraw(&old).unwrap();
        folders.collect().unwrap();
        assert_eq!(list(&folders.entries), [old, new.clone(), unfinished]);

        drop((reader, writer));
        folders.collect().unwrap();
        assert_eq!([list(&folders.entries), list(&folders.disks)], [[new.clone()], [new.clone()]]);
        assert_eq!(folders.id_of("name"), Some(new));
    }
}
