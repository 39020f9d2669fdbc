//! Installing npm packages with the toolbox's Bun.

use std::path::{Path, PathBuf};

use forkspec_host::Progress;
use forkspec_model::{Annotate, Result};

use super::ToolboxPart;
use crate::enclosure::Enclosure;
use crate::toolbox::Toolbox;
use crate::{disk, network};

/// Where Bun keeps what it has downloaded. It is in memory, unless a folder is bound there.
pub const DOWNLOADS: &str = "/run/downloads";

impl Toolbox {
    /// The `node_modules` folder for one of forkspec's own `package.json` files, given its text.
    pub fn packages(&self, manifest: &str, progress: Progress) -> Result<PathBuf> {
        Ok(part(manifest).ensure(self, progress)?.join("node_modules"))
    }
}

/// forkspec's own packages, such as Playwright and TypeScript, from the text of a `package.json`.
pub fn part(manifest: &str) -> ToolboxPart<'_> {
    ToolboxPart::new("packages", [manifest], move |toolbox: &Toolbox, folder: &Path, progress| {
        progress("Installing npm packages");
        disk::write(&folder.join("package.json"), manifest, 0o644)?;
        let enclosure = Enclosure::new(&toolbox.root()).bind(folder, "/job");
        install(enclosure, &network::npmrc(), progress)
            .help("check the network, and `registry` in ~/.npmrc")
    })
}

/// Fills `/job/node_modules`, following the other files in `/job`.
pub fn install(enclosure: Enclosure, npmrc: &str, progress: Progress) -> Result<()> {
    let script = format!(
        "cd /job && bun install --no-progress --linker=hoisted --backend=copyfile --cache-dir={DOWNLOADS}"
    );
    let exit = enclosure.online().npmrc(npmrc).sh(&script, &[], progress)?;
    exit.or_fail("its dependencies can't be installed")
}
