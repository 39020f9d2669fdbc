//! Files that are frozen only when a build or a volume asks for them: `.git/`, and caches.
//!
//! They are kept apart from the frozen tree, where a copy that this run didn't ask for would be
//! stale.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use forkspec_host::digest;
use forkspec_model::{Context, Result};

use crate::frozen::{self, Hash, RealFiles, Stat};

#[derive(Debug)]
pub struct LateFiles {
    folder: PathBuf,
    index: BTreeMap<OsString, (Stat, Hash)>,
    is_saved: bool,
    /// What this run has seen. It keeps seeing the same, whatever happens to the real files.
    listings: HashMap<PathBuf, BTreeMap<OsString, Stat>>,
    taken: HashSet<PathBuf>,
}

impl LateFiles {
    /// Drops the copies of files that are gone or withheld.
    pub fn open(folder: PathBuf, source: &RealFiles) -> Result<Self> {
        let opening = || format!("can't open {}", folder.display());
        fs::create_dir_all(&folder).with_context(opening)?;
        let mut index: BTreeMap<OsString, _> = frozen::load_index(&folder.join("index"));
        index.retain(|path, _| {
            source.root.join(path).exists() && !source.withheld.contains(Path::new(path))
        });
        let mut kept: HashSet<_> =
            index.keys().map(|path| stored(&folder, path.as_ref())).collect();
        kept.insert(folder.join("index"));
        for entry in fs::read_dir(&folder).with_context(opening)?.flatten() {
            if !kept.contains(&entry.path()) {
                frozen::remove(&entry.path())?;
            }
        }
        Ok(Self { folder, index, is_saved: true, listings: HashMap::new(), taken: HashSet::new() })
    }

    pub fn list(&mut self, source: &RealFiles, folder: &Path) -> Result<BTreeMap<OsString, Stat>> {
        if !self.listings.contains_key(folder) {
            self.listings.insert(folder.to_owned(), source.list(folder)?);
        }
        Ok(self.listings[folder].clone())
    }

    /// The frozen copy of a file, and its hash. None if the file is gone.
    pub fn take(
        &mut self,
        source: &RealFiles,
        path: &Path,
        stat: &Stat,
    ) -> Result<Option<(PathBuf, Hash)>> {
        let copy = stored(&self.folder, path);
        let key = path.as_os_str();
        let is_current = || self.index.get(key).is_some_and(|(old, _)| old.vouches_for(stat));
        if self.taken.insert(path.to_owned()) && !(is_current() && copy.exists()) {
            self.is_saved = false;
            self.index.remove(key);
            frozen::remove(&copy)?;
            let copied = copy_file(source, path, stat, &copy)
                .with_context(|| format!("can't copy {} to the cache", path.display()))
                .inspect_err(|_| _ = self.taken.remove(path));
            self.index.extend(copied?.map(|hash| (key.to_owned(), (*stat, hash))));
        }
        Ok(self.index.get(key).map(|(_, hash)| (copy, *hash)))
    }

    pub fn drop_untaken(&mut self) -> Result<()> {
        let (taken, untaken): (BTreeMap<_, _>, _) = std::mem::take(&mut self.index)
            .into_iter()
            .partition(|(path, _)| self.taken.contains(Path::new(path)));
        self.index = taken;
        self.is_saved &= untaken.is_empty();
        self.save()?;
        untaken.keys().try_for_each(|path| frozen::remove(&stored(&self.folder, path.as_ref())))
    }

    pub fn save(&mut self) -> Result<()> {
        if !self.is_saved {
            frozen::save_index(&self.folder.join("index"), &self.index)?;
            self.is_saved = true;
        }
        Ok(())
    }
}

fn copy_file(source: &RealFiles, path: &Path, stat: &Stat, to: &Path) -> io::Result<Option<Hash>> {
    let Some(real) = source.open(path)? else { return Ok(None) };
    let mut copy = File::create_new(to)?;
    let hash = frozen::copy_and_hash(real, stat.size, &mut copy)?;
    stat.stamp(&copy).map(|()| Some(hash))
}

fn stored(folder: &Path, path: &Path) -> PathBuf {
    folder.join(digest::of(path.as_os_str().as_bytes()))
}
