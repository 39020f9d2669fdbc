//! What a build made of each function. A bundler works out calls ahead and puts in values that no
//! map tells of, so a function's compiled code can change though its source has not.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use forkspec_coverage::Script;
use serde::{Deserialize, Serialize};

use crate::baseline::key;
use crate::digest::Digest;
use crate::outline::Outline;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Compiled {
    /// By a file's key and the source of one of its parts: the hash of that part's compiled code.
    /// Parts with the same source may have several. A file with no outline is one part.
    files: BTreeMap<String, BTreeMap<Digest, BTreeSet<Digest>>>,
    /// Its modules in their order, and the code that is not from the project's.
    rest: Digest,
}

/// Where a script has other code for a source that is the same.
#[derive(Debug, PartialEq)]
pub enum Strays {
    /// The sources of those parts, by their file's key.
    Parts(BTreeMap<String, BTreeSet<Digest>>),
    Anywhere,
}

impl Compiled {
    /// `without_hashes` takes the build's hashed names out of some code.
    pub fn new(
        script: &Script,
        outline_of: &dyn Fn(&Path) -> Option<Arc<Outline>>,
        without_hashes: &dyn Fn(&[u8]) -> Vec<u8>,
    ) -> Self {
        let mut outlines = HashMap::new();
        let (mut parts, mut rest) = (HashMap::<_, Vec<u8>>::new(), script.modules().to_vec());
        for fragment in script.fragments() {
            let Some((path, byte)) = fragment.origin else {
                rest.extend(fragment.code);
                continue;
            };
            let outline = outlines.entry(path).or_insert_with(|| {
                outline_of(path).map(|outline| (outline.clone(), outline.owners()))
            });
            let part = outline.as_ref().map_or(0, |(_, owners)| owners.at(byte));
            parts.entry((path, part)).or_default().extend(fragment.code);
        }
        let mut compiled = Self { rest: Digest::of(without_hashes(&rest)), ..Self::default() };
        for ((path, part), code) in parts {
            let source = outlines[path].as_ref().map(|(outline, _)| outline.shape.tokens(part));
            let file = compiled.files.entry(key(path.as_os_str().as_bytes())).or_default();
            let same = file.entry(source.unwrap_or_default()).or_default();
            same.insert(Digest::of(without_hashes(&code)));
        }
        compiled
    }

    /// None if `new` differs only in the code of what was edited.
    pub fn strays_in(&self, new: &Self) -> Option<Strays> {
        if self.rest != new.rest {
            return Some(Strays::Anywhere);
        }
        let mut strays = BTreeMap::<_, BTreeSet<_>>::new();
        for (file, parts) in &new.files {
            for (source, code) in parts {
                let old = self.files.get(file).and_then(|parts| parts.get(source));
                if old.is_some_and(|old| !code.is_subset(old)) {
                    strays.entry(file.clone()).or_default().insert(*source);
                }
            }
        }
        (!strays.is_empty()).then_some(Strays::Parts(strays))
    }
}
