//! Values that are kept under their own hash, so that tests and runs share what they have in common.

use std::collections::HashMap;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::digest::{Digest, encode};

#[derive(Debug, Clone, Default)]
pub struct Blobs(pub(crate) HashMap<Digest, Vec<u8>>);

/// A part of the index is missing or can't be read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Damaged;

impl Blobs {
    pub fn extend(&mut self, more: Self) {
        self.0.extend(more.0);
    }

    /// `links` are the blobs that the value names. They are kept for as long as it is.
    pub(crate) fn put(&mut self, value: &impl Serialize, links: &[Digest]) -> Digest {
        let bytes = encode(&(links, value));
        let digest = Digest::of(&bytes);
        self.0.insert(digest, bytes);
        digest
    }

    pub(crate) fn get<T: DeserializeOwned>(&self, digest: Digest) -> Result<T, Damaged> {
        let (_, value) = split(self.0.get(&digest).ok_or(Damaged)?)?;
        postcard::from_bytes(value).map_err(|_| Damaged)
    }
}

/// A blob's links, and its value.
pub(crate) fn split(bytes: &[u8]) -> Result<(Vec<Digest>, &[u8]), Damaged> {
    postcard::take_from_bytes(bytes).map_err(|_| Damaged)
}
