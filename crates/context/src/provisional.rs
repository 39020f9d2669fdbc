//! The files that were copied since the index was last confirmed. They stay only if the suite loads,
//! since any of them may be a build secret, and only if the run lives to note them in the index.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::Ordering;

use forkspec_model::{Context, Result};

use crate::frozen::{self, FILES, INDEX, Kind, LATE, Node};
use crate::journal::{LINK, LIST};
use crate::project::Project;

/// Left by a forkspec that copied every file, read or not.
const FULL_COPY_INDEX: &str = "index";

impl Project {
    /// Says that the suite has loaded, and that the secrets which it names are withheld.
    pub fn confirm(&self) -> Result<()> {
        self.is_confirmed.store(true, Ordering::Relaxed);
        self.tree.save()?;
        self.tree.journal.clear()
    }

    /// Whether [`Self::withdraw`] has anything to do.
    pub fn is_provisional(folder: &Path) -> bool {
        [LIST, FULL_COPY_INDEX].iter().any(|name| folder.join(name).exists())
    }

    /// Removes the copies that no load has confirmed. The caller keeps runs out of `folder`.
    pub fn withdraw(folder: &Path) -> Result<()> {
        if folder.join(FULL_COPY_INDEX).exists() {
            let parts = [INDEX, FILES, LATE, LIST, LINK, FULL_COPY_INDEX];
            return parts.iter().try_for_each(|part| frozen::remove(&folder.join(part)));
        }
        let reading = || format!("can't read {}", folder.display());
        let folder = &fs::canonicalize(folder).with_context(reading)?;
        let list = fs::read(folder.join(LIST)).with_context(reading)?;
        let entries = list.split(|&byte| byte == 0).filter(|entry| !entry.is_empty());
        let paths: Vec<_> = entries.map(|entry| Path::new(OsStr::from_bytes(entry))).collect();

        // The index goes first: it must never vouch for a copy that is gone.
        let index = folder.join(INDEX);
        let mut tree = frozen::load_index(&index);
        paths.iter().for_each(|path| forget(&mut tree, path));
        frozen::save_index(&index, &tree).or_else(|_| frozen::remove(&index))?;
        let files = folder.join(FILES);
        for copy in paths.iter().map(|path| files.join(path)) {
            // A folder on the way may since have become a symlink, which can lead anywhere.
            if copy.is_file() && fs::canonicalize(&copy).is_ok_and(|real| real == copy) {
                frozen::remove(&copy)?;
            }
        }
        frozen::remove(&folder.join(LINK))?;
        frozen::remove(&folder.join(LIST))
    }
}

fn forget(mut tree: &mut BTreeMap<OsString, Node>, path: &Path) {
    for name in path.parent().into_iter().flatten() {
        match tree.get_mut(name) {
            Some(Node { kind: Kind::Folder(children), .. }) => tree = children,
            _ => return,
        }
    }
    tree.remove(path.file_name().unwrap_or_default());
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn read_all(root: &Path, into: &Path) -> Project {
        let project = Project::freeze(root, "forkspec", into).unwrap();
        project.volume(".").unwrap();
        project
    }

    #[test]
    fn a_copy_stays_only_if_a_load_confirms_it() {
        let [root, into] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let freeze = || read_all(root.path(), into.path());
        let copies = || ["a/old", "a/new"].map(|file| into.path().join(FILES).join(file).exists());
        fs::create_dir(root.path().join("a")).unwrap();
        fs::write(root.path().join("a/old"), "old").unwrap();
        fs::write(root.path().join("a/new"), "new").unwrap();
        // Only then does the index vouch for them.
        std::thread::sleep(Duration::from_millis(3100));
        freeze();
        Project::withdraw(into.path()).unwrap();
        assert_eq!(copies(), [false, false]);

        freeze().confirm().unwrap();
        assert_eq!(copies(), [true, true]);
        assert!(!Project::is_provisional(into.path()));

        fs::write(root.path().join("a/new"), "edited").unwrap();
        freeze();
        assert!(Project::is_provisional(into.path()));
        Project::withdraw(into.path()).unwrap();
        assert_eq!(copies(), [true, false]);
    }

    #[test]
    fn nothing_is_removed_through_a_symlink() {
        let [root, into, outside] = [(); 3].map(|()| tempfile::tempdir().unwrap());
        fs::create_dir(root.path().join("a")).unwrap();
        fs::write(root.path().join("a/file"), "text").unwrap();
        read_all(root.path(), into.path());
        let (folder, moved) = (into.path().join(FILES).join("a"), outside.path().join("a"));
        fs::create_dir(&moved).unwrap();
        fs::write(moved.join("file"), "").unwrap();
        fs::remove_dir_all(&folder).unwrap();
        std::os::unix::fs::symlink(&moved, &folder).unwrap();
        Project::withdraw(into.path()).unwrap();
        assert!(moved.join("file").exists());
    }
}
