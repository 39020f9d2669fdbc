//! What the decision may ask about the project as it is now.

use std::collections::HashMap;
use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use forkspec_context::{Project, Read, Rule};
use forkspec_coverage::{Artifact, Script};
use regex::bytes::Regex;

use crate::compiled::Compiled;
use crate::digest::Digest;
use crate::host::HostRead;
use crate::outline::Outline;
use crate::table::Files;
use crate::world::{files_of, output_key};

pub trait Present {
    fn digest_of(&self, read: &Read) -> Digest;
    fn digest_on_host(&self, read: &HostRead) -> Digest;
    fn bytes(&self, path: &Path) -> Option<Vec<u8>>;
    /// None if the file is missing, or can only count whole.
    fn outline(&self, path: &Path) -> Option<Arc<Outline>>;
    /// What rules give, with Dockerfiles and ignore files. None if that can't be read.
    fn reach(&self, rules: &[Rule]) -> Option<Files>;
    /// None unless a service's image has a script at this path.
    fn compiled(&self, service: &str, path: &Path) -> Option<Arc<Compiled>>;
    fn registry(&self) -> &dyn Registry;
}

/// What it may ask about images.
pub trait Registry: Sync {
    /// What these references stand for. None if that isn't known.
    fn bases(&self, references: &[String]) -> Option<Digest>;
    /// The path that has this key, in a service's image.
    fn output(&self, service: &str, key: &[u8]) -> Option<PathBuf>;
    /// The script at this path, in a service's image.
    fn script(&self, service: &str, path: &Path) -> Option<Script>;
    /// The key of a path in an image. A hash in it makes no difference.
    fn output_key(&self, path: &Path) -> Vec<u8> {
        output_key(path)
    }
    /// Some code, with labels in place of the hashes in built files' names.
    fn without_hashes(&self, code: &[u8]) -> Vec<u8> {
        code.into()
    }
    /// The services' commands and variables, each in quotes.
    fn commands(&self) -> String {
        String::new()
    }
    /// A file of an installed package that is code, and has this word.
    fn library_with(&self, _word: &Regex, _is_code: &dyn Fn(&Path) -> bool) -> Option<PathBuf> {
        None
    }
    /// The Go program, the jar or the class at this path.
    fn artifact(&self, _service: &str, _path: &Path) -> Option<Artifact> {
        None
    }
}

/// A service, and a path in its image.
type InImage = (String, PathBuf);

/// A frozen project, which is asked nothing twice.
pub struct FrozenPresent<'a, R> {
    project: &'a Project,
    pub(crate) registry: R,
    reads: Mutex<HashMap<Read, Digest>>,
    host_reads: Mutex<HashMap<HostRead, Digest>>,
    outlines: Mutex<HashMap<PathBuf, Option<Arc<Outline>>>>,
    reaches: Mutex<HashMap<Vec<Rule>, Option<Files>>>,
    compiled: Mutex<HashMap<InImage, Option<Arc<Compiled>>>>,
}

impl<'a, R> FrozenPresent<'a, R> {
    pub fn new(project: &'a Project, registry: R) -> Self {
        let (reads, host_reads, outlines, reaches, compiled) = Default::default();
        Self { project, registry, reads, host_reads, outlines, reaches, compiled }
    }

    pub(crate) fn give(&self, read: HostRead, digest: Digest) {
        self.host_reads.lock().unwrap_or_else(PoisonError::into_inner).insert(read, digest);
    }
}

impl<R: Registry> Present for FrozenPresent<'_, R> {
    fn digest_of(&self, read: &Read) -> Digest {
        once(&self.reads, read.clone(), || Digest::of(self.project.digest_of(read)))
    }

    fn digest_on_host(&self, read: &HostRead) -> Digest {
        once(&self.host_reads, read.clone(), || read.digest(self.project.root()))
    }

    fn bytes(&self, path: &Path) -> Option<Vec<u8>> {
        self.project.bytes(path)
    }

    fn outline(&self, path: &Path) -> Option<Arc<Outline>> {
        let parse = || Outline::parse(path, &self.project.bytes(path)?).map(Arc::new);
        once(&self.outlines, path.into(), parse)
    }

    fn reach(&self, rules: &[Rule]) -> Option<Files> {
        once(&self.reaches, rules.into(), || {
            let mut reached = Vec::new();
            for rule in rules {
                reached.extend(self.project.reach(rule).ok()?);
                reached.extend(self.project.recipe(rule));
            }
            Some(files_of(reached))
        })
    }

    fn compiled(&self, service: &str, path: &Path) -> Option<Arc<Compiled>> {
        once(&self.compiled, (service.into(), path.into()), || {
            if let Some(artifact) = self.registry.artifact(service, path) {
                return Some(Arc::new(Compiled::of_artifact(&artifact)));
            }
            let script = self.registry.script(service, path)?;
            let without_hashes = |code: &[u8]| self.registry.without_hashes(code);
            Some(Arc::new(Compiled::new(&script, &|source| self.outline(source), &without_hashes)))
        })
    }

    fn registry(&self) -> &dyn Registry {
        &self.registry
    }
}

fn once<K: Eq + Hash, V: Clone>(
    known: &Mutex<HashMap<K, V>>,
    key: K,
    make: impl FnOnce() -> V,
) -> V {
    known.lock().unwrap_or_else(PoisonError::into_inner).entry(key).or_insert_with(make).clone()
}
