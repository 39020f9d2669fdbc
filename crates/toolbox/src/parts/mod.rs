//! The parts of a toolbox that are added when they are first needed. One that can't be made leaves
//! nothing behind, so the next run tries again.

pub mod builder;
pub(crate) mod criu;
pub mod harness;
mod https_only;
pub mod node;
pub mod npm;
pub mod pasta;
mod pins;

use std::path::{Path, PathBuf};

use forkspec_host::{Progress, digest};
use forkspec_model::Result;

use crate::disk::{self, FileLock};
use crate::toolbox::Toolbox;

pub struct ToolboxPart<'a> {
    /// Its folder in the toolbox, which differs whenever its recipe does.
    pub name: String,
    make: Make<'a>,
}

/// Fills an empty folder.
type Make<'a> = Box<dyn Fn(&Toolbox, &Path, Progress) -> Result<()> + 'a>;

impl<'a> ToolboxPart<'a> {
    fn new<'r>(
        kind: &str,
        recipe: impl IntoIterator<Item = &'r str>,
        make: impl Fn(&Toolbox, &Path, Progress) -> Result<()> + 'a,
    ) -> Self {
        Self { name: format!("{kind}-{}", &digest::of_list(recipe)[..16]), make: Box::new(make) }
    }

    fn folder(&self, toolbox: &Toolbox) -> PathBuf {
        toolbox.folder.join(&self.name)
    }

    pub fn ensure(&self, toolbox: &Toolbox, progress: Progress) -> Result<PathBuf> {
        let folder = self.folder(toolbox);
        if folder.exists() {
            return Ok(folder);
        }
        let waiting = || progress("Waiting for another forkspec that is making the same");
        let _only_maker = FileLock::exclusive(&folder.with_extension("lock"), waiting)?;
        if !folder.exists() {
            let work = folder.with_extension("unfinished");
            disk::remove(&work)?;
            disk::make_dir(&work)?;
            disk::set_mode(&work, 0o755)?;
            let made = (self.make)(toolbox, &work, progress);
            let placed = made.and_then(|()| disk::rename(&work, &folder));
            placed.and(disk::remove(&work))?;
        }
        Ok(folder)
    }
}
