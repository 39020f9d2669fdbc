//! Tells the files that a service used as text from those that it loaded as code.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use forkspec_model::coverage::CoverageRecord;
use forkspec_sandbox::opens::OpenedFile;

use super::opens::{Openers, code_of, count_unhooked};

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
    pub answers: BTreeMap<PathBuf, Answers>,
}

/// How often the service answered the browser's request for a script.
#[derive(Clone, Copy, Default)]
pub struct Answers {
    pub all: u32,
    /// With its text.
    pub sent: u32,
    /// How often it opened the file meanwhile, for any purpose.
    pub opens: u32,
}

impl Usage {
    pub fn note(&mut self, record: &CoverageRecord) {
        self.loaded.extend(record.loads.as_deref().map(code_of));
        for (path, count) in &record.texts {
            *self.read.entry(code_of(path)).or_default() += count;
        }
    }

    pub fn texts(&self) -> BTreeSet<PathBuf> {
        let (mut reads, mut unhooked) = (self.read.clone(), count_unhooked(&self.opens));
        for (path, openers) in &mut unhooked {
            let is_reported = self.reported.contains(path);
            if is_reported {
                *openers = Openers::default();
            }
            let is_explained = is_reported
                || openers.all > 0
                || self.loaded.contains(path)
                || self.read.contains_key(path);
            let is_copied = path.ancestors().skip(1).any(|folder| self.read.contains_key(folder));
            *reads.entry(path.clone()).or_default() +=
                u32::from(!is_explained) + u32::from(is_copied);
        }
        // nginx opens a file even to say that it has not changed. Express doesn't, so only a script
        // that was sent explains a read that a hook saw.
        reads.retain(|path, &mut reads| {
            let openers = unhooked.get(path).copied().unwrap_or_default();
            let answers = self.answers.get(path).copied().unwrap_or_default();
            let is_code = self.loaded.contains(path) || self.reported.contains(path);
            let opens = (reads + openers.all).max(if is_code { 0 } else { answers.opens });
            openers.has_command || reads > answers.sent || opens > answers.all
        });
        reads.into_keys().collect()
    }
}
