//! What a build made of each function. A bundler works out calls ahead and puts in values that no
//! map tells of, so a function's compiled code can change though its source has not.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use forkspec_coverage::{Artifact, Script};
use serde::{Deserialize, Serialize};

use crate::baseline::key;
use crate::digest::Digest;
use crate::outline::Outline;

/// By the hash of some source: the hash of its compiled code. The same source may have several.
type Codes = BTreeMap<Digest, BTreeSet<Digest>>;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Compiled {
    /// Functions' bodies, by their file's key.
    bodies: BTreeMap<String, Codes>,
    /// All else. What is not from the project's files comes under the default hash.
    rest: Codes,
    /// The script's content, as its image's table has it.
    pub(crate) content: Digest,
    /// The same, less the names that a minifier may have dealt out.
    skeleton: Digest,
}

/// Where a script has other code for a source that is the same.
#[derive(Debug, PartialEq)]
pub enum Strays {
    /// The sources of those bodies, by their file's key.
    Bodies(BTreeMap<String, BTreeSet<Digest>>),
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
                // Even with no code, so that it shows when the only import comes or goes.
                parts.insert((path, 0), Vec::new());
                outline_of(path).map(|outline| (outline.clone(), outline.owners()))
            });
            let part = outline.as_ref().map_or(0, |(_, owners)| owners.at(byte));
            parts.entry((path, part)).or_default().extend(fragment.code);
        }
        let hash = |code: &[u8]| Digest::of(without_hashes(code));
        let text = without_hashes(script.text().as_bytes());
        let (content, skeleton) = (Digest::of(&text), skeleton(&text));
        let mut compiled = Self { content, skeleton, ..Self::default() };
        compiled.rest.insert(Digest::default(), [hash(&rest)].into());
        for ((path, part), code) in parts {
            let outline = outlines[path].as_ref().map(|(outline, _)| outline);
            let source = outline.map(|outline| outline.shape.tokens(part));
            let is_body = outline.is_some_and(|it| (1..=it.functions.len()).contains(&part));
            let same = match source.filter(|_| is_body) {
                Some(source) => {
                    let file = key(path.as_os_str().as_bytes());
                    compiled.bodies.entry(file).or_default().entry(source)
                }
                None => compiled.rest.entry(Digest::of_value(&(path, source))),
            };
            same.or_default().insert(hash(&code));
        }
        compiled
    }

    pub fn of_artifact(artifact: &Artifact) -> Self {
        let code = artifact.code.iter();
        let code = code.map(|(path, (text, code))| (Digest::of_value(&(path, text)), code));
        let all = code.chain([(Digest::default(), &artifact.rest)]);
        let rest = all.map(|(source, code)| (source, [Digest::of(code)].into())).collect();
        Self { rest, ..Self::default() }
    }

    /// Whether it has functions that were compiled from the file with this key.
    pub(crate) fn is_made_from(&self, file: &str) -> bool {
        self.bodies.contains_key(file)
    }

    /// Whether `new` differs only in its variables' names. Terser deals them out by how often each
    /// letter occurs, so another hash in a chunk is enough to change them.
    pub(crate) fn is_renamed_in(&self, new: &Self) -> bool {
        let is_script = self.skeleton != Digest::default();
        is_script && *self == Self { content: self.content, ..new.clone() }
    }

    /// None if `new` differs only in the code of what was edited.
    pub fn strays_in(&self, new: &Self) -> Option<Strays> {
        if !strays(&self.rest, &new.rest).is_empty() {
            return Some(Strays::Anywhere);
        }
        let files = self.bodies.iter().filter_map(|(file, old)| {
            let found = strays(old, new.bodies.get(file)?);
            (!found.is_empty()).then(|| (file.clone(), found))
        });
        Some(BTreeMap::from_iter(files)).filter(|files| !files.is_empty()).map(Strays::Bodies)
    }
}

fn strays(old: &Codes, new: &Codes) -> BTreeSet<Digest> {
    let differs = |(source, code): &(&Digest, &BTreeSet<_>)| {
        old.get(*source).is_some_and(|old| !code.is_subset(old))
    };
    new.iter().filter(differs).map(|(source, _)| *source).collect()
}

/// It can't tell a name from a word in a string, but the parts' codes have the strings.
fn skeleton(text: &[u8]) -> Digest {
    let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || b"_$".contains(byte);
    let mut kept = Vec::with_capacity(text.len());
    for run in text.chunk_by(|one, next| is_word(one) == is_word(next)) {
        let is_name = is_word(&run[0]) && !run[0].is_ascii_digit() && run.len() <= 2;
        let is_property = kept.ends_with(b".") && !kept.ends_with(b"...");
        kept.extend(if is_name && !is_property { b"_" } else { run });
    }
    Digest::of(kept)
}
