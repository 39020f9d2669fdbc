//! Tells the files that a service used as text from those that it loaded as code.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use forkspec_model::coverage::CoverageRecord;
use forkspec_sandbox::opens::OpenedFile;

use super::opens::{code_of, count_unhooked};

/// What a take learns of a service's files, by their paths in the container.
#[derive(Default)]
pub struct Usage {
    pub opens: Vec<OpenedFile>,
    /// Those that a process with a hook loaded as code.
    pub loaded: BTreeSet<PathBuf>,
    /// Those whose top level ran, by a tool's report. Nothing tells in which process.
    pub reported: BTreeSet<PathBuf>,
    /// How often processes with a hook read each for another purpose. A folder was copied.
    pub read: BTreeMap<PathBuf, u32>,
    /// How often the browser got each as a script.
    pub served: BTreeMap<PathBuf, u32>,
}

impl Usage {
    pub fn note(&mut self, record: &CoverageRecord) {
        self.loaded.extend(record.loads.as_deref().map(code_of));
        for (path, count) in &record.texts {
            *self.read.entry(code_of(path)).or_default() += count;
        }
    }

    pub fn texts(&self) -> BTreeSet<PathBuf> {
        let mut reads = count_unhooked(&self.opens);
        for (path, count) in &mut reads {
            if self.reported.contains(path) {
                *count = 0;
            } else if !self.loaded.contains(path) && !self.read.contains_key(path) {
                *count = (*count).max(1);
            }
            let mut folders = path.ancestors().skip(1);
            *count += u32::from(folders.any(|folder| self.read.contains_key(folder)));
        }
        for (path, count) in &self.read {
            *reads.entry(path.clone()).or_default() += count;
        }
        reads.retain(|path, count| *count > self.served.get(path).copied().unwrap_or(0));
        reads.into_keys().collect()
    }
}
