//! What `forkspec/node` is made of, so that making it needs no network.

use std::path::Path;

use forkspec_host::Progress;
use forkspec_model::{Annotate, Result};

use super::ToolboxPart;
use crate::bootstrap;
use crate::toolbox::Toolbox;

/// Downloads the packages that the minimal Debian lacks for Node.js.
const SCRIPT: &str = r#"mkdir -p /tmp/lists/partial /debs/partial
    apt="$APT -o Dir::State::status=/debian/var/lib/dpkg/status -o Dir::State::Lists=/tmp/lists
        -o Dir::Cache=/tmp -o Dir::Cache::archives=/debs -o APT::Sandbox::User=root"
    $apt update -o APT::Update::Error-Mode=any
    $apt install --download-only --no-install-recommends nodejs
    rm -rf /debs/partial /debs/lock"#;

pub fn part() -> ToolboxPart<'static> {
    ToolboxPart::new("node", [SCRIPT], make)
}

fn make(toolbox: &Toolbox, folder: &Path, progress: Progress) -> Result<()> {
    progress("Downloading Node.js");
    bootstrap::with_apt(&toolbox.root(), &toolbox.mirror()?)
        .bind(&toolbox.debian(), "/debian")
        .bind(folder, "/debs")
        .sh(SCRIPT, &[], progress)?
        .or_fail("can't download Node.js")
        .help("check the network and http_proxy")
}
