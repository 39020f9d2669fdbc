//! Bringing the frozen copy up to date. Its index is a tree of [`Node`]s.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use forkspec_model::{Context, Logged, Result};
use rustix::fs::{FileType, OFlags};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::provisional::Journal;
use crate::withheld::STAND_IN;

/// In the folder of a frozen project.
pub const FILES: &str = "files";
pub const INDEX: &str = "index";
const INDEX_HEADER: &[u8] = b"forkspec index 1\n";

/// The coarsest clock that a file system is taken to have, in seconds.
const TICK: i64 = 2;

/// Folders that change all the time, and that nothing gets unless it names them.
pub const PRIVATE: [&str; 2] = [".git", ".forkspec"];

pub type Hash = [u8; 32];

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stat {
    mode: u32,
    pub owner: (u32, u32),
    size: u64,
    inode: u64,
    modified: (i64, i64),
    changed: (i64, i64),
    /// It had last changed so long ago that any later edit must alter `changed`.
    settled: bool,
}

impl Stat {
    fn of(metadata: &Metadata, now: i64) -> Self {
        Self {
            mode: metadata.mode(),
            owner: (metadata.uid(), metadata.gid()),
            size: metadata.size(),
            inode: metadata.ino(),
            modified: (metadata.mtime(), metadata.mtime_nsec()),
            changed: (metadata.ctime(), metadata.ctime_nsec()),
            settled: metadata.ctime() + TICK < now,
        }
    }

    pub fn vouches_for(&self, current: &Stat) -> bool {
        self.settled && self == current
    }

    pub fn file_type(&self) -> FileType {
        FileType::from_raw_mode(self.mode)
    }

    pub fn permissions(&self) -> Permissions {
        Permissions::from_mode(self.mode & 0o7777)
    }

    pub fn modified(&self) -> SystemTime {
        let (seconds, nanos) = self.modified;
        UNIX_EPOCH + Duration::new(seconds.max(0).unsigned_abs(), nanos as u32)
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Node {
    pub stat: Stat,
    pub kind: Kind,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Kind {
    File(Hash),
    Symlink(OsString),
    Folder(BTreeMap<OsString, Node>),
    /// Not in the frozen tree, and only read when a build or a volume asks.
    Late,
    /// A build secret. The frozen tree has a stand-in.
    Withheld,
}

/// The project's real files.
#[derive(Debug)]
pub struct Source {
    pub root: PathBuf,
    /// forkspec's own folders, which may lie inside the project.
    pub own: Vec<PathBuf>,
    /// Files that are never copied.
    pub withheld: BTreeSet<PathBuf>,
}

impl Source {
    pub fn root_stat(&self) -> Result<Stat> {
        let metadata = self.root.metadata();
        Ok(Stat::of(&metadata.with_context(|| format!("can't read {}", self.root.display()))?, 0))
    }

    /// The files, folders and symlinks in one folder.
    pub fn list(&self, folder: &Path) -> Result<BTreeMap<OsString, Stat>> {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |t| t.as_secs() as i64);
        let real = self.root.join(folder);
        let attempt = || -> io::Result<_> {
            let mut found = BTreeMap::new();
            for entry in unless_gone(fs::read_dir(&real))?.into_iter().flatten() {
                let entry = entry?;
                let Some(metadata) = unless_gone(entry.metadata())? else { continue };
                let is_wanted = metadata.is_file()
                    || metadata.is_symlink()
                    || metadata.is_dir() && !self.own.contains(&entry.path());
                if is_wanted {
                    found.insert(entry.file_name(), Stat::of(&metadata, now));
                }
            }
            Ok(found)
        };
        attempt().with_context(|| format!("can't read {}", real.display()))
    }

    pub fn read_link(&self, path: &Path) -> Result<Option<OsString>> {
        let real = self.root.join(path);
        let target = unless_gone(fs::read_link(&real));
        Ok(target.with_context(|| format!("can't read {}", real.display()))?.map(Into::into))
    }

    /// Copies a file to a new path, and hashes the bytes that were copied. None if it is gone.
    pub fn copy(&self, path: &Path, stat: &Stat, to: &Path) -> Result<Option<Hash>> {
        let real = self.root.join(path);
        let attempt = || -> io::Result<_> {
            // It may have become a symlink or a FIFO since it was listed.
            let flags = (OFlags::NOFOLLOW | OFlags::NONBLOCK).bits() as i32;
            let opened = File::options().read(true).custom_flags(flags).open(&real);
            let Some(mut from) = unless_gone(opened)? else { return Ok(None) };
            let mut copy = File::create_new(to)?;
            let mut hash = Sha256::new();
            let mut buffer = vec![0; stat.size.clamp(4096, 1 << 18) as usize];
            loop {
                let length = from.read(&mut buffer)?;
                if length == 0 {
                    break;
                }
                hash.update(&buffer[..length]);
                copy.write_all(&buffer[..length])?;
            }
            copy.set_modified(stat.modified())?;
            copy.set_permissions(stat.permissions())?;
            Ok(Some(hash.finalize().into()))
        };
        attempt().with_context(|| format!("can't copy {} to the cache", real.display()))
    }
}

pub struct Update<'a> {
    pub source: &'a Source,
    pub files: &'a Path,
    pub suite: &'a str,
    pub journal: Journal,
    pub changed: bool,
}

impl Update<'_> {
    /// Makes the copy of a folder match the real one, trusting `old` where a stat vouches for it.
    /// If a run is killed halfway, whatever it touched still disagrees with the old index.
    pub fn folder(
        &mut self,
        path: &Path,
        mut old: BTreeMap<OsString, Node>,
        same_names: bool,
    ) -> Result<BTreeMap<OsString, Node>> {
        let listing = self.source.list(path)?;
        if !same_names {
            let copy = self.files.join(path);
            let copies =
                fs::read_dir(&copy).with_context(|| format!("can't read {}", copy.display()))?;
            for entry in copies.flatten().filter(|entry| !listing.contains_key(&entry.file_name()))
            {
                remove(&entry.path())?;
            }
        }
        let mut new = BTreeMap::new();
        for (name, stat) in listing {
            if let Some(kind) = self.node(&path.join(&name), &stat, old.remove(&name))? {
                new.insert(name, Node { stat, kind });
            }
        }
        self.changed |= !old.is_empty();
        Ok(new)
    }

    fn node(&mut self, path: &Path, stat: &Stat, old: Option<Node>) -> Result<Option<Kind>> {
        let copy = self.files.join(path);
        let writing = || format!("can't write {}", copy.display());
        let was_withheld = matches!(old, Some(Node { kind: Kind::Withheld, .. }));
        if stat.file_type().is_file() && self.source.withheld.contains(path) {
            self.changed |= !was_withheld;
            remove(&copy)?;
            fs::write(&copy, STAND_IN).with_context(writing)?;
            fs::set_permissions(&copy, stat.permissions()).with_context(writing)?;
            return Ok(Some(Kind::Withheld));
        }
        let is_same = !was_withheld && old.as_ref().is_some_and(|old| old.stat.vouches_for(stat));
        let old = old.map(|old| old.kind);
        if self.is_late(path, stat) {
            self.changed |= !matches!(old, Some(Kind::Late));
            remove(&copy)?;
            return Ok(Some(Kind::Late));
        }
        self.changed |= !is_same;
        if stat.file_type().is_dir() {
            let is_same = is_same && matches!(old, Some(Kind::Folder(_)));
            let is_there = is_same || copy.symlink_metadata().is_ok_and(|there| there.is_dir());
            if !is_there {
                remove(&copy)?;
                fs::create_dir(&copy).with_context(writing)?;
            }
            if !is_same {
                fs::set_permissions(&copy, stat.permissions()).with_context(writing)?;
            }
            let children = match old {
                Some(Kind::Folder(children)) if is_there => children,
                _ => BTreeMap::new(),
            };
            return self
                .folder(path, children, is_same)
                .map(|children| Some(Kind::Folder(children)));
        }
        if is_same {
            return Ok(old);
        }
        remove(&copy)?;
        if stat.file_type().is_file() {
            self.journal.note(path)?;
            return Ok(self.source.copy(path, stat, &copy)?.map(Kind::File));
        }
        let Some(target) = self.source.read_link(path)? else { return Ok(None) };
        symlink(&target, &copy).with_context(writing)?;
        Ok(Some(Kind::Symlink(target)))
    }

    /// A cache, such as Cargo's `target/`, may hold gigabytes that nothing asks for.
    fn is_late(&self, path: &Path, stat: &Stat) -> bool {
        let is_cache = || {
            stat.file_type().is_dir()
                && !path.starts_with(self.suite)
                && self.source.root.join(path).join("CACHEDIR.TAG").is_file()
        };
        PRIVATE.iter().any(|name| path.ends_with(name)) || is_cache()
    }
}

fn unless_gone<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

pub fn remove(path: &Path) -> Result<()> {
    let removed = match path.symlink_metadata() {
        Ok(metadata) if metadata.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    };
    removed.with_context(|| format!("can't remove {}", path.display()))
}

/// An index that is missing, damaged or of another format is empty: all is copied afresh.
pub fn load_index<T: DeserializeOwned + Default>(file: &Path) -> T {
    let bytes = fs::read(file).unwrap_or_default();
    let body = bytes.strip_prefix(INDEX_HEADER);
    body.and_then(|body| postcard::from_bytes(body).or_log("the project is copied afresh"))
        .unwrap_or_default()
}

pub fn save_index(file: &Path, index: &impl Serialize) -> Result<()> {
    let writing = || format!("can't write {}", file.display());
    let bytes = postcard::to_extend(index, INDEX_HEADER.to_vec()).with_context(writing)?;
    let unfinished = file.with_extension("unfinished");
    fs::write(&unfinished, bytes).and_then(|()| fs::rename(&unfinished, file)).with_context(writing)
}
