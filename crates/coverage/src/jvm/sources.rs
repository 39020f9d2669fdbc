//! Finds a class's source by what the class says of it: its package, and its file's name.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use sha2::{Digest, Sha256};

use crate::artifact::Hash;
use crate::origins::Origins;
use crate::text::Text;

pub const LANGUAGES: [&str; 4] = ["java", "kt", "scala", "groovy"];

/// By the package, with slashes, and then by the file's name.
#[derive(Default)]
pub struct Sources(BTreeMap<String, BTreeMap<String, Vec<Source>>>);

pub(super) struct Source {
    pub path: PathBuf,
    pub hash: Hash,
    /// Only of Java.
    pub text: Option<Text>,
}

impl Sources {
    pub fn new(origins: &Origins) -> Self {
        let mut sources = Self::default();
        for language in LANGUAGES {
            for path in origins.with_extension(language) {
                let Some((bytes, name)) = origins.read(path).zip(path.file_name()) else {
                    continue;
                };
                let package = package_of(&String::from_utf8_lossy(&bytes));
                let hash = Sha256::digest(&bytes).into();
                let text = String::from_utf8(bytes).ok().filter(|_| language == "java");
                let source = Source { path: path.clone(), hash, text: text.map(Text::new) };
                let files = sources.0.entry(package).or_default();
                files.entry(name.to_string_lossy().into()).or_default().push(source);
            }
        }
        sources
    }

    pub fn packages(&self) -> BTreeSet<String> {
        self.0.keys().cloned().collect()
    }

    pub(super) fn paths(&self) -> BTreeSet<PathBuf> {
        let all = self.0.values().flat_map(|files| files.values().flatten());
        all.map(|source| source.path.clone()).collect()
    }

    /// Whether a class at this path, in a jar or a folder, may be in one of the packages.
    pub(super) fn may_have(&self, path: &str) -> bool {
        let folder = path.rsplit_once('/').map_or("", |(folder, _)| folder);
        let ends = folder.match_indices('/').map(|(at, _)| &folder[at + 1..]);
        ends.chain([folder, ""]).any(|package| self.0.contains_key(package))
    }

    /// Each file that a class may have been compiled from.
    pub(super) fn of(&self, class: &str, file: &str) -> &[Source] {
        let package = class.rsplit_once('/').map_or("", |(package, _)| package);
        self.0.get(package).and_then(|files| files.get(file)).map_or(&[], Vec::as_slice)
    }
}

/// A wrong answer only leaves the file without coverage. Scala may give a package in pieces.
fn package_of(text: &str) -> String {
    let pieces = text.trim_start_matches('\u{feff}').lines().filter_map(|line| {
        let name = line.trim_start().strip_prefix("package ")?.split([';', '/']).next()?.trim();
        let is_name = name.chars().all(|it| it.is_alphanumeric() || "._$`".contains(it));
        is_name.then(|| name.replace('`', "").replace('.', "/"))
    });
    Vec::from_iter(pieces).join("/")
}
