//! What a compiler made of the project's files, in a form that tells two builds apart.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use sha2::{Digest, Sha256};

pub type Hash = [u8; 32];

/// A Go program, a jar or a class file.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Artifact {
    /// The project's files whose edits may account for a change in it.
    pub sources: BTreeSet<PathBuf>,
    /// For a source whose code can be told from the others': the hash of its text, and of that code.
    pub code: BTreeMap<PathBuf, (Hash, Hash)>,
    /// Of all that an edit to a function's body must leave as it is.
    pub rest: Hash,
}

/// Adds a piece so that it can't be mistaken for two, or for part of another.
pub(crate) fn add(hasher: &mut Sha256, piece: impl AsRef<[u8]>) {
    hasher.update((piece.as_ref().len() as u64).to_le_bytes());
    hasher.update(piece);
}
