//! The hashes that a bundler puts in its files' names, and so in every file that refers to them.
//!
//! Each gets a label that the next build is likely to give it too, and paths and contents are
//! compared with the labels in place of the hashes. No two hashes share a label, so two builds that
//! then look the same differ only by a consistent renaming. A label that goes to another file next
//! time can only make more of them differ.

mod labels;
mod names;
mod next;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use aho_corasick::{AhoCorasick, MatchKind};

use crate::digest::Digest;
use crate::world::output_key;

/// A file that a build has made. It is no copy of one of the project's.
pub(crate) struct Built<'a> {
    pub path: &'a Path,
    pub content: Digest,
    pub read: Box<dyn Fn() -> Option<Vec<u8>> + 'a>,
}

/// By the hash: what it stands in, such as `/dist/index-#.js`. Several may have the same pattern.
type Patterns = BTreeMap<String, String>;

#[derive(Default)]
pub(crate) struct HashedNames {
    /// None if there is no hash.
    finder: Option<AhoCorasick>,
    labels: Vec<Vec<u8>>,
    /// What stands for each content that holds a hash.
    contents: HashMap<Digest, Digest>,
}

impl HashedNames {
    /// `written_by_hand` gives the paths and texts of the project's files. A hash that one of them
    /// holds is left as it is, since that reference won't follow it.
    pub fn find(built: &[Built], written_by_hand: impl Iterator<Item = Vec<u8>>) -> Self {
        let mut patterns = Patterns::new();
        let named = names::hashes_in(built.iter().map(|file| file.path));
        for (hash, pattern) in built.iter().flat_map(next::values).chain(named) {
            patterns.entry(hash).or_insert(pattern);
        }
        let Some(all) = finder(&patterns, MatchKind::Standard) else { return Self::default() };
        let hashes = Vec::from_iter(patterns.keys().cloned());
        for text in written_by_hand {
            for found in all.find_overlapping_iter(&text) {
                patterns.remove(&hashes[found.pattern()]);
            }
            if patterns.is_empty() {
                break;
            }
        }
        let Some(finder) = finder(&patterns, MatchKind::LeftmostLongest) else {
            return Self::default();
        };

        let texts = built.iter().filter(|file| names::may_refer(file.path)).filter_map(|file| {
            let bytes = (file.read)()?;
            let held = Vec::from_iter(finder.find_iter(&bytes).map(|it| it.pattern().as_usize()));
            (!held.is_empty()).then_some((file, held))
        });
        let texts = Vec::from_iter(texts);
        let labels = labels::deal(&patterns, &finder, &texts);
        // They are read again, since together they may be large.
        let contents = texts.iter().filter_map(|(file, _)| {
            let bytes = (file.read)()?;
            let bytes = next::without_sizes(file.path, &bytes).unwrap_or(bytes);
            Some((file.content, Digest::of(finder.replace_all_bytes(&bytes, &labels))))
        });
        Self { contents: contents.collect(), finder: Some(finder), labels }
    }

    /// Stands for a path in an image, whatever hash it has.
    pub fn key(&self, path: &Path) -> Vec<u8> {
        output_key(Path::new(OsStr::from_bytes(&self.replace(path.as_os_str().as_bytes()))))
    }

    /// Stands for a file's content, whatever hashes it holds.
    pub fn content(&self, content: Digest) -> Digest {
        self.contents.get(&content).copied().unwrap_or(content)
    }

    pub fn replace(&self, text: &[u8]) -> Vec<u8> {
        self.finder.as_ref().map_or(text.into(), |it| it.replace_all_bytes(text, &self.labels))
    }
}

fn finder(patterns: &Patterns, kind: MatchKind) -> Option<AhoCorasick> {
    let hashes = Some(patterns.keys()).filter(|hashes| hashes.len() > 0)?;
    AhoCorasick::builder().match_kind(kind).build(hashes).ok()
}
