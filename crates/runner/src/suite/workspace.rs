//! The user's project, as a run sees it: frozen.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use forkspec_context::{Filler, Project};
use forkspec_host::{Events, digest};
use forkspec_model::golden::UpdateMode;
use forkspec_model::{Logged, Result};
use forkspec_observe::coverage;

use super::secrets;
use crate::machine::Machine;

/// Where a suite is, and all else that it may see.
#[derive(Debug, Clone)]
pub struct SuiteSource {
    /// Absolute, and free of symbolic links.
    pub root: PathBuf,
    /// The suite's folder in the root.
    pub suite: &'static str,
    /// The text of index.ts, for a project that has no such folder.
    pub made_up: Option<String>,
    /// The variables named with `--env`.
    pub env: BTreeMap<String, String>,
    /// Whether an edit will bring another run, as under `--watch`.
    pub is_watched: bool,
    /// Which golden files its tests may replace.
    pub update_snapshots: Option<UpdateMode>,
}

/// All that it takes to build a project's services, at the boot or in a test.
pub struct Workspace {
    pub machine: Arc<Machine>,
    pub project: Project,
    pub events: Events,
    /// The project's name in the cache.
    pub key: String,
    pub coverage: Arc<coverage::Cache>,
    pub source: SuiteSource,
    filler: Option<Filler>,
    folder: PathBuf,
    _claim: File,
}

impl Workspace {
    pub fn open(machine: Arc<Machine>, source: &SuiteSource, events: &Events) -> Result<Self> {
        let key = format!("{:.16}", digest::of(source.root.as_os_str().as_encoded_bytes()));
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
            source: source.clone(),
            folder,
            _claim: claim,
        })
    }

    pub fn freeze_again(&mut self) -> Result<()> {
        self.filler = None;
        self.project = Project::freeze(&self.source.root, self.source.suite, &self.folder)?;
        self.filler = Some(self.project.fill_on_open()?);
        Ok(())
    }
}

impl Drop for Workspace {
    fn drop(&mut self) {
        // Without one, a second freeze has failed halfway, and `project` is not what is on disk.
        if self.filler.take().is_some() {
            self.project.close().or_log("copies that nothing reads may stay until the next run");
        }
    }
}
