//! Some of a project's frozen files: a build context or a volume.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, lchown, symlink};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use forkspec_model::{Context, Result};
use rustix::fs::FileType;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::frozen::{Hash, Stat};

/// Containers have this many user and group ids.
const IDS: u32 = 65_536;

/// Every folder comes before what it holds. The top itself has the empty path.
#[derive(Debug, Default)]
pub struct FileSet(pub(crate) Vec<FileEntry>);

#[derive(Debug)]
pub(crate) struct FileEntry {
    pub path: PathBuf,
    pub stat: Stat,
    pub content: Content,
}

#[derive(Debug)]
pub(crate) enum Content {
    /// The copy may be a placeholder, if only the hash was needed.
    File {
        copy: PathBuf,
        hash: Hash,
    },
    Symlink(PathBuf),
    Folder,
}

/// By their paths in a [`FileSet`].
pub type Listing = BTreeMap<PathBuf, ListedFile>;

#[derive(Debug, Serialize, Deserialize)]
pub struct ListedFile {
    /// With its type.
    pub mode: u32,
    /// Of a file's content or a symlink's target.
    pub hash: Hash,
    pub modified: SystemTime,
    /// Where a file's content is, for as long as the run lasts.
    #[serde(skip)]
    pub copy: PathBuf,
}

impl ListedFile {
    pub fn is_file(&self) -> bool {
        FileType::from_raw_mode(self.mode).is_file()
    }

    pub fn is_folder(&self) -> bool {
        FileType::from_raw_mode(self.mode).is_dir()
    }

    pub fn is_symlink(&self) -> bool {
        FileType::from_raw_mode(self.mode).is_symlink()
    }

    /// Only a file's time counts.
    pub fn is_same(&self, other: &Self) -> bool {
        (self.mode, self.hash) == (other.mode, other.hash)
            && (!self.is_file() || self.modified == other.modified)
    }
}

impl Content {
    pub fn hash(&self) -> Hash {
        match self {
            Self::File { hash, .. } => *hash,
            Self::Symlink(target) => Sha256::digest(target.as_os_str().as_bytes()).into(),
            Self::Folder => Hash::default(),
        }
    }
}

impl FileSet {
    pub fn listing(&self) -> Listing {
        let list = |FileEntry { path, stat, content }: &FileEntry| {
            let mode = stat.file_type().as_raw_mode() | stat.permissions().mode();
            let copy = if let Content::File { copy, .. } = content { copy } else { Path::new("") };
            let (hash, modified) = (content.hash(), stat.modified());
            (path.clone(), ListedFile { mode, hash, modified, copy: copy.into() })
        };
        self.0.iter().map(list).collect()
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.0.iter().map(|entry| entry.path.as_path()).filter(|path| *path != Path::new(""))
    }

    /// A hex digest of the paths, modes and contents. Times and owners don't count.
    pub fn digest(&self) -> String {
        self.digest_where(|_| true)
    }

    pub(crate) fn digest_where(&self, counts: impl Fn(&FileEntry) -> bool) -> String {
        let mut digest = Sha256::new();
        for entry in self.0.iter().filter(|entry| counts(entry)) {
            let (kind, content) = match &entry.content {
                Content::File { hash, .. } => (b'f', &hash[..]),
                Content::Symlink(target) => (b'l', target.as_os_str().as_bytes()),
                Content::Folder => (b'd', &[][..]),
            };
            digest.update(entry.path.as_os_str().as_bytes());
            digest.update([0, kind]);
            digest.update(entry.stat.permissions().mode().to_le_bytes());
            digest.update(content);
            digest.update([0]);
        }
        format!("{:x}", digest.finalize())
    }

    /// Writes it all at `to`, which doesn't exist yet, with modes, times and owners.
    pub fn copy_to(&self, to: &Path) -> Result<()> {
        let target = |entry: &FileEntry| to.join(&entry.path).components().collect::<PathBuf>();
        let writing = |entry| format!("can't write {}", target(entry).display());
        if let Some(parent) = to.parent() {
            fs::create_dir_all(parent).path_context("can't make", parent)?;
        }
        for entry in &self.0 {
            entry.create(&target(entry)).with_context(|| writing(entry))?;
        }
        // Last and from the inside out, since filling a folder changes its time.
        for entry in self.0.iter().rev() {
            entry.stamp(&target(entry)).with_context(|| writing(entry))?;
        }
        Ok(())
    }
}

impl FileEntry {
    fn create(&self, at: &Path) -> io::Result<()> {
        match &self.content {
            Content::File { copy, .. } => {
                io::copy(&mut File::open(copy)?, &mut File::create_new(at)?).map(drop)
            }
            Content::Symlink(target) => symlink(target, at),
            Content::Folder => fs::create_dir(at),
        }
    }

    fn stamp(&self, at: &Path) -> io::Result<()> {
        let (user, group) = self.stat.owner;
        lchown(at, (user < IDS).then_some(user), (group < IDS).then_some(group))?;
        if !matches!(self.content, Content::Symlink(_)) {
            self.stat.stamp(&File::open(at)?)?;
        }
        Ok(())
    }
}
