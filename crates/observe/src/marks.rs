//! The files that services opened or looked for, each known by a hash of its content, path or name.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::ops::BitOrAssign;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use forkspec_host::digest;
use serde::{Deserialize, Serialize};

/// As the holder of a path: the project, of which a volume is a copy. No service has this name.
pub const PROJECT: &str = "";

/// Stands for a file's content, path or name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Mark(u64);

/// What services did with files during one step.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Touched {
    pub services: BTreeMap<String, Marks>,
    /// Why there may be more.
    pub unknown: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Marks {
    /// Real paths, whether or not a file is there. They are kept by their holder, which is the
    /// service whose image has them, or [`PROJECT`].
    pub paths: BTreeMap<String, BTreeMap<Mark, Touches>>,
    /// Of files that were opened.
    pub contents: BTreeSet<Mark>,
    /// Of files of which no more is known, as when a path leads through a descriptor.
    pub names: BTreeSet<Mark>,
}

/// One way to use a file. Those that tell most come first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Touch {
    Opened,
    /// It, or a folder above it, got a name under which its uses can't be followed.
    Moved,
    /// It is a folder, and its entries were read.
    Listed,
    /// Its size and its times were asked for.
    Examined,
    /// It was on a path that was looked up.
    Sought,
    /// Its folder was listed.
    InListing,
    /// It has the name of a file that was used.
    Namesake,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Touches(u8);

impl Mark {
    /// `hash` begins as the content's SHA-256 does.
    pub fn of_hash(hash: &[u8; 8]) -> Self {
        Self(u64::from_be_bytes(*hash))
    }

    pub fn of(bytes: &[u8]) -> Self {
        Self(digest::short(bytes))
    }

    pub fn of_path(path: &Path) -> Self {
        Self::of(without_version(path).as_os_str().as_bytes())
    }

    /// Stands for the same in one service only.
    #[must_use]
    pub fn within(self, service: &str) -> Self {
        Self(self.0 ^ Self::of(service.as_bytes()).0)
    }

    pub fn of_name(path: &Path) -> Self {
        Self::of(path.file_name().unwrap_or_default().as_bytes())
    }
}

/// Python keeps what it knows of a package in a folder such as `x-1.0.dist-info`. In an image, that
/// counts as the same folder in every version.
pub fn without_version(path: &Path) -> Cow<'_, Path> {
    const END: &[u8] = b".dist-info";
    let bytes = path.as_os_str().as_bytes();
    let find = || {
        let end = bytes.windows(END.len()).position(|part| part == END)?;
        let start = bytes[..end].iter().rposition(|byte| *byte == b'/')?;
        let version = start + bytes[start..end].iter().position(|byte| *byte == b'-')?;
        let is_whole = bytes.get(end + END.len()).is_none_or(|byte| *byte == b'/');
        is_whole.then(|| OsString::from_vec([&bytes[..version], &bytes[end..]].concat()))
    };
    path.is_absolute().then(find).flatten().map_or(path.into(), |it| Cow::Owned(it.into()))
}

impl Touches {
    pub const fn of(touches: &[Touch]) -> Self {
        match touches {
            [] => Self(0),
            [first, rest @ ..] => Self(1 << *first as u8 | Self::of(rest).0),
        }
    }

    pub fn has(self, touch: Touch) -> bool {
        self.0 & Self::of(&[touch]).0 != 0
    }
}

impl From<Touch> for Touches {
    fn from(touch: Touch) -> Self {
        Self::of(&[touch])
    }
}

impl BitOrAssign for Touches {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

impl Marks {
    pub fn note(&mut self, holder: &str, path: &Path, touch: Touch) {
        let paths = self.paths.entry(holder.into()).or_default();
        *paths.entry(Mark::of_path(path)).or_default() |= touch.into();
    }
}

impl Touched {
    pub fn is_empty(&self) -> bool {
        self.services.is_empty() && self.unknown.is_none()
    }

    pub fn add(&mut self, other: Self) {
        self.unknown = self.unknown.take().or(other.unknown);
        for (service, Marks { paths, contents, names }) in other.services {
            let own = self.services.entry(service).or_default();
            for (holder, paths) in paths {
                let own = own.paths.entry(holder).or_default();
                paths.into_iter().for_each(|(path, how)| *own.entry(path).or_default() |= how);
            }
            own.contents.extend(contents);
            own.names.extend(names);
        }
    }

    #[must_use]
    pub fn by(&self, services: &BTreeSet<String>) -> Self {
        let mut own = self.clone();
        own.services.retain(|name, _| services.contains(name));
        own
    }
}
