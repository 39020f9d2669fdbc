//! The paths in URLs and source maps.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Component, Path, PathBuf};

/// The path of a URL. Text without a scheme is a path already.
pub fn path_of_url(url: &str) -> PathBuf {
    let Some((_, rest)) = url.split_once("://") else { return url.into() };
    let path = rest.find('/').map_or("", |start| &rest[start..]);
    decode(path.split(['?', '#']).next().unwrap_or_default())
}

pub(crate) fn decode(text: &str) -> PathBuf {
    OsString::from_vec(percent_encoding::percent_decode_str(text).collect()).into()
}

/// Where a path leads from the folder of a file.
pub(crate) fn beside(file: &Path, path: &Path) -> PathBuf {
    let mut joined = PathBuf::new();
    for component in file.parent().unwrap_or(file).join(path).components() {
        match component {
            Component::ParentDir => drop(joined.pop()),
            Component::CurDir => {}
            other => joined.push(other),
        }
    }
    joined
}
