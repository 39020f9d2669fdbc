//! The cache: the one folder that holds the toolbox, the images and the disk.

use std::collections::HashSet;
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use forkspec_model::{Context, Problem, Result};

const DEFAULT: &str = "/var/cache/forkspec";

/// All that is measured or deleted. FORKSPEC_HOME may hold other things, which aren't ours.
const PARTS: [(&str, &[&str]); 4] = [
    ("toolbox", &["toolbox"]),
    ("images", &["images"]),
    ("packages", &["packages"]),
    ("disk", &["disk.img"]),
];

pub struct Home {
    path: PathBuf,
    lock: File,
}

pub struct Part {
    pub name: &'static str,
    pub bytes: u64,
}

impl Home {
    pub fn location() -> PathBuf {
        std::env::var_os("FORKSPEC_HOME")
            .filter(|home| !home.is_empty())
            .map_or(DEFAULT.into(), PathBuf::from)
    }

    /// Makes the folder if need be. While this lives, nothing cleans the cache.
    pub fn open() -> Result<Self> {
        let location = Self::location();
        let open = || {
            fs::create_dir_all(&location)?;
            let lock = File::create(location.join("cache.lock"))?;
            lock.lock_shared()?;
            std::io::Result::Ok(Self { path: location.canonicalize()?, lock })
        };
        open()
            .with_context(|| format!("could not use {} as the cache", location.display()))
            .map_err(|problem| problem.help("set FORKSPEC_HOME to a folder on a local disk"))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// From now on no run can begin. Fails if one is under way.
    pub fn exclude_runs(&self) -> Result<()> {
        self.lock.try_lock().map_err(|_| {
            Problem::new(format!("another forkspec is using {}", self.path.display()))
                .help("try again when it has ended")
        })
    }

    pub fn parts(&self) -> Vec<Part> {
        let mut seen = HashSet::new();
        let part = |(name, entries): (&'static str, &[&str])| Part {
            name,
            bytes: entries.iter().map(|entry| size(&self.path.join(entry), &mut seen)).sum(),
        };
        PARTS.map(part).into()
    }

    /// Deletes every part. The disk must be unmounted.
    pub fn empty(&self) -> Result<()> {
        for path in PARTS.iter().flat_map(|part| part.1).map(|entry| self.path.join(entry)) {
            let removed = match path.symlink_metadata() {
                Ok(meta) if meta.is_dir() => fs::remove_dir_all(&path),
                Ok(_) => fs::remove_file(&path),
                Err(_) => Ok(()),
            };
            removed.with_context(|| format!("could not remove {}", path.display()))?;
        }
        Ok(())
    }
}

/// Space that is really taken: a hard link counts once, and a hole not at all.
fn size(path: &Path, seen: &mut HashSet<u64>) -> u64 {
    let Ok(meta) = path.symlink_metadata() else { return 0 };
    if !meta.is_dir() && meta.nlink() > 1 && !seen.insert(meta.ino()) {
        return 0;
    }
    let entries = meta.is_dir().then(|| fs::read_dir(path).ok()).flatten().into_iter().flatten();
    meta.blocks() * 512 + entries.flatten().map(|entry| size(&entry.path(), seen)).sum::<u64>()
}
