//! Finds the files that a service used as text, so that any edit to them may matter.
//!
//! The kernel tells which files were opened. An open is excused only if a hook says that it was to
//! load the file, or if the browser then ran the file as a script.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use forkspec_model::coverage::CoverageRecord;
use forkspec_sandbox::opens::Open;

use super::holdings::{SCRIPTS, has_extension};
use super::log;
use super::opens::{code_of, count_unhooked};
use super::python::is_library;
use super::{Subject, install};

/// What a take learns of a service's files, by their paths in the container.
#[derive(Default)]
pub struct Usage {
    opens: Vec<Open>,
    /// Those that a process with a hook loaded as code.
    pub loaded: BTreeSet<PathBuf>,
    /// Those whose top level ran, by a tool's report. Nothing tells in which process.
    pub reported: BTreeSet<PathBuf>,
    /// How often processes with a hook read each for another purpose. A folder was copied.
    read: BTreeMap<PathBuf, u32>,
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

    fn texts(&self) -> BTreeSet<PathBuf> {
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

impl Subject<'_> {
    /// Adds the opens since the last call to the take's.
    pub fn collect_opens(&mut self) {
        match self.opens.take(self.service.name()) {
            Some(Ok(opens)) => self.usage.opens.extend(opens),
            Some(Err(why)) => self.give_up(why),
            // Nothing watches a service that a test has just started, and it may share a volume.
            None if !self.state.taken => {
                let Some(volumes) = self.listings().last() else { return };
                let scripts = volumes.scripts.iter().map(|(path, _)| path);
                let paths = volumes.copies.keys().chain(scripts);
                self.usage.read.extend(paths.map(|path| (path.clone(), 1)));
            }
            None => {}
        }
    }

    /// A Python process may be loading a file just now. It logs that before it opens the file.
    pub fn look_ahead(&mut self) {
        let records = log::read(&self.root, &mut self.state.offset.clone()).unwrap_or_default();
        self.usage.loaded.extend(records.iter().filter_map(|it| it.loads.as_deref()).map(code_of));
    }

    pub fn add_texts(&mut self) {
        let listings: Vec<_> = self.listings().collect();
        for path in self.usage.texts() {
            let copied = listings.iter().filter_map(|listing| listing.copies.get(&path));
            self.take.texts.extend(copied.flatten().cloned());
            let is_package = is_library(&path) || path.iter().any(|name| name == "node_modules");
            if !is_package && !path.starts_with(install::REPORTS) {
                let sources = self.sources_at(&path);
                self.take.texts.extend(sources);
            }
        }
    }

    /// The project's files that a file is a copy of, or was compiled from.
    fn sources_at(&self, path: &Path) -> Vec<PathBuf> {
        if has_extension(path, &SCRIPTS[..3]) {
            let script = self.script(path, None);
            return script.iter().flat_map(|script| script.sources()).collect();
        }
        let origins = self.origins();
        match self.root.stamp(path) {
            Some((size, ..)) if origins.has_size(size) => {
                origins.by_content(&self.root.read(path).unwrap_or_default(), path)
            }
            // Bytecode may be kept apart from its source.
            None if has_extension(path, &["py"]) => origins.by_path(path),
            _ => Vec::new(),
        }
    }
}
