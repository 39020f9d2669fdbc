//! Finds the project file that a copy was made from.

use std::collections::{BTreeSet, HashMap};
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex};

use sha2::{Digest, Sha256};

type ByContent = HashMap<[u8; 32], Vec<PathBuf>>;
type Hasher = Box<dyn Fn(&Path) -> Option<[u8; 32]> + Send + Sync>;

/// A project's files. Only those that have the size of something asked about are ever read.
pub struct Origins {
    root: PathBuf,
    by_size: HashMap<u64, Vec<PathBuf>>,
    by_name: HashMap<OsString, Vec<PathBuf>>,
    hashed: Mutex<HashMap<u64, Arc<ByContent>>>,
    hasher: Hasher,
}

impl Origins {
    /// A file whose name is not UTF-8 is left out, so it is never covered.
    pub fn new(root: &Path) -> Self {
        let (by_size, by_name, hashed) = Default::default();
        let own = root.to_owned();
        let hasher: Hasher =
            Box::new(move |path| Some(Sha256::digest(fs::read(own.join(path)).ok()?).into()));
        let mut origins = Self { root: root.into(), by_size, by_name, hashed, hasher };
        let mut folders = vec![PathBuf::new()];
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(root.join(&folder)).into_iter().flatten().flatten() {
                let path = folder.join(entry.file_name());
                match entry.metadata() {
                    Ok(metadata) if metadata.is_dir() => folders.push(path),
                    Ok(metadata) if metadata.is_file() && path.to_str().is_some() => {
                        origins.by_name.entry(entry.file_name()).or_default().push(path.clone());
                        origins.by_size.entry(metadata.len()).or_default().push(path);
                    }
                    _ => {}
                }
            }
        }
        origins
    }

    /// `hasher` gives a file's SHA-256, so that none is opened only to be compared.
    #[must_use]
    pub fn hashed_by(
        self,
        hasher: impl Fn(&Path) -> Option<[u8; 32]> + Send + Sync + 'static,
    ) -> Self {
        Self { hasher: Box::new(hasher), ..self }
    }

    pub fn has_size(&self, size: u64) -> bool {
        self.by_size.contains_key(&size)
    }

    pub(crate) fn named(&self, name: &str) -> &[PathBuf] {
        self.by_name.get(OsStr::new(name)).map_or(&[], Vec::as_slice)
    }

    /// In the order of their paths.
    pub fn with_extension(&self, extension: &str) -> impl Iterator<Item = &PathBuf> {
        let all = self.by_name.values().flatten();
        BTreeSet::from_iter(all.filter(|path| path.extension() == Some(extension.as_ref())))
            .into_iter()
    }

    pub(crate) fn read(&self, path: &Path) -> Option<Vec<u8>> {
        fs::read(self.root.join(path)).ok()
    }

    /// The files with this content. Of several, those whose paths end most like `copy`.
    pub fn by_content(&self, content: &[u8], copy: &Path) -> Vec<PathBuf> {
        let size = content.len() as u64;
        let Some(paths) = self.by_size.get(&size) else { return Vec::new() };
        let hash_all = || {
            let mut hashed = ByContent::new();
            for (path, hash) in paths.iter().filter_map(|path| Some((path, (self.hasher)(path)?))) {
                hashed.entry(hash).or_default().push(path.clone());
            }
            Arc::new(hashed)
        };
        let hashed = self.hashed.lock().unwrap().entry(size).or_insert_with(hash_all).clone();
        let same = hashed.get(&<[u8; 32]>::from(Sha256::digest(content))).into_iter().flatten();
        // Every empty file is like every other.
        most_alike(same.filter(|path| size > 0 || is_suffix(path, copy)), copy)
    }

    /// The files whose paths end in `path`, or in which `path` ends.
    pub fn by_path(&self, path: &Path) -> Vec<PathBuf> {
        let named = path.file_name().and_then(|name| self.by_name.get(name));
        most_alike(named.into_iter().flatten().filter(|file| is_suffix(file, path)), path)
    }
}

fn names(path: &Path) -> impl Iterator<Item = Component<'_>> {
    path.components().rev().take_while(|part| matches!(part, Component::Normal(_)))
}

fn is_suffix(a: &Path, b: &Path) -> bool {
    names(a).zip(names(b)).all(|(a, b)| a == b)
}

fn most_alike<'a>(files: impl Iterator<Item = &'a PathBuf>, path: &Path) -> Vec<PathBuf> {
    let likeness = |file: &Path| names(file).zip(names(path)).take_while(|(a, b)| a == b).count();
    let mut files: Vec<_> = files.map(|file| (likeness(file), file)).collect();
    files.sort();
    let best = files.last().map(|last| last.0);
    files.into_iter().filter(|file| Some(file.0) == best).map(|file| file.1.clone()).collect()
}
