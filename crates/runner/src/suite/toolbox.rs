//! The toolbox as an archive, with the npm packages that the SDK needs.

use std::fs::File;
use std::path::Path;

use forkspec_host::{Events, Home};
use forkspec_model::Result;
use forkspec_toolbox::Toolbox;

use super::{check, harness};
use crate::machine::make_toolbox;

const MANIFESTS: [&str; 2] = [harness::SDK_MANIFEST, check::MANIFEST];

pub fn pack(into: &File, events: &Events) -> Result<()> {
    let home = Home::open()?;
    let toolbox = make_toolbox(&home, events)?;
    events.task("pack the toolbox", |progress| toolbox.pack(&MANIFESTS, into, progress))
}

pub fn install(archive: &Path, events: &Events) -> Result<()> {
    let home = Home::open()?;
    home.exclude_runs()?;
    events.task("install the toolbox", |progress| {
        Toolbox::install(home.path(), archive, &MANIFESTS, progress)
    })
}
