//! Gives each hash a label. Most are told apart by the rest of their file's name. Of several such
//! as `index-#.js` or `#.js`, each is known by the file that first refers to it, and by its turn there.

use std::collections::{BTreeSet, HashMap};
use std::os::unix::ffi::OsStrExt;

use aho_corasick::AhoCorasick;

use super::{Built, Patterns};
use crate::digest::Digest;

/// `texts` are files, with the hashes that they hold, each by its place among the patterns. The
/// labels come in that order. A hash that nothing tells from another is its own label.
pub(super) fn deal(
    patterns: &Patterns,
    finder: &AhoCorasick,
    texts: &[(&Built, Vec<usize>)],
) -> Vec<Vec<u8>> {
    let pattern_of = Vec::from_iter(patterns.values());
    let mut counts = HashMap::<_, usize>::new();
    pattern_of.iter().for_each(|pattern| *counts.entry(pattern).or_default() += 1);
    let alone = pattern_of.iter().map(|it| (counts[it] == 1).then(|| label(Digest::of(it))));
    let mut labels = Vec::from_iter(alone);

    // A file has its turn once its own name has a label. Pages come first, since all else is
    // reached from them. A manifest may be sorted by the hashes, so those come last.
    let rank = |path: &[u8]| (path.ends_with(b".json"), !path.ends_with(b".html"));
    let (mut ready, mut waiting) = (BTreeSet::new(), HashMap::<usize, Vec<usize>>::new());
    let mut unplaced = Vec::from_iter(0..texts.len());
    loop {
        for at in unplaced.drain(..) {
            let path = texts[at].0.path.as_os_str().as_bytes();
            match labelled(path, finder, &labels) {
                Ok(name) => drop(ready.insert((rank(path), name, at))),
                Err(hash) => waiting.entry(hash).or_default().push(at),
            }
        }
        let Some((_, name, at)) = ready.pop_first() else { break };
        let mut turns = HashMap::<_, usize>::new();
        for &hash in &texts[at].1 {
            if labels[hash].is_some() {
                continue;
            }
            let turn = turns.entry(pattern_of[hash]).or_default();
            // Two images may have a file of one name.
            labels[hash] = std::iter::repeat_with(|| {
                *turn += 1;
                Some(label(Digest::of_value(&(pattern_of[hash], &name, *turn))))
            })
            .find(|new| !labels.contains(new))
            .flatten();
            unplaced.extend(waiting.remove(&hash).unwrap_or_default());
        }
    }
    let or_own = |(label, hash): (Option<_>, &String)| label.unwrap_or(hash.clone().into_bytes());
    labels.into_iter().zip(patterns.keys()).map(or_own).collect()
}

/// No path holds a NUL.
fn label(digest: Digest) -> Vec<u8> {
    [&[0][..], &digest.bytes()].concat()
}

/// Fails with a hash that has no label yet.
fn labelled(
    path: &[u8],
    finder: &AhoCorasick,
    labels: &[Option<Vec<u8>>],
) -> Result<Vec<u8>, usize> {
    let (mut name, mut from) = (Vec::new(), 0);
    for found in finder.find_iter(path) {
        let hash = found.pattern().as_usize();
        name.extend(&path[from..found.start()]);
        name.extend(labels[hash].as_ref().ok_or(hash)?);
        from = found.end();
    }
    name.extend(&path[from..]);
    Ok(name)
}
