//! SHA-256, in hex.

use serde::Serialize;
use sha2::{Digest, Sha256};

pub fn of(bytes: impl AsRef<[u8]>) -> String {
    format!("{:x}", Sha256::digest(bytes))
}

/// Its first eight bytes, as a number.
pub fn short(bytes: impl AsRef<[u8]>) -> u64 {
    u64::from_be_bytes(*Sha256::digest(bytes).first_chunk().expect("it is longer"))
}

/// `["ab", "c"]` and `["a", "bc"]` differ.
pub fn of_list(parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> String {
    let mut hash = Sha256::new();
    for part in parts {
        hash.update((part.as_ref().len() as u64).to_le_bytes());
        hash.update(part);
    }
    format!("{:x}", hash.finalize())
}

/// Of its JSON, so every field counts.
pub fn of_value(value: &impl Serialize) -> String {
    of(serde_json::to_vec(value).expect("plain data can be written to memory"))
}
