//! Running the toolbox's buildah on our own storage, and clearing up after runs that were killed.

use std::fs;
use std::path::{Path, PathBuf};

use forkspec_model::{Context, Result};
use forkspec_toolbox::Enclosure;
use forkspec_toolbox::disk::{self, FileLock};

use super::inspect;
use crate::image::StoredImage;
use crate::store::{ImageStore, JobFolder, KNOWN};

/// An image's name in the storage is this and its key. One without a name is garbage.
const NAME_PREFIX: &str = "localhost/forkspec:";

/// buildah keeps `RUN --mount=type=cache` under its temporary folder, by this name.
const CACHE_MOUNTS: &str = "buildah-cache-0";

/// File systems that can't be the upper layer of an overlay mount: overlay, NFS, FUSE, 9P, eCryptfs.
const NO_OVERLAY: [u64; 5] = [0x794c_7630, 0x6969, 0x6573_5546, 0x0102_1997, 0xf15f];

/// Removes every name but those in `/run/kept`, and then every image that has none.
const PRUNE: &str = r#"buildah images --noheading --format '{{.Name}}:{{.Tag}}' > /run/names
    { grep -vxFf /run/kept /run/names || true; } | { grep -v '^<none>' || true; } | sort -u > /run/stale
    xargs --no-run-if-empty buildah rmi < /run/stale
    buildah rmi --prune"#;

pub fn cache_mounts(store: &ImageStore) -> PathBuf {
    store.folder.join("tmp").join(CACHE_MOUNTS)
}

/// How layers are stored: `overlay` keeps what each changes, `vfs` a whole root for each.
pub fn driver(store: &ImageStore) -> &'static str {
    let kind = rustix::fs::statfs(&store.folder).map_or(0, |fs| fs.f_type.unsigned_abs());
    if NO_OVERLAY.contains(&kind) { "vfs" } else { "overlay" }
}

fn enclosure(store: &ImageStore) -> Enclosure {
    let driver = driver(store);
    let settings = format!(
        "[storage]\ndriver = \"{driver}\"\n\
         graphroot = \"/var/lib/containers/storage\"\nrunroot = \"/var/lib/containers/run\"\n"
    );
    store
        .enclosure()
        .bind(&store.folder.join("containers"), "/var/lib/containers")
        .file("/run/storage.conf", settings)
        .env("CONTAINERS_STORAGE_CONF", "/run/storage.conf")
        // buildah insists on finding netavark, though on the host's network it never runs it.
        .file("/run/netavark", "#!/bin/false\n")
        .env("CONTAINERS_HELPER_BINARY_DIR", "/run")
        .env("BUILDAH_ISOLATION", "chroot")
        .env("BUILDAH_FORMAT", "docker")
}

pub fn enclosure_for(job: &JobFolder) -> Enclosure {
    enclosure(job.store).bind(&job.path, "/job")
}

/// Moves buildah's temporary files into memory, but for the cache mounts.
pub fn in_memory(enclosure: Enclosure, store: &ImageStore) -> Result<Enclosure> {
    disk::make_dir(&cache_mounts(store))?;
    Ok(enclosure.env("TMPDIR", "/tmp").bind(&cache_mounts(store), &format!("/tmp/{CACHE_MOUNTS}")))
}

/// Names and reads the image whose id a job left in `/job/id`.
pub fn keep(job: &JobFolder, key: &str) -> Result<StoredImage> {
    let script = r#"id=$(cat /job/id); buildah tag "$id" "$1"; buildah inspect --type=image "$id" > /job/image.json"#;
    let failed = "can't read the new image";
    enclosure_for(job).sh(script, &[&format!("{NAME_PREFIX}{key}")], |_| ())?.or_fail(failed)?;
    let json = fs::read(job.path.join("image.json")).context(failed)?;
    inspect::parse(&json).context("can't read the image's configuration")
}

pub fn unpack(store: &ImageStore, id: &str, into: &Path) -> Result<()> {
    let script = r#"container=$(buildah from --pull=never --name "unpack-$2" "$1")
        root=$(buildah mount "$container")
        cp -a "$root/." /target/
        chmod 755 /target
        buildah rm "$container""#;
    let job = store.job()?;
    let name = job.path.file_name().unwrap_or_default().to_string_lossy();
    let exit = enclosure(store).bind(into, "/target").sh(script, &[id, &name], |_| ())?;
    exit.or_fail(format!("can't unpack an image into {}", into.display()))?;
    job.finish()
}

pub fn sweep(store: &ImageStore, _alone: &FileLock) -> Result<()> {
    let exit = enclosure(store).run(&["buildah", "rm", "--all"], |_| ())?;
    exit.or_fail("can't remove the remains of an earlier build")?;
    let remains = ["tmp", "jobs"].iter().flat_map(|part| disk::entries(&store.folder.join(part)));
    remains.filter(|path| *path != cache_mounts(store)).try_for_each(|path| disk::remove(&path))
}

/// Removes the images that the store no longer knows.
pub fn prune(store: &ImageStore, _alone: &FileLock) -> Result<()> {
    let name = |file: &PathBuf| {
        format!("{NAME_PREFIX}{}\n", file.file_name().unwrap_or_default().display())
    };
    let kept: String = disk::entries(&store.folder.join(KNOWN)).iter().map(name).collect();
    let exit = enclosure(store).file("/run/kept", kept).sh(PRUNE, &[], |_| ())?;
    exit.or_fail("can't remove unused images")
}
