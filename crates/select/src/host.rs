//! What a test runner on the host has read, and what those files hold now.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fmt;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::Path;

use forkspec_host::{Caller, settings};
use serde::{Deserialize, Serialize};

use crate::digest::Digest;

/// A larger file outside the project, such as a browser, counts by its size and its two ends.
const WHOLE_BYTES: u64 = 16 << 20;
const END_BYTES: usize = 1 << 20;

/// A path is relative to the project's root if it is in there.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum HostRead {
    File(String),
    Listing(String),
    /// Whether it exists, and whether it is a folder.
    Presence(String),
    /// Something whose digest the run gives. `what` is the subject of "… changed".
    Given {
        what: String,
        key: String,
    },
}

impl HostRead {
    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::File(path) | Self::Listing(path) | Self::Presence(path) => Some(path.as_ref()),
            Self::Given { .. } => None,
        }
    }

    /// Whether it is of the project's own, and not of a tool or a package.
    pub fn is_own(&self) -> bool {
        let is_package = |name| name == "node_modules" || name == "site-packages";
        self.path().is_none_or(|path| path.is_relative() && !path.iter().any(is_package))
    }

    /// It is read as the caller, who learns nothing new from the index.
    pub(crate) fn digest(&self, root: &Path) -> Digest {
        let Some(path) = self.path().map(|path| root.join(path)) else { return Digest::default() };
        let found = Caller::find().act(|| match self {
            Self::Listing(_) => {
                let names = fs::read_dir(&path)?.map(|entry| Ok(entry?.file_name()));
                Ok(Digest::of_value(&names.collect::<io::Result<BTreeSet<_>>>()?))
            }
            Self::File(_) if fs::metadata(&path)?.is_file() => self.content(&File::open(&path)?),
            _ => Ok(Digest::of_value(&fs::metadata(&path)?.is_dir())),
        });
        found.unwrap_or_else(|error| Digest::of(error.kind().to_string()))
    }

    fn content(&self, mut file: &File) -> io::Result<Digest> {
        let (size, mut bytes) = (file.metadata()?.len(), Vec::new());
        if size > WHOLE_BYTES && !self.is_own() {
            bytes.resize(2 * END_BYTES, 0);
            file.read_exact_at(&mut bytes[..END_BYTES], 0)?;
            file.read_exact_at(&mut bytes[END_BYTES..], size - END_BYTES as u64)?;
        } else {
            file.read_to_end(&mut bytes)?;
        }
        let variables = self.is_own().then(|| variables_named_in(&bytes));
        Ok(Digest::of_value(&(size, Digest::of(&bytes), variables)))
    }
}

/// The variables whose names are words of a text. Some libraries read them in any case.
pub fn variables_named_in(text: &[u8]) -> BTreeMap<Vec<u8>, Vec<u8>> {
    // A shell sets these for each command.
    const OF_THE_MOMENT: [&str; 4] = ["_", "PWD", "OLDPWD", "SHLVL"];
    let text = text.to_ascii_uppercase();
    let words = text.split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_');
    let words: HashSet<_> = words.collect();
    settings::all()
        .filter(|(name, _)| words.contains(name.to_ascii_uppercase().as_bytes()))
        .filter(|(name, _)| !OF_THE_MOMENT.iter().any(|it| name == *it))
        .map(|(name, value)| (name.into_encoded_bytes(), value.into_encoded_bytes()))
        .collect()
}

/// The subject of "… changed".
impl fmt::Display for HostRead {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::File(path) if self.is_own() => write!(f, "{path}, or a variable that it names,"),
            Self::File(path) => f.write_str(path),
            Self::Listing(path) => write!(f, "the list of files in ./{path}"),
            Self::Presence(path) => write!(f, "the presence of {path}"),
            Self::Given { what, .. } => f.write_str(what),
        }
    }
}
