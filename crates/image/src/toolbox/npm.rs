//! Installing npm packages with the toolbox's Bun.

use std::path::Path;

use forkspec_model::Result;

use super::Toolbox;
use super::part::Part;
use crate::enclosure::Enclosure;
use crate::{Progress, disk, host};

/// Where Bun keeps what it has downloaded. It is in memory, unless a folder is bound there.
pub const DOWNLOADS: &str = "/run/downloads";

/// forkspec's own packages, such as Playwright and TypeScript, from the text of a `package.json`.
pub fn part(manifest: &str) -> Part<'_> {
    Part::new("packages", [manifest], move |toolbox: &Toolbox, folder: &Path, progress| {
        progress("Installing npm packages");
        disk::write(&folder.join("package.json"), manifest, 0o644)?;
        let enclosure = Enclosure::new(toolbox.root()).bind(folder, "/job");
        install(enclosure, &host::npmrc(), progress)
            .map_err(|problem| problem.help("check the network, and `registry` in ~/.npmrc"))
    })
}

/// Fills `/job/node_modules`, following the other files in `/job`.
pub fn install(enclosure: Enclosure, npmrc: &str, progress: Progress) -> Result<()> {
    let mut enclosure = enclosure.online().file("/run/.npmrc", host::portable_npmrc(npmrc));
    for (name, value) in host::npm_variables(npmrc) {
        enclosure = enclosure.env(&name, value);
    }
    let script = format!(
        "cd /job && bun install --no-progress --linker=hoisted --backend=copyfile --cache-dir={DOWNLOADS}"
    );
    enclosure.run(&["sh", "-c", &script], progress)?.or_fail("its dependencies can't be installed")
}
