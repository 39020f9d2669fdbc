//! The harness's image: the toolbox's Debian with Bun, Chromium and fonts. Nothing builds on it,
//! so it is a plain folder in the toolbox.

use std::path::{Path, PathBuf};

use forkspec_host::{Progress, digest};
use forkspec_model::{Annotate, Result};

use super::{ToolboxPart, https_only, pins};
use crate::platform::HOST;
use crate::process;
use crate::toolbox::Toolbox;
use crate::{bootstrap, disk};

/// Raise it when the way of making the image changes but `SCRIPT` doesn't.
const FORMAT: &str = "2";

const PINNED: &str = "chromium";
const BUN: &str = "usr/local/bin/bun";
const CHROMIUM: &str = "/usr/lib/chromium/chromium-headless-shell";

/// Mesa's drivers are a quarter of the size, and Chromium draws without them. The font cache is
/// made here, or every first page would make it again. It holds its folders' times, of which an
/// archive keeps only whole seconds.
const SCRIPT: &str = r#"printf 'path-exclude=%s\n' "/$1/libLLVM*" "/$1/libgallium*" "/$1/libz3*" \
        > /etc/dpkg/dpkg.cfg.d/forkspec-harness
    $APT update -o APT::Update::Error-Mode=any
    $APT install --no-install-recommends /debs/*.deb fontconfig \
        fonts-dejavu-core fonts-liberation fonts-noto-color-emoji fonts-wqy-microhei
    find /usr/share/fonts /usr/local/share/fonts -type d -exec touch -d "@$(date +%s)" {} +
    fc-cache --system-only --really-force
    rm -rf /debs /var/lib/apt/lists/* /var/cache/apt/*.bin"#;

pub fn part() -> ToolboxPart<'static> {
    let pinned = pins::of(PINNED).into_iter().map(|pin| pin.sha256);
    ToolboxPart::new("harness", pinned.chain([FORMAT, SCRIPT]), make)
}

/// The image's id.
pub fn id(toolbox: &Toolbox) -> String {
    digest::of_list([&toolbox.id, &part().name])
}

/// All but `/usr`, which is nearly all of the image. That is mounted from the part's folder, so it
/// is never copied, and all forks share one page cache for it.
pub fn unpack(toolbox: &Toolbox, into: &Path) -> Result<()> {
    let mut entries = disk::entries(&part().folder(toolbox));
    entries.retain(|entry| !entry.ends_with("usr"));
    copy(toolbox, &entries, into)
}

fn make(toolbox: &Toolbox, root: &Path, progress: Progress) -> Result<()> {
    pins::download(toolbox, PINNED, &root.join("debs"), progress)?;
    progress("Installing Chromium");
    copy(toolbox, &[toolbox.debian().join(".")], root)?;
    copy(toolbox, &[toolbox.root().join(BUN)], &root.join(BUN))?;
    bootstrap::with_apt(root, &toolbox.mirror()?)
        .sh(SCRIPT, &[HOST.libraries], progress)?
        .or_fail("can't install Chromium")
        .help("check the network and http_proxy")?;
    progress("Trying Chromium");
    https_only::disable_list(&root.join(&CHROMIUM[1..]))?;
    https_only::check(root, CHROMIUM)?;
    disk::entries(&root.join("dev")).iter().try_for_each(|device| disk::remove(device))
}

fn copy(toolbox: &Toolbox, from: &[PathBuf], to: &Path) -> Result<()> {
    let mut copy = toolbox.command("cp");
    copy.arg("-a").args(from).arg(to);
    process::run(copy, |_| ())?.or_fail(format!("can't copy Debian to {}", to.display()))
}
