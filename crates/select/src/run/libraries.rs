//! Searches the packages that an image has.

use std::fs;
use std::path::{Path, PathBuf};

use regex::bytes::Regex;

const FOLDERS: [&str; 3] = ["node_modules", "site-packages", "dist-packages"];

/// The path in the image of a package's file that `is_code` and has a match. Links aren't followed,
/// since they may lead out of the image.
pub fn find(root: &Path, word: &Regex, is_code: &dyn Fn(&Path) -> bool) -> Option<PathBuf> {
    let mut rest = vec![(root.to_owned(), false)];
    while let Some((folder, is_in_package)) = rest.pop() {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let (path, Ok(kind)) = (entry.path(), entry.file_type()) else { continue };
            if kind.is_dir() {
                let is_packages = FOLDERS.iter().any(|name| path.ends_with(name));
                rest.push((path, is_in_package || is_packages));
            } else if is_in_package
                && kind.is_file()
                && is_code(&path)
                && !fs::read(&path).is_ok_and(|bytes| !word.is_match(&bytes))
            {
                return Some(Path::new("/").join(path.strip_prefix(root).ok()?));
            }
        }
    }
    None
}
