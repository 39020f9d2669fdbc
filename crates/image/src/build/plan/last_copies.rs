//! The COPY and ADD steps that no RUN follows. Their files can be changed without the builder.

use std::ops::Range;
use std::path::{Path, PathBuf};

use forkspec_context::clean;
use forkspec_model::Result;

use super::Planner;
use super::stage::StageState;
use crate::dockerfile::Instruction;
use crate::dockerfile::words;

/// A step that does nothing but copy files of the context, in a way that is fully understood.
#[derive(Debug, Clone)]
pub struct PlainCopy {
    /// Their places among the plan's `sources`.
    pub sources: Range<usize>,
    /// Relative to the image's root.
    pub destination: PathBuf,
    /// Whether that is written as a folder. It may be one all the same.
    pub names_folder: bool,
    /// From `--chmod`.
    pub mode: Option<u32>,
    /// An ADD unpacks a file that it names, if that is an archive.
    pub unpacks: bool,
}

impl Planner<'_> {
    /// Follows a COPY or an ADD, and notes each step that BuildKit will make of it.
    pub(super) fn last_copy(
        &mut self,
        copy: &Instruction,
        state: &mut StageState,
    ) -> Result<Option<Vec<Instruction>>> {
        let first = self.plan.sources.len();
        let edit = self.copy(copy, &state.variables)?;
        match &edit {
            Some(steps) => state.last_copies.extend(steps.iter().map(|_| None)),
            None => state.last_copies.push(self.plain(copy, first, state)),
        }
        Ok(edit)
    }

    /// For a stage whose files a RUN or another stage is about to read.
    pub(super) fn consume_copies(&mut self, state: &mut StageState) {
        let copies = state.last_copies.drain(..).flatten();
        self.consumed.extend(copies.map(|copy| copy.sources.start));
    }

    /// Of the stage that is built.
    pub(super) fn unconsumed_copies(&self, state: StageState) -> Vec<Option<PlainCopy>> {
        let is_free = |copy: &PlainCopy| !self.consumed.contains(&copy.sources.start);
        state.last_copies.into_iter().map(|copy| copy.filter(is_free)).collect()
    }

    fn plain(&self, copy: &Instruction, first: usize, state: &StageState) -> Option<PlainCopy> {
        let is_known = |flag: &String| {
            ["--chown=", "--chmod=", "--link"].iter().any(|known| flag.starts_with(known))
        };
        let (paths, sources) = (copy.paths(), first..self.plan.sources.len());
        // With a URL or a heredoc, not every source is the context's.
        if !copy.flags.iter().all(is_known) || sources.len() + 1 != paths.len() {
            return None;
        }
        let written = words::expand(paths.last()?, &state.variables, self.escape).ok()?;
        let mode = copy.flag("chmod", self.escape).map(|mode| u32::from_str_radix(&mode, 8));
        Some(PlainCopy {
            sources,
            destination: resolve(&state.workdir, &written),
            names_folder: matches!(written.rsplit('/').next(), Some("" | ".")),
            mode: mode.transpose().ok()?,
            unpacks: copy.keyword == "ADD",
        })
    }
}

/// By the text alone. The top is the empty path.
pub fn resolve(folder: &Path, path: &str) -> PathBuf {
    let whole = clean(&Path::new("/").join(folder).join(path).to_string_lossy());
    if whole == "." { PathBuf::new() } else { whole.into() }
}
