//! The files that services opened, each known by a hash of its content, path or name.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use forkspec_host::digest;
use serde::{Deserialize, Serialize};

/// Stands for a file's content, path or name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Mark(u64);

/// The files that services opened during one step.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Touched {
    pub services: BTreeMap<String, Marks>,
    /// Why there may be more.
    pub unknown: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Marks {
    /// Real paths in the container, outside its volumes.
    pub paths: BTreeSet<Mark>,
    pub contents: BTreeSet<Mark>,
    /// Of files whose first content isn't known, as when the step has written to them.
    pub names: BTreeSet<Mark>,
}

impl Mark {
    /// `hash` begins as the content's SHA-256 does.
    pub fn of_hash(hash: &[u8; 8]) -> Self {
        Self(u64::from_be_bytes(*hash))
    }

    pub fn of(bytes: &[u8]) -> Self {
        Self(u64::from_str_radix(&digest::of(bytes)[..16], 16).expect("a digest is in hex"))
    }

    pub fn of_path(path: &Path) -> Self {
        Self::of(path.as_os_str().as_bytes())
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

impl Touched {
    pub fn is_empty(&self) -> bool {
        self.services.is_empty() && self.unknown.is_none()
    }

    pub fn add(&mut self, other: Self) {
        self.unknown = self.unknown.take().or(other.unknown);
        for (service, Marks { paths, contents, names }) in other.services {
            let own = self.services.entry(service).or_default();
            own.paths.extend(paths);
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
