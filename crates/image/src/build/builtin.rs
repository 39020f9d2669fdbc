//! The images that are made from the toolbox's own Debian, with no container registry.

use forkspec_host::Progress;
use forkspec_model::{Result, problem};
use forkspec_toolbox::disk;
use forkspec_toolbox::parts::node;

use super::daemon::DockerClient;
use super::steps;
use crate::image::DEFAULT_PATH;
use crate::store::JobFolder;

/// debconf's answers are changed in a copy, so that the toolbox stays as it is.
pub const DEBIAN_SCRIPT: &str = r#"cp -a /debian/var/cache/debconf /run/debconf
    mount --bind /run/debconf /debian/var/cache/debconf
    mount --rbind /dev /debian/dev
    echo debconf debconf/frontend select Noninteractive | chroot /debian debconf-set-selections
    tar -C /debian --numeric-owner --xattrs --anchored --exclude='./dev/*' -cf /job/root.tar .
    docker image import --change="ENV PATH=$1" --change='CMD ["bash"]' /job/root.tar > /job/id"#;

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
    let (toolbox, context) = (&job.store.toolbox, steps::context(job));
    for file in disk::entries(&node::part().ensure(toolbox, progress)?) {
        let copy = context.join("debs").join(file.file_name().unwrap_or_default());
        disk::write(&copy, disk::read(&file)?, 0o644)?;
    }
    disk::write(&context.join("npm.tgz"), disk::read(&toolbox.folder.join("npm.tgz"))?, 0o644)
}

/// Makes `forkspec/debian`, and leaves its id in `/job/id`.
pub fn import_debian(client: &DockerClient, job: &JobFolder) -> Result<()> {
    let enclosure = client.enclosure_for(job).bind(&job.store.toolbox.debian(), "/debian");
    enclosure.sh(DEBIAN_SCRIPT, &[DEFAULT_PATH], |_| ())?.or_fail("can't make forkspec/debian")
}
