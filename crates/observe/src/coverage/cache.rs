//! What a run works out once, for all its takes.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use forkspec_context::Project;
use forkspec_coverage::{Artifact, LineMap, Origins, Script, go, jvm};
use forkspec_model::Logged;
use forkspec_model::environment::ImageSource;

use super::listing::Listing;
use super::root::{Root, Stamp};
use crate::observer::ServiceView;

/// A service, a path in it, and what tells one content there from another.
pub type FileKey = (String, PathBuf, Option<Stamp>, Option<PathBuf>);
/// The services that have a browser's script, each with its path and how it maps back.
pub type Served = Vec<(String, PathBuf, Script)>;
/// By their paths in an image.
pub type Artifacts = BTreeMap<PathBuf, Artifact>;
/// A Go program with counters, or else how the file was built.
pub type Program = Result<go::Binary, go::Build>;

#[derive(Default)]
pub struct Cache {
    origins: OnceLock<Origins>,
    pub(super) listings: Memo<PathBuf, Listing>,
    pub(super) scripts: Memo<FileKey, Option<Script>>,
    pub(super) lines: Memo<FileKey, LineMap>,
    pub(super) served: Memo<(Vec<String>, String, Option<PathBuf>), Served>,
    /// By the image, and whether Go's and the JVM's are wanted.
    pub(super) artifacts: Memo<(PathBuf, bool, bool), Artifacts>,
    pub(super) go_programs: Memo<FileKey, Program>,
    /// By the file's name, which has the hash of its content, and its size.
    pub(super) go_sources: Memo<(PathBuf, Option<u64>), Result<go::Sources, String>>,
    jvm_sources: OnceLock<jvm::Sources>,
    pub(super) warned: Mutex<HashSet<String>>,
}

/// Each value is made once, and only those who want that value wait for it.
pub struct Memo<K, V>(Mutex<HashMap<K, Arc<OnceLock<Arc<V>>>>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash, V> Memo<K, V> {
    pub fn get(&self, key: K, make: impl FnOnce() -> V) -> Arc<V> {
        let slot = self.0.lock().unwrap().entry(key).or_default().clone();
        slot.get_or_init(|| Arc::new(make())).clone()
    }
}

impl Cache {
    pub(super) fn origins(&self, project: &Project) -> &Origins {
        self.origins.get_or_init(|| Origins::new(project.files()).hashed_by(project.hasher()))
    }

    pub(super) fn jvm_sources(&self, project: &Project) -> &jvm::Sources {
        self.jvm_sources.get_or_init(|| jvm::Sources::new(self.origins(project)))
    }

    /// A file that a build wrote, in the root of its image.
    pub fn built_script(&self, image: &Path, path: &Path, project: &Project) -> Option<Script> {
        let root = Root::at(image).ok()?;
        Some(Script::new(path, &root.read(path)?, self.origins(project), &|at| root.read(at)))
    }

    /// None for a registry's image, which has nothing of the project.
    pub(super) fn image_of(
        &self,
        service: &ServiceView,
        project: &Project,
    ) -> Option<Arc<Listing>> {
        let is_built = matches!(service.definition.image, ImageSource::Dockerfile(_));
        is_built.then(|| self.image(service.image, project))
    }

    pub(super) fn image(&self, image: &Path, project: &Project) -> Arc<Listing> {
        self.listings.get(image.into(), || {
            let mut listing = Listing::default();
            if let Some(root) = Root::at(image).or_log("an image's files are not known to coverage")
            {
                listing.add(&root, Path::new("/"), self.origins(project));
            }
            listing
        })
    }
}
