//! A list of files with their hashes, stored in pieces. Two lists that differ in a few files share
//! most pieces, and only the others are read to compare them.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use crate::blobs::{Blobs, Damaged};
use crate::digest::Digest;

/// How many files a piece has, on average.
const PIECE: u32 = 128;
const TYPE_BITS: u64 = 0o170_000;

/// Paths are bytes, since a name need not be UTF-8.
pub type Files = BTreeMap<Vec<u8>, FileFacts>;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileFacts {
    pub content: Digest,
    /// Its type and permissions, and whatever else must stay the same.
    pub mode: u64,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Table(pub(crate) Vec<Digest>);

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Change {
    pub path: Vec<u8>,
    pub old: Option<FileFacts>,
    pub new: Option<FileFacts>,
}

/// Written in one step, where a `Vec<u8>` would go byte by byte.
struct Bytes<'a>(&'a [u8]);

impl Serialize for Bytes<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(self.0)
    }
}

impl FileFacts {
    pub(crate) fn is_plain(&self) -> bool {
        self.mode & TYPE_BITS == 0o100_000
    }

    pub(crate) fn is_folder(&self) -> bool {
        self.mode & TYPE_BITS == 0o040_000
    }

    pub(crate) fn is_link(&self) -> bool {
        self.mode & TYPE_BITS == 0o120_000
    }

    /// Whether it is a plain file that isn't empty, so that its copies can be told by their content.
    pub(crate) fn is_telling(&self) -> bool {
        static EMPTY: LazyLock<Digest> = LazyLock::new(|| Digest::of(""));
        self.is_plain() && self.content != *EMPTY
    }
}

impl Table {
    pub fn new(files: &Files, blobs: &mut Blobs) -> Self {
        let files: Vec<_> = files.iter().map(|(path, entry)| (Bytes(path), entry)).collect();
        // The path alone says where a piece ends, so an added file moves no other piece's end.
        let is_last = |path: &[u8]| {
            let mix = |hash: u32, byte: &u8| (hash ^ u32::from(*byte)).wrapping_mul(0x0100_0193);
            (path.iter().fold(0x811c_9dc5, mix) >> 8) % PIECE == 0
        };
        let pieces = files.split_inclusive(|(path, _)| is_last(path.0));
        Self(pieces.map(|piece| blobs.put(&piece, &[])).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// In the order of their paths.
    pub(crate) fn changes(&self, new: &Table, blobs: &Blobs) -> Result<Vec<Change>, Damaged> {
        Ok(Change::between(self.files_apart_from(new, blobs)?, new.files_apart_from(self, blobs)?))
    }

    pub(crate) fn files(&self, blobs: &Blobs) -> Result<Files, Damaged> {
        self.files_apart_from(&Table::default(), blobs)
    }

    fn files_apart_from(&self, other: &Table, blobs: &Blobs) -> Result<Files, Damaged> {
        let shared: HashSet<_> = other.0.iter().collect();
        let mut files = Files::new();
        for piece in self.0.iter().filter(|piece| !shared.contains(piece)) {
            files.extend(blobs.get::<Vec<(Vec<u8>, FileFacts)>>(*piece)?);
        }
        Ok(files)
    }
}

impl Change {
    pub fn between(old: Files, mut new: Files) -> Vec<Self> {
        let mut changes = Vec::new();
        for (path, old) in old {
            let (old, new) = (Some(old), new.remove(&path));
            changes.extend((old != new).then_some(Self { path, old, new }));
        }
        changes.extend(new.into_iter().map(|(path, new)| Self { path, old: None, new: Some(new) }));
        changes.sort_by(|one, other| one.path.cmp(&other.path));
        changes
    }

    /// Whether it is a file before and after, and only its content differs.
    pub fn is_edit(&self) -> bool {
        self.old.zip(self.new).is_some_and(|(old, new)| old.mode == new.mode)
    }

    /// Whether it is of one type before and after.
    pub fn keeps_type(&self) -> bool {
        self.old.zip(self.new).is_some_and(|(old, new)| (old.mode ^ new.mode) & TYPE_BITS == 0)
    }

    pub fn contents(&self) -> [Option<Digest>; 2] {
        [self.old, self.new].map(|facts| facts.map(|it| it.content))
    }

    /// Whether a link is gone or has another target. The kernel follows some unseen, as on the way
    /// to a program's loader. A mode of 0 stands for a link on the way to a volume's source.
    pub fn leads_elsewhere(&self) -> bool {
        self.old.is_some_and(|old| old.is_link())
            || self.old.iter().chain(&self.new).any(|it| it.mode == 0)
    }

    /// Whether it is of one of the project's folders.
    pub fn is_of_folder(&self) -> bool {
        self.path.ends_with(b"/")
    }

    /// Of one of the project's files or folders.
    pub fn source(&self) -> &Path {
        Path::new(OsStr::from_bytes(self.path.strip_suffix(b"/").unwrap_or(&self.path)))
    }

    pub fn describe(&self) -> String {
        let verb = match (self.old, self.new) {
            (None, _) => "was added",
            (_, None) => "was removed",
            _ => "changed",
        };
        format!("{} {verb}", String::from_utf8_lossy(&self.path))
    }
}
