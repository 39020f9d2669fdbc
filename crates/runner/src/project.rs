//! The user's project, as a run sees it: frozen.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::PathBuf;

use forkspec_context::Project;
use forkspec_model::Result;
use forkspec_sandbox::Disk;
use sha2::{Digest, Sha256};

/// Where a suite is, and all else that it may see.
#[derive(Debug, Clone)]
pub struct Source {
    /// Absolute, and free of symbolic links.
    pub root: PathBuf,
    /// The suite's folder in the root.
    pub suite: &'static str,
    /// The variables named with `--env`.
    pub env: BTreeMap<String, String>,
}

pub struct Frozen {
    pub project: Project,
    _claim: File,
}

impl Source {
    pub(crate) fn freeze(&self, disk: &Disk) -> Result<Frozen> {
        let key = format!("{:x}", Sha256::digest(self.root.as_os_str().as_encoded_bytes()));
        let (folder, claim) = disk.project_folder(&key[..16])?;
        Ok(Frozen { project: Project::freeze(&self.root, self.suite, &folder)?, _claim: claim })
    }
}
