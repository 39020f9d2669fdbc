//! What a build made of each function. A bundler works out calls ahead and puts in values that no
//! map tells of, so a function's compiled code can change though its source has not.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;
use std::sync::Arc;

use forkspec_coverage::{Artifact, Script};
use serde::{Deserialize, Serialize};

use crate::digest::Digest;
use crate::outline::Outline;

/// By the hash of a file's name and of the source of one of its parts: the hash of that part's
/// compiled code. Parts with the same source may have several.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Compiled(BTreeMap<Digest, BTreeSet<Digest>>);

impl Compiled {
    pub fn new(script: &Script, outline_of: &dyn Fn(&Path) -> Option<Arc<Outline>>) -> Self {
        let mut files = HashMap::new();
        let (mut parts, mut unmapped) = (HashMap::<_, Vec<u8>>::new(), Vec::new());
        for fragment in script.fragments() {
            let Some((path, byte)) = fragment.origin else {
                unmapped.extend(fragment.code);
                continue;
            };
            // A file with no outline counts whole.
            if let Some((_, owners)) = files.entry(path).or_insert_with(|| {
                outline_of(path).map(|outline| (outline.clone(), outline.owners()))
            }) {
                parts.entry((path, owners.at(byte))).or_default().extend(fragment.code);
            }
        }
        let mut compiled = BTreeMap::from([(Digest::default(), [Digest::of(unmapped)].into())]);
        for ((path, part), code) in parts {
            let source = files[path].as_ref().map(|(outline, _)| outline.shape.tokens(part));
            let same: &mut BTreeSet<_> =
                compiled.entry(Digest::of_value(&(path, source))).or_default();
            same.insert(Digest::of(code));
        }
        Self(compiled)
    }

    pub fn of_artifact(artifact: &Artifact) -> Self {
        let code = artifact.code.iter();
        let code = code.map(|(path, (text, code))| (Digest::of_value(&(path, text)), code));
        let all = code.chain([(Digest::default(), &artifact.rest)]);
        Self(all.map(|(source, code)| (source, [Digest::of(code)].into())).collect())
    }

    /// Whether `new` has other code for a source that is the same.
    pub fn strays_in(&self, new: &Self) -> bool {
        new.0
            .iter()
            .any(|(source, code)| self.0.get(source).is_some_and(|old| !code.is_subset(old)))
    }
}
