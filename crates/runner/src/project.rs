//! The user's project, as a run sees it: frozen.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use forkspec_context::{Filler, Project};
use forkspec_model::{Logged, Result};
use sha2::{Digest, Sha256};

use crate::events::Events;
use crate::machine::Machine;
use crate::secrets;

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

/// All that it takes to build a project's services, at the boot or in a test.
pub struct Workshop {
    pub machine: Arc<Machine>,
    pub project: Project,
    pub events: Events,
    /// The project's name in the cache.
    pub key: String,
    pub coverage: crate::coverage::Cache,
    /// The names of the variables that the suite is given.
    pub shown: Vec<String>,
    filler: Option<Filler>,
    folder: PathBuf,
    _claim: File,
}

impl Workshop {
    pub fn open(machine: Arc<Machine>, source: &Source, events: &Events) -> Result<Self> {
        let key = format!("{:x}", Sha256::digest(source.root.as_os_str().as_encoded_bytes()));
        let key = key[..16].to_owned();
        let (folder, claim) = machine.disk.project_folder(&key)?;
        let secrets = secrets::foresee(&source.root.join(source.suite));
        let project = Project::freeze_without(&source.root, source.suite, &folder, &secrets)?;
        Ok(Self {
            machine,
            filler: Some(project.fill_on_open()?),
            project,
            events: events.clone(),
            key,
            coverage: Default::default(),
            shown: source.env.keys().cloned().collect(),
            folder,
            _claim: claim,
        })
    }

    pub fn freeze_again(&mut self, source: &Source) -> Result<()> {
        self.filler = None;
        self.project = Project::freeze(&source.root, source.suite, &self.folder)?;
        self.filler = Some(self.project.fill_on_open()?);
        Ok(())
    }
}

impl Drop for Workshop {
    fn drop(&mut self) {
        // Without one, a second freeze has failed halfway, and `project` is not what is on disk.
        if self.filler.take().is_some() {
            self.project.close().or_log("copies that nothing reads may stay until the next run");
        }
    }
}
