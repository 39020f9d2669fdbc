//! What a suite's code has learnt of the project's files.

use std::ffi::OsString;
use std::fmt;
use std::fs::{self, Metadata};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::any_name;
use crate::project::{MAX_SYMLINKS, Project};

/// Paths are relative to the project's root, which is the empty path. They are as the reader gave
/// them: they may be missing, or lead through symlinks.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Read {
    File(#[serde(with = "any_name")] PathBuf),
    Listing(#[serde(with = "any_name")] PathBuf),
    /// Whether it exists, and what `stat` says.
    Status(#[serde(with = "any_name")] PathBuf),
    /// When it was last changed, and who owns it.
    Times(#[serde(with = "any_name")] PathBuf),
    /// What was read is not known.
    Everything,
}

impl Read {
    /// Where the reader sees the project.
    pub const MOUNT: &str = "/project";

    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::File(path) | Self::Listing(path) | Self::Status(path) | Self::Times(path) => {
                Some(path)
            }
            Self::Everything => None,
        }
    }
}

/// The subject of "… changed".
impl fmt::Display for Read {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let path = self.path().unwrap_or(Path::new("")).to_string_lossy();
        let show = |c: char| if c.is_control() { c.escape_debug().collect() } else { c.into() };
        let path: String = path.chars().map::<String, _>(show).collect();
        match self {
            Self::Everything => f.write_str("a file of the project"),
            Self::Listing(_) if path.is_empty() => f.write_str("the list of files in the root"),
            Self::Listing(_) => write!(f, "the list of files in {path}/"),
            Self::Times(_) if !path.is_empty() => write!(f, "the time or owner of {path}"),
            _ if path.is_empty() => f.write_str("the project's root"),
            _ => f.write_str(&path),
        }
    }
}

impl Project {
    /// Changes whenever what the reader learnt could. Times and owners differ from one checkout
    /// to the next, so they count only where they were looked at.
    pub fn digest_of(&self, read: &Read) -> String {
        let mut facts = Facts { project: self, digest: Sha256::new() };
        // What a reader made of a refused open must never be taken for what it makes of the file.
        if self.check_opens().is_err() {
            facts.add(format!("{:?}", SystemTime::now()));
        }
        match (read, read.path().and_then(|path| facts.follow(path))) {
            (Read::Everything, _) => facts.tree(Path::new("")),
            (_, None) => facts.add("missing"),
            (Read::File(_), Some((path, metadata))) => facts.content(&path, &metadata),
            (Read::Status(_), Some((_, metadata))) => facts.status(&metadata),
            (Read::Times(_), Some((_, found))) => {
                facts.add(format!("{:?}", (found.modified().ok(), found.uid(), found.gid())));
            }
            (Read::Listing(_), Some((path, metadata))) => {
                facts.add(kind(&metadata));
                for (name, metadata) in facts.entries(&path) {
                    facts.add(name.as_bytes());
                    facts.add(kind(&metadata));
                }
            }
        }
        format!("{:x}", facts.digest.finalize())
    }
}

/// Taken from the frozen tree, which is what the reader has mounted. No file is opened.
struct Facts<'a> {
    project: &'a Project,
    digest: Sha256,
}

impl Facts<'_> {
    fn add(&mut self, fact: impl AsRef<[u8]>) {
        self.digest.update((fact.as_ref().len() as u64).to_le_bytes());
        self.digest.update(fact);
    }

    /// Follows `path` as the reader's kernel would. Each symlink on the way is a fact.
    fn follow(&mut self, path: &Path) -> Option<(PathBuf, Metadata)> {
        let (mut here, mut rest) = (PathBuf::from(Read::MOUNT), path.to_owned());
        let mut links = 0;
        loop {
            let mut components = rest.components();
            let Some(next) = components.next() else { break };
            let mut after = components.as_path().to_owned();
            match next {
                Component::RootDir => here = "/".into(),
                Component::ParentDir => drop(here.pop()),
                Component::Normal(name) => {
                    here.push(name);
                    let copy = self.project.files().join(here.strip_prefix(Read::MOUNT).ok()?);
                    let metadata = copy.symlink_metadata().ok()?;
                    if metadata.is_symlink() {
                        let target = fs::read_link(copy).ok()?;
                        self.add(here.as_os_str().as_bytes());
                        self.add(target.as_os_str().as_bytes());
                        links += 1;
                        if links > MAX_SYMLINKS {
                            return None;
                        }
                        here.pop();
                        after = target.join(after);
                    } else if !metadata.is_dir() && after.components().next().is_some() {
                        self.add("not a folder");
                        return None;
                    }
                }
                _ => {}
            }
            rest = after;
        }
        let path = here.strip_prefix(Read::MOUNT).ok()?;
        Some((path.to_owned(), self.project.files().join(path).symlink_metadata().ok()?))
    }

    fn entries(&self, folder: &Path) -> Vec<(OsString, Metadata)> {
        let entries = fs::read_dir(self.project.files().join(folder)).into_iter().flatten();
        let mut entries: Vec<_> = entries
            .flatten()
            .filter_map(|entry| Some((entry.file_name(), entry.metadata().ok()?)))
            .collect();
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        entries
    }

    fn status(&mut self, metadata: &Metadata) {
        self.add(metadata.mode().to_le_bytes());
        // A folder's size depends on the file system.
        self.add(if metadata.is_dir() { 0 } else { metadata.size() }.to_le_bytes());
    }

    fn content(&mut self, path: &Path, metadata: &Metadata) {
        self.add(kind(metadata));
        if metadata.is_symlink() {
            let target = fs::read_link(self.project.files().join(path)).unwrap_or_default();
            self.add(target.as_os_str().as_bytes());
        } else if let Some(file) = self.project.tree.file(path) {
            self.add(self.project.tree.hash(&file));
        }
    }

    fn tree(&mut self, folder: &Path) {
        for (name, metadata) in self.entries(folder) {
            let path = folder.join(name);
            self.add(path.as_os_str().as_bytes());
            self.status(&metadata);
            self.content(&path, &metadata);
            if metadata.is_dir() {
                self.tree(&path);
            }
        }
    }
}

fn kind(metadata: &Metadata) -> &'static str {
    match (metadata.is_dir(), metadata.is_symlink()) {
        (true, _) => "folder",
        (_, true) => "symlink",
        _ => "file",
    }
}
