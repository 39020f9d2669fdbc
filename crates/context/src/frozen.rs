//! What is known of the real files and of their frozen copy. Its index is a tree of [`Node`]s.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use forkspec_host::files;
use forkspec_model::{Context, Logged, Result};
use rustix::fs::{FileType, OFlags};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// In the folder of a frozen project.
pub const FILES: &str = "files";
pub const INDEX: &str = "tree";
pub const LATE: &str = "late";
pub const WITHHELD: &str = "withheld";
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
    pub size: u64,
    inode: u64,
    modified: (i64, i64),
    pub changed: (i64, i64),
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

    pub fn describes(&self, metadata: &Metadata) -> bool {
        *self == Self { settled: self.settled, ..Self::of(metadata, 0) }
    }

    pub fn modified(&self) -> SystemTime {
        let (seconds, nanos) = self.modified;
        UNIX_EPOCH + Duration::new(seconds.max(0).unsigned_abs(), nanos as u32)
    }

    /// Gives a copy its time and mode.
    pub fn stamp(&self, copy: &File) -> io::Result<()> {
        copy.set_modified(self.modified())?;
        copy.set_permissions(self.permissions())
    }

    pub fn file_type(&self) -> FileType {
        FileType::from_raw_mode(self.mode)
    }

    pub fn permissions(&self) -> Permissions {
        Permissions::from_mode(self.mode & 0o7777)
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Node {
    pub stat: Stat,
    pub kind: Kind,
}

impl Node {
    pub fn children(&self) -> Option<&BTreeMap<OsString, Node>> {
        match &self.kind {
            Kind::Folder(children) => Some(children),
            _ => None,
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Kind {
    File(Mutex<FileState>),
    Symlink(OsString),
    Folder(BTreeMap<OsString, Node>),
    /// Not in the frozen tree, and only read when a build or a volume asks.
    Late,
    /// A build secret. The frozen tree has a stand-in.
    Withheld,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct FileState {
    pub stored: CopyState,
    /// Known once something has asked for it.
    pub hash: Option<Hash>,
    /// It has changed under a run that wanted it.
    pub is_restless: bool,
    #[serde(skip)]
    pub is_used: bool,
    #[serde(skip)]
    pub held: Option<Vec<u8>>,
}

/// What the frozen tree has at a file's path.
#[derive(Debug, Default, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum CopyState {
    /// Or nothing that can be trusted.
    #[default]
    Nothing,
    /// A hole with the file's size, mode and time.
    Placeholder,
    Copy,
}

/// The project's real files.
#[derive(Debug)]
pub struct RealFiles {
    pub root: PathBuf,
    /// forkspec's own folders, which may lie inside the project.
    pub own: Vec<PathBuf>,
    /// Files that are never copied.
    pub withheld: BTreeSet<PathBuf>,
}

impl RealFiles {
    pub fn root_stat(&self) -> Result<Stat> {
        let metadata = self.root.metadata();
        Ok(Stat::of(&metadata.path_context("can't read", &self.root)?, 0))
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
        attempt().path_context("can't read", &real)
    }

    pub fn read_link(&self, path: &Path) -> Result<Option<OsString>> {
        let real = self.root.join(path);
        let target = unless_gone(fs::read_link(&real));
        Ok(target.path_context("can't read", &real)?.map(Into::into))
    }

    /// None if it is gone.
    pub fn open(&self, path: &Path) -> io::Result<Option<File>> {
        // It may have become a symlink or a FIFO since it was listed.
        let flags = (OFlags::NOFOLLOW | OFlags::NONBLOCK).bits() as i32;
        unless_gone(File::options().read(true).custom_flags(flags).open(self.root.join(path)))
    }
}

/// Gives the hash of the bytes that were copied. `size` is how many are expected.
pub fn copy_and_hash(mut from: impl Read, size: u64, to: &mut impl Write) -> io::Result<Hash> {
    let mut hash = Sha256::new();
    let mut buffer = vec![0; size.clamp(4096, 1 << 18) as usize];
    loop {
        let length = from.read(&mut buffer)?;
        if length == 0 {
            return Ok(hash.finalize().into());
        }
        hash.update(&buffer[..length]);
        to.write_all(&buffer[..length])?;
    }
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn unless_gone<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

pub fn remove(path: &Path) -> Result<()> {
    files::remove(path).path_context("can't remove", path)
}

/// An index that is missing, damaged or of another format is empty: all is frozen afresh.
pub fn load_index<T: DeserializeOwned + Default>(file: &Path) -> T {
    let bytes = fs::read(file).unwrap_or_default();
    let body = bytes.strip_prefix(INDEX_HEADER);
    body.and_then(|body| postcard::from_bytes(body).or_log("the project is frozen afresh"))
        .unwrap_or_default()
}

pub fn save_index(file: &Path, index: &impl Serialize) -> Result<()> {
    let writing = || format!("can't write {}", file.display());
    let bytes = postcard::to_extend(index, INDEX_HEADER.to_vec()).with_context(writing)?;
    files::replace(file, bytes).with_context(writing)
}

/// Relative to the root, with no symlink on the way.
pub fn load_withheld(folder: &Path) -> BTreeSet<PathBuf> {
    load_index::<Vec<OsString>>(&folder.join(WITHHELD)).into_iter().map(PathBuf::from).collect()
}
