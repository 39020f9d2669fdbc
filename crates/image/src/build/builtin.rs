//! The images that are made from the toolbox's own Debian, with no container registry.

use forkspec_host::Progress;
use forkspec_model::{Result, problem};
use forkspec_toolbox::disk;
use forkspec_toolbox::parts::node;

use super::buildah;
use crate::store::JobFolder;

pub const PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

pub const DEBIAN_SCRIPT: &str = r#"container=$(buildah from scratch)
    root=$(buildah mount "$container")
    cp -a /debian/. "$root/"
    echo debconf debconf/frontend select Noninteractive | chroot "$root" debconf-set-selections
    rm -rf "$root"/dev/*
    buildah config --env "PATH=$1" --cmd bash "$container"
    buildah commit --quiet --rm --identity-label=false --iidfile=/job/id "$container""#;

pub const NODE_DOCKERFILE: &str = r#"FROM forkspec/debian
RUN --mount=type=bind,source=debs,target=/tmp/debs \
    apt-get install -y --no-install-recommends /tmp/debs/*.deb && rm -f /var/cache/apt/*.bin
RUN --mount=type=bind,source=npm.tgz,target=/tmp/npm.tgz \
    mkdir -p /usr/local/lib/node_modules/npm \
 && tar -xzf /tmp/npm.tgz -C /usr/local/lib/node_modules/npm --strip-components=1 --no-same-owner \
 && ln -s ../lib/node_modules/npm/bin/npm-cli.js /usr/local/bin/npm \
 && ln -s ../lib/node_modules/npm/bin/npx-cli.js /usr/local/bin/npx \
 && chmod +x /usr/local/bin/npm /usr/local/bin/npx \
 && echo prefix=/usr/local > /usr/local/lib/node_modules/npm/npmrc \
 && useradd --create-home --uid 1000 --shell /bin/bash node
CMD ["node"]
"#;

pub enum BuiltIn {
    Debian,
    Node,
}

impl BuiltIn {
    /// Nothing under `forkspec/` is pulled: whoever owns that name in a registry isn't us.
    pub fn named(reference: &str) -> Result<Option<Self>> {
        match reference.strip_suffix(":latest").unwrap_or(reference).strip_prefix("forkspec/") {
            None => Ok(None),
            Some("debian") => Ok(Some(Self::Debian)),
            Some("node") => Ok(Some(Self::Node)),
            Some(_) => Err(problem!("\"{reference}\" is not a built-in image")
                .help("the built-in images are forkspec/debian and forkspec/node, without a tag")),
        }
    }
}

/// Puts what [`NODE_DOCKERFILE`] mounts in a job's context.
pub fn gather_node(job: &JobFolder, progress: Progress) -> Result<()> {
    let (toolbox, context) = (&job.store.toolbox, job.path.join("context"));
    for file in disk::entries(&node::part().ensure(toolbox, progress)?) {
        let copy = context.join("debs").join(file.file_name().unwrap_or_default());
        disk::write(&copy, disk::read(&file)?, 0o644)?;
    }
    disk::write(&context.join("npm.tgz"), disk::read(&toolbox.folder.join("npm.tgz"))?, 0o644)
}

/// Makes `forkspec/debian`, and leaves its id in `/job/id`.
pub fn import_debian(job: &JobFolder) -> Result<()> {
    let enclosure = buildah::enclosure_for(job).bind(&job.store.toolbox.debian(), "/debian");
    enclosure.sh(DEBIAN_SCRIPT, &[PATH], |_| ())?.or_fail("can't make forkspec/debian")
}
