//! The registry of a model in which nothing is built.

use std::path::{Path, PathBuf};

use forkspec_coverage::Script;
use forkspec_select::{Digest, Registry};

pub struct NoImages;

impl Registry for NoImages {
    fn bases(&self, _: &[String]) -> Option<Digest> {
        None
    }

    fn script(&self, _: &str, _: &Path) -> Option<Script> {
        None
    }

    fn output(&self, _: &str, _: &[u8]) -> Option<PathBuf> {
        None
    }
}
