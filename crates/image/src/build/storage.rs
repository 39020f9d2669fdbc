//! The daemon's images: where they are on disk, how they are named, and removing them.

use std::fs;
use std::path::PathBuf;

use forkspec_model::{Context, Result};

use super::daemon::DockerClient;
use super::inspect;
use crate::image::StoredImage;
use crate::store::{ImageStore, JobFolder};

/// An image's name in the storage is this and its id. One without that name is garbage. No
/// registry has it, so a build that lacks its base can't get another.
pub const NAME_PREFIX: &str = "127.0.0.1:1/forkspec:";

/// File systems that can't be the upper layer of an overlay mount: overlay, NFS, FUSE, 9P, eCryptfs.
const NO_OVERLAY: [u64; 5] = [0x794c_7630, 0x6969, 0x6573_5546, 0x0102_1997, 0xf15f];

/// Removes every name but those in `/run/kept`, every image that has none, and the steps whose
/// layers no image has. Cache mounts stay for `$1`.
const PRUNE: &str = r#"docker image ls --format '{{.Repository}}:{{.Tag}}' > /run/names
    { grep -vxFf /run/kept /run/names || true; } | { grep -v '<none>' || true; } | sort -u > /run/stale
    xargs --no-run-if-empty docker image rm < /run/stale
    docker image prune --force
    docker-buildx prune --force --filter type=regular
    docker-buildx prune --force --all --filter type=source.local
    docker-buildx prune --force --filter "until=$1""#;

pub fn folder(store: &ImageStore) -> PathBuf {
    store.folder.join("docker")
}

/// How layers are stored: `overlay2` keeps what each changes, `vfs` a whole root for each.
pub fn driver(store: &ImageStore) -> &'static str {
    let kind = rustix::fs::statfs(&store.folder).map_or(0, |fs| fs.f_type.unsigned_abs());
    if NO_OVERLAY.contains(&kind) { "vfs" } else { "overlay2" }
}

/// Where the daemon lists images and layers.
pub fn catalogue(store: &ImageStore) -> PathBuf {
    folder(store).join("image").join(driver(store))
}

/// An image's configuration, as JSON.
pub fn configuration(store: &ImageStore, id: &str) -> Result<Vec<u8>> {
    let file = catalogue(store).join("imagedb/content/sha256").join(id);
    fs::read(file).context("the image is not in the cache")
}

/// Names and reads the image whose id a job left in `/job/id`.
pub fn keep(client: &DockerClient, job: &JobFolder) -> Result<StoredImage> {
    let failed = "can't read the new image";
    let id = fs::read_to_string(job.path.join("id")).context(failed)?;
    let id = id.trim().trim_start_matches("sha256:");
    let tag = ["docker", "tag", &format!("sha256:{id}"), &format!("{NAME_PREFIX}{id}")];
    client.enclosure().run(&tag, |_| ())?.or_fail(failed)?;
    inspect::parse(id, &configuration(job.store, id)?)
        .context("can't read the image's configuration")
}

/// Removes all images but these, and cache mounts that no step has used for so many seconds.
pub fn prune(client: &DockerClient, kept: &[String], idle_secs: u64) -> Result<()> {
    let kept: String = kept.iter().map(|id| format!("{NAME_PREFIX}{id}\n")).collect();
    let enclosure = client.enclosure().file("/run/kept", kept);
    enclosure.sh(PRUNE, &[&format!("{idle_secs}s")], |_| ())?.or_fail("can't remove unused images")
}
