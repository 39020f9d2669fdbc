//! The long strings that a replay of this run has already shown in full. Every page has the same
//! stylesheets and images, and to search them again could hide nothing that isn't out already.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};

/// A shorter string is as quick to search.
const LONG: usize = 1024;

#[derive(Default)]
pub struct Published {
    hasher: RandomState,
    hashes: HashSet<u64>,
}

impl Published {
    pub fn has(&self, text: &str) -> bool {
        text.len() >= LONG && self.hashes.contains(&self.hasher.hash_one(text))
    }

    pub fn add(&mut self, text: &str) {
        if text.len() >= LONG {
            self.hashes.insert(self.hasher.hash_one(text));
        }
    }
}
