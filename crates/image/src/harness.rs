//! The harness's image: the toolbox's Debian with Bun, Chromium and fonts. Nothing builds on it,
//! so it is a plain folder in the toolbox.

use std::path::{Path, PathBuf};
use std::process::Command;

use forkspec_model::Result;

use crate::builtin::PATH;
use crate::disk::{self, Lock};
use crate::enclosure::Enclosure;
use crate::platform::HOST;
use crate::records::{Image, ImageConfig};
use crate::toolbox::Toolbox;
use crate::{Progress, backdate, process};

/// Raise it when the way of making the image changes but `SCRIPT` doesn't.
const FORMAT: &str = "1";

const BUN: &str = "usr/local/bin/bun";
const CHROMIUM: &str = "usr/lib/chromium/chromium-headless-shell";

/// Mesa's drivers are a quarter of the size, and Chromium draws without them. The font cache is
/// made here, or every first page would make it again.
const SCRIPT: &str = r#"printf 'path-exclude=%s\n' "$libraries/libLLVM*" "$libraries/libgallium*" "$libraries/libz3*" \
        > /etc/dpkg/dpkg.cfg.d/forkspec-harness
    apt-get -q update -o APT::Update::Error-Mode=any
    apt-get -qy install --no-install-recommends chromium-headless-shell fontconfig \
        fonts-dejavu-core fonts-liberation fonts-noto-color-emoji fonts-wqy-microhei
    fc-cache --system-only
    rm -rf /var/lib/apt/lists/* /var/cache/apt/*.bin"#;

fn script() -> String {
    format!("libraries=/{}\n    {SCRIPT}", HOST.libraries)
}

pub fn id(toolbox: &Toolbox) -> String {
    disk::digest(["harness", FORMAT, toolbox.id(), &script()])
}

fn folder(toolbox: &Toolbox) -> PathBuf {
    toolbox.folder().join(format!("harness-{}", &id(toolbox)[..16]))
}

pub fn ensure(toolbox: &Toolbox, progress: Progress) -> Result<Image> {
    let folder = folder(toolbox);
    if !folder.exists() {
        let waiting = || progress("Waiting for another forkspec that is installing Chromium");
        let _only_maker = Lock::exclusive(&toolbox.folder().join("harness.lock"), waiting)?;
        if !folder.exists() {
            let work = toolbox.folder().join("harness-unfinished");
            disk::remove(&work)?;
            make(toolbox, &work, progress)?;
            disk::rename(&work, &folder)?;
        }
    }
    let config = ImageConfig { env: vec![("PATH".into(), PATH.into())], ..ImageConfig::default() };
    Ok(Image { id: id(toolbox), config })
}

pub fn unpack(toolbox: &Toolbox, into: &Path) -> Result<()> {
    copy(&folder(toolbox).join("."), into)
}

fn make(toolbox: &Toolbox, root: &Path, progress: Progress) -> Result<()> {
    progress("Installing Chromium");
    copy(&toolbox.folder().join("debian"), root)?;
    copy(&toolbox.root().join(BUN), &root.join(BUN))?;
    Enclosure::new(root)
        .online()
        .run(&["sh", "-ec", &script()], progress)?
        .or_fail("can't install Chromium")
        .map_err(|problem| problem.help("check the network and http_proxy"))?;
    backdate::apply(&root.join(CHROMIUM))?;
    disk::entries(&root.join("dev")).iter().try_for_each(|device| disk::remove(device))
}

fn copy(from: &Path, to: &Path) -> Result<()> {
    let mut copy = Command::new("cp");
    copy.arg("-a").arg(from).arg(to);
    process::run(copy, &|_| ())?.or_fail(format!(
        "can't copy {} to {}",
        from.display(),
        to.display()
    ))
}
