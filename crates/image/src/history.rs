//! What each service's last image was made from, to say why it is built again.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use forkspec_context::Project;
use forkspec_model::{Context, Logged};

use crate::{disk, records};

/// Under the images' folder: one file for each service of each project.
pub const FOLDER: &str = "history-1";

/// Digests, by the subject of "… changed".
pub type Parts = BTreeMap<String, String>;

pub struct History(PathBuf);

impl History {
    pub fn of(images: &Path, project: &Project, service: &str) -> Self {
        let name =
            disk::digest([project.root().as_os_str().as_encoded_bytes(), service.as_bytes()]);
        Self(images.join(FOLDER).join(name))
    }

    /// Notes what the image of `key` is made from. Gives the parts that differ from the last one's.
    pub fn advance(&self, key: &str, parts: impl FnOnce() -> Parts) -> Vec<String> {
        let stored = fs::read(&self.0).unwrap_or_default();
        let last = postcard::take_from_bytes::<&str>(&stored).ok();
        if last.is_some_and(|(last, _)| last == key) {
            records::mark_used(&self.0);
            return Vec::new();
        }
        let new = parts();
        // At worst the next build goes unexplained.
        let bytes = postcard::to_stdvec(&(key, &new)).context("can't list its inputs");
        bytes
            .and_then(|bytes| disk::write(&self.0, bytes, 0o644))
            .or_log("the next rebuild won't say why");
        let Some(old) = last.and_then(|(_, rest)| postcard::from_bytes::<Parts>(rest).ok()) else {
            return Vec::new();
        };
        let names = new.keys().chain(old.keys().filter(|name| !new.contains_key(*name)));
        names.filter(|name| old.get(*name) != new.get(*name)).cloned().collect()
    }
}
