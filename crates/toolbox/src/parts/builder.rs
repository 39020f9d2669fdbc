//! What builds and pulls images: Docker's daemon, for the BuildKit in it, and its clients. Debian
//! has no BuildKit by itself.

use std::path::Path;

use forkspec_host::Progress;
use forkspec_model::Result;

use super::{ToolboxPart, pins};
use crate::enclosure::Enclosure;
use crate::toolbox::Toolbox;

const PINNED: &str = "builder";

/// Keeps four programs, and tries them: they are unstable's, and run on the suite's libraries.
const SCRIPT: &str = r#"cd /job
    for package in debs/*.deb; do dpkg-deb --extract "$package" all; done
    mv all/usr/sbin/dockerd all/usr/bin/containerd all/usr/bin/docker \
        all/usr/libexec/docker/cli-plugins/docker-buildx .
    rm -r all debs
    ./dockerd --version; ./containerd --version; ./docker --version; ./docker-buildx version"#;

pub fn part() -> ToolboxPart<'static> {
    let pinned = pins::of(PINNED).into_iter().map(|pin| pin.sha256);
    ToolboxPart::new("builder", pinned.chain([SCRIPT]), make)
}

fn make(toolbox: &Toolbox, folder: &Path, progress: Progress) -> Result<()> {
    pins::download(toolbox, PINNED, &folder.join("debs"), progress)?;
    let enclosure = Enclosure::new(&toolbox.root()).bind(folder, "/job");
    enclosure.sh(SCRIPT, &[], |_| ())?.or_fail("can't unpack BuildKit")
}
