//! The cache: the one folder that holds the toolbox, the images and the disk.

use std::collections::HashSet;
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use forkspec_model::{Annotate, Context, Result, problem};
use rustix::fs::{StatVfsMountFlags, statvfs};

use crate::{files, settings};

const DEFAULT: &str = "/var/cache/forkspec";

/// All that is measured or deleted. FORKSPEC_HOME may hold other things, which aren't ours.
const PARTS: [Part; 4] = [
    Part { name: "toolbox", entry: "toolbox", holds: "Debian with CRIU, BuildKit and Bun" },
    Part { name: "images", entry: "images", holds: "layers, build caches and suites' packages" },
    Part { name: "disk", entry: "disk.img", holds: "unpacked images and copies of projects" },
    Part { name: "states", entry: "states", holds: "the memory of booted and tested environments" },
];
/// Where the disk is mounted.
const MOUNT_POINT: &str = "disk";
const LOCK: &str = "cache.lock";

pub struct Home {
    path: PathBuf,
    lock: File,
}

pub struct Part {
    pub name: &'static str,
    pub holds: &'static str,
    entry: &'static str,
}

impl Home {
    pub fn location() -> PathBuf {
        settings::HOME.get().map_or(DEFAULT.into(), PathBuf::from)
    }

    /// Makes the folder if need be. While this lives, nothing cleans the cache.
    pub fn open() -> Result<Self> {
        let location = Self::location();
        refuse_foreign(&location)?;
        let open = || {
            fs::create_dir_all(&location)?;
            let lock = File::create(location.join(LOCK))?;
            lock.lock_shared()?;
            std::io::Result::Ok(Self { path: location.canonicalize()?, lock })
        };
        let home = open()
            .with_context(|| format!("could not use {} as the cache", location.display()))
            .help("set FORKSPEC_HOME to a folder on a local disk")?;
        if statvfs(&home.path).is_ok_and(|stat| stat.f_flag.contains(StatVfsMountFlags::NOEXEC)) {
            let path = home.path.display();
            return Err(problem!("{path} can't be the cache: it is mounted noexec")
                .help("set FORKSPEC_HOME to a folder in which programs may run"));
        }
        Ok(home)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// From now on no run can begin. Fails if one is under way.
    pub fn exclude_runs(&self) -> Result<()> {
        self.lock.try_lock().map_err(|_| {
            problem!("another forkspec is using {}", self.path.display())
                .help("try again when it has ended")
        })
    }

    /// Each with its size in bytes.
    pub fn parts(&self) -> Vec<(Part, u64)> {
        let mut seen = HashSet::new();
        let sizes = PARTS.map(|part| size(&self.path.join(part.entry), &mut seen));
        PARTS.into_iter().zip(sizes).collect()
    }

    /// Deletes every part. The disk must be unmounted.
    pub fn empty(&self) -> Result<()> {
        for path in PARTS.map(|part| self.path.join(part.entry)) {
            files::remove(&path).path_context("could not remove", &path)?;
        }
        Ok(())
    }
}

/// A folder that was never a cache may have an `images` of its own, which must not be deleted.
/// Ours are open to root alone.
fn refuse_foreign(location: &Path) -> Result<()> {
    let is_foreign = |entry: &&str| {
        let meta = location.join(entry).symlink_metadata();
        meta.is_ok_and(|meta| meta.uid() != 0 || meta.mode() & 0o077 != 0)
    };
    let mut entries = PARTS.iter().map(|part| part.entry).chain([MOUNT_POINT]);
    // The lock comes before any part, so it is looked for after them.
    match entries.find(is_foreign).filter(|_| !location.join(LOCK).exists()) {
        None => Ok(()),
        Some(entry) => Err(problem!(
            "{} can't be the cache: it has an entry {entry:?} that forkspec did not make",
            location.display()
        )
        .help("set FORKSPEC_HOME to a new or empty folder")),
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
