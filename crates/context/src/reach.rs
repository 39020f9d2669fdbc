//! The project's files that a service is given, by the rules that give them.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use forkspec_model::Result;
use forkspec_model::environment::Build;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::build::{dockerfile_path, ignore_files};
use crate::file_set::{Content, FileEntry, FileSet};
use crate::frozen::Hash;
use crate::project::{Need, Place, Project};

/// It holds nothing but paths and patterns, so it can be kept and applied to a later project.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Rule {
    Build {
        context: String,
        /// None for one that is given by content.
        dockerfile: Option<String>,
        exclude: Vec<String>,
        /// What its COPY, ADD and bind mounts name.
        sources: Vec<String>,
    },
    Volume(String),
    /// The service gets no file of the project as it is, so the archive is all recipe.
    Archive(String),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Reached {
    /// Relative to the project's root.
    pub path: PathBuf,
    pub is_folder: bool,
    /// Its type and permissions, less the one that depends on a checkout's umask.
    pub mode: u32,
    /// Of a file's content or a symlink's target.
    pub hash: Hash,
}

impl Rule {
    pub fn of_build(build: &Build, sources: Vec<String>) -> Self {
        let dockerfile = dockerfile_path(build).map(String::from);
        let (context, exclude) = (build.context.clone(), build.exclude.clone());
        Self::Build { context, dockerfile, exclude, sources }
    }

    /// For a build's named context.
    pub fn of_folder(folder: &str, sources: &[String]) -> Self {
        let (context, sources) = (folder.into(), sources.into());
        Self::Build { context, dockerfile: None, exclude: Vec::new(), sources }
    }
}

impl Project {
    /// What a rule gives. One that can't be resolved gives the whole project.
    pub fn reach(&self, rule: &Rule) -> Result<Vec<Reached>> {
        let (top, selection) = match rule {
            Rule::Archive(_) => return Ok(Vec::new()),
            Rule::Volume(source) => (source, self.select_volume(source, Need::Hash)),
            Rule::Build { context, dockerfile, exclude, sources } => {
                let built = self.open_context(context, dockerfile.as_deref(), exclude);
                (context, built.and_then(|built| built.select_for(sources, Need::Hash)))
            }
        };
        match (self.require("path", top), selection) {
            (Ok(place), Ok(selection)) => Ok(detour(top.as_ref(), &place)
                .into_iter()
                .chain(list(&place.path, selection))
                .collect()),
            _ => Ok(list(Path::new(""), self.select_volume(".", Need::Hash)?).collect()),
        }
    }

    /// Whether a rule may have given what was at `path`, before that was removed.
    pub fn may_have_given(&self, rule: &Rule, path: &Path) -> bool {
        match rule {
            Rule::Archive(_) => false,
            Rule::Volume(source) => {
                self.locate("path", source).is_ok_and(|top| path.starts_with(top.path))
                    || path.starts_with(crate::pattern::clean(source))
            }
            Rule::Build { context, dockerfile, exclude, .. } => self
                .open_context(context, dockerfile.as_deref(), exclude)
                .is_ok_and(|context| context.admits(path)),
        }
    }

    /// A build's Dockerfile and the ignore file that applies, whether or not they are ignored. Or
    /// an image's archive.
    pub fn recipe(&self, rule: &Rule) -> Vec<Reached> {
        let (context, dockerfile) = match rule {
            Rule::Build { context, dockerfile, .. } => (context, dockerfile),
            Rule::Archive(path) => return self.reach_file(path.as_ref()),
            Rule::Volume(_) => return Vec::new(),
        };
        let candidates = ignore_files(context.as_ref(), dockerfile.as_deref());
        let ignore = candidates.map(|path| self.reach_file(&path)).find(|found| !found.is_empty());
        let dockerfile = dockerfile.iter().flat_map(|path| self.reach_file(path.as_ref()));
        dockerfile.chain(ignore.unwrap_or_default()).collect()
    }

    /// Nothing if there is no such file.
    pub fn reach_file(&self, path: &Path) -> Vec<Reached> {
        let Ok(Ok(place)) = self.find("file", path) else { return Vec::new() };
        let Ok(Some(content)) = self.content(&place, Need::Hash) else { return Vec::new() };
        let file = FileEntry { path: PathBuf::new(), stat: place.stat, content };
        detour(path, &place).into_iter().chain(list(&place.path, FileSet(vec![file]))).collect()
    }

    /// The frozen content of a file.
    pub fn bytes(&self, path: &Path) -> Option<Vec<u8>> {
        match self.content(&self.find("file", path).ok()?.ok()?, Need::Content).ok()?? {
            Content::File { copy, .. } => fs::read(copy).ok(),
            _ => None,
        }
    }
}

fn list(top: &Path, selection: FileSet) -> impl Iterator<Item = Reached> {
    selection.0.into_iter().filter_map(move |FileEntry { path, stat, content }| {
        let is_top = path.as_os_str().is_empty();
        if is_top && top.as_os_str().is_empty() && matches!(content, Content::Folder) {
            return None;
        }
        Some(Reached {
            path: if is_top { top.into() } else { top.join(path) },
            is_folder: matches!(content, Content::Folder),
            mode: stat.file_type().as_raw_mode() | stat.permissions().mode() & !0o020,
            hash: content.hash(),
        })
    })
}

/// A name that leads somewhere else through a symlink counts with where it leads.
fn detour(named: &Path, place: &Place) -> Option<Reached> {
    let path = PathBuf::from(crate::pattern::clean(named.to_str()?));
    let is_direct = path == place.path || path == Path::new(".") || named.is_absolute();
    let hash = Sha256::digest(place.path.as_os_str().as_bytes()).into();
    (!is_direct).then_some(Reached { path, is_folder: false, mode: 0, hash })
}
