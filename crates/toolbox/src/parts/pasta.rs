//! What joins a build step's own network to the host's, with no bridge, route or firewall rule.

use std::path::Path;

use forkspec_host::Progress;
use forkspec_model::{Annotate, Result};

use super::ToolboxPart;
use crate::bootstrap;
use crate::toolbox::Toolbox;

const SCRIPT: &str = r#"mkdir -p /tmp/lists/partial && cd /tmp
    apt="$APT -o Dir::State::Lists=/tmp/lists -o Dir::Cache=/tmp -o APT::Sandbox::User=root"
    $apt update -o APT::Update::Error-Mode=any
    $apt download passt
    dpkg-deb --extract passt_*.deb all
    cp all/usr/bin/pasta* /job
    /job/pasta --version"#;

pub fn part() -> ToolboxPart<'static> {
    ToolboxPart::new("pasta", [SCRIPT], make)
}

fn make(toolbox: &Toolbox, folder: &Path, progress: Progress) -> Result<()> {
    progress("Downloading pasta");
    bootstrap::with_apt(&toolbox.root(), &toolbox.mirror()?)
        .bind(folder, "/job")
        .sh(SCRIPT, &[], |_| ())?
        .or_fail("can't download pasta")
        .help("check the network and http_proxy")
}
