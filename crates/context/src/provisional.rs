//! The files that were copied since the suite last loaded. Any of them may be a build secret, so
//! they stay only if a load follows.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use forkspec_model::{Context, Result};

use crate::frozen::{self, FILES, INDEX, Kind, Node};
use crate::project::Project;

/// Paths from the root, each ended by a zero byte.
const LIST: &str = "provisional";

pub struct Journal {
    list: PathBuf,
    file: Option<File>,
}

impl Journal {
    pub fn new(folder: &Path) -> Self {
        Self { list: folder.join(LIST), file: None }
    }

    /// Comes before the copy, so that a killed run leaves none that isn't noted.
    pub fn note(&mut self, path: &Path) -> Result<()> {
        let writing = || format!("can't write {}", self.list.display());
        let open = || File::options().create(true).append(true).open(&self.list);
        let file = self.file.take().map_or_else(open, Ok).with_context(writing)?;
        let entry = [path.as_os_str().as_bytes(), b"\0"].concat();
        self.file.insert(file).write_all(&entry).with_context(writing)
    }
}

impl Project {
    /// Says that the suite has loaded, and that the secrets which it names are withheld.
    pub fn confirm(&self) -> Result<()> {
        frozen::remove(&self.files().with_file_name(LIST))
    }

    /// Whether [`Self::withdraw`] has anything to do.
    pub fn is_provisional(folder: &Path) -> bool {
        folder.join(LIST).exists()
    }

    /// Removes the copies that no load has confirmed. The caller keeps runs out of `folder`.
    pub fn withdraw(folder: &Path) -> Result<()> {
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

    #[test]
    fn a_copy_stays_only_if_a_load_confirms_it() {
        let [root, into] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let freeze = || Project::freeze(root.path(), "forkspec", into.path()).unwrap();
        let copies = || ["a/old", "a/new"].map(|file| into.path().join(FILES).join(file).exists());
        fs::create_dir(root.path().join("a")).unwrap();
        fs::write(root.path().join("a/old"), "").unwrap();
        fs::write(root.path().join("a/new"), "").unwrap();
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
        let freeze = || Project::freeze(root.path(), "forkspec", into.path()).unwrap();
        let (folder, moved) = (root.path().join("a"), outside.path().join("a"));
        fs::create_dir(&folder).unwrap();
        fs::write(folder.join("file"), "").unwrap();
        freeze();
        fs::rename(&folder, &moved).unwrap();
        std::os::unix::fs::symlink(&moved, &folder).unwrap();
        freeze();
        Project::withdraw(into.path()).unwrap();
        assert!(moved.join("file").exists());
    }
}
