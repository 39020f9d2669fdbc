//! What each service's last image was made from, to say why it is built again.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use forkspec_model::{Context, Logged};
use forkspec_toolbox::disk;

/// Under the images' folder: one file for each service of each project.
pub const FOLDER: &str = "history-1";

/// Digests, by the subject of "… changed".
pub type InputDigests = BTreeMap<String, String>;

/// Notes in `file` what the image of `key` is made from. Gives what differs from the last one.
pub fn advance(file: &Path, key: &str, inputs: impl FnOnce() -> InputDigests) -> Vec<String> {
    let stored = fs::read(file).unwrap_or_default();
    let last = postcard::take_from_bytes::<&str>(&stored).ok();
    if last.is_some_and(|(last, _)| last == key) {
        disk::mark_used(file);
        return Vec::new();
    }
    let new = inputs();
    // At worst the next build goes unexplained.
    let bytes = postcard::to_stdvec(&(key, &new)).context("can't list its inputs");
    bytes
        .and_then(|bytes| disk::write(file, bytes, 0o644))
        .or_log("the next rebuild won't say why");
    let Some(old) = last.and_then(|(_, rest)| postcard::from_bytes::<InputDigests>(rest).ok())
    else {
        return Vec::new();
    };
    let names = new.keys().chain(old.keys().filter(|name| !new.contains_key(*name)));
    names.filter(|name| old.get(*name) != new.get(*name)).cloned().collect()
}
