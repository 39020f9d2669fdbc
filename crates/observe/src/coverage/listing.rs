//! The files in an image or a volume that are copies of the project's.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use forkspec_coverage::Origins;

use super::root::Root;

pub const SCRIPTS: [&str; 8] = ["js", "mjs", "cjs", "jsx", "ts", "mts", "cts", "tsx"];

#[derive(Default)]
pub struct Listing {
    /// For a path in the container: the project's files that have its content.
    pub copies: BTreeMap<PathBuf, Vec<PathBuf>>,
    /// What a browser might be sent, with sizes.
    pub scripts: Vec<(PathBuf, u64)>,
}

impl Listing {
    pub fn add(&mut self, root: &Root, top: &Path, origins: &Origins) {
        for (path, size) in root.walk(top, &|_| true) {
            if has_extension(&path, &SCRIPTS[..3]) {
                self.scripts.push((path.clone(), size));
            }
            let content = origins.has_size(size).then(|| root.read(&path)).flatten();
            let same = content.map(|content| origins.by_content(&content, &path));
            self.copies.extend(same.filter(|same| !same.is_empty()).map(|same| (path, same)));
        }
    }
}

pub fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|own| extensions.iter().any(|extension| own == *extension))
}

/// As in the hook, which watches no such file unless it is told that it is the project's.
pub fn is_library(path: &Path) -> bool {
    let path = path.to_string_lossy();
    ["/site-packages/", "/dist-packages/", "/lib/python3"].iter().any(|part| path.contains(part))
}
