//! Finds the files that a service used as text, so that any edit to them may matter.
//!
//! The kernel tells which files were opened. An open is excused only if a hook says that it was to
//! load the file, or if the browser then ran the file as a script.

use std::path::{Path, PathBuf};

use forkspec_coverage::FileCoverage;

use super::listing::{SCRIPTS, has_extension, is_library};
use super::opens::code_of;
use super::subject::Subject;
use super::{install, log};
use crate::real_paths::{End, RealPaths};

impl Subject<'_> {
    /// Adds the opens since the last call to the take's.
    pub fn collect_opens(&mut self) {
        match self.opens.take(self.service.name()) {
            Some(Ok(opens)) => self.usage.opens.extend(opens),
            Some(Err(why)) => self.give_up(why),
            // Nothing watches a service that a test has just started, and it may share a volume.
            None if !self.state.taken && self.scene.shares_volume(self.service.definition) => {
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

    /// A server may open a script for the browser, and again for another use. The kernel's events
    /// join the two, but its look-ups don't.
    fn count_opens_of_scripts(&mut self) {
        if self.usage.answers.is_empty() {
            return;
        }
        let Ok(mut paths) = RealPaths::under(&self.service.container.root()) else { return };
        for (path, times) in self.scene.fork.opens().count_opens(self.service.name()) {
            if let End::Path(real) = paths.follow(&path)
                && let Some(answers) = self.usage.answers.get_mut(&real)
            {
                answers.opens += times;
            }
        }
    }

    pub fn add_texts(&mut self) {
        self.count_opens_of_scripts();
        let listings: Vec<_> = self.listings().collect();
        for path in self.usage.texts() {
            let copied = listings.iter().filter_map(|listing| listing.copies.get(&path));
            self.take.texts.extend(copied.flatten().cloned());
            // Debian's Node.js reads its own modules, whose maps name sources such as `src/index.js`.
            let is_package = is_library(&path)
                || path.starts_with("/usr/share/nodejs")
                || path.iter().any(|name| name == "node_modules");
            if !is_package && !path.starts_with(install::REPORTS) {
                let sources = self.sources_at(&path);
                // Ruby reads a template once, and its descendants run what it compiled.
                if install::watches_ruby(self.service.definition) && has_extension(&path, &["erb"])
                {
                    self.take.files.extend(sources.iter().cloned().map(FileCoverage::whole));
                }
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
