//! Running the toolbox's buildah on our own storage, and clearing up after runs that were killed.

use std::fs;
use std::path::{Path, PathBuf};

use forkspec_model::{Context, Result};

use crate::disk::{self, Lock};
use crate::enclosure::Enclosure;
use crate::records::Record;
use crate::toolbox::Toolbox;

/// An image's name in the storage is this and its key. One without a name is garbage.
pub const NAME_PREFIX: &str = "localhost/forkspec:";

/// buildah keeps `RUN --mount=type=cache` under its temporary folder, by this name.
const CACHE_MOUNTS: &str = "buildah-cache-0";

/// File systems that can't be the upper layer of an overlay mount: overlay, NFS, FUSE, 9P, eCryptfs.
const NO_OVERLAY: [u64; 5] = [0x794c_7630, 0x6969, 0x6573_5546, 0x0102_1997, 0xf15f];

#[derive(Debug, Clone)]
pub struct Buildah {
    pub folder: PathBuf,
    pub toolbox: Toolbox,
}

/// A folder to work in, seen as `/job`. One that is left behind calls for a sweep.
pub struct Job {
    pub folder: PathBuf,
    _in_use: Lock,
}

impl Buildah {
    pub fn open(folder: PathBuf, toolbox: &Toolbox) -> Result<Self> {
        for part in ["containers", "jobs", "tmp"] {
            disk::make_dir(&folder.join(part))?;
        }
        let buildah = Self { folder, toolbox: toolbox.clone() };
        if !disk::entries(&buildah.folder.join("jobs")).is_empty()
            && let Some(alone) = Lock::if_free(&buildah.lock_file())?
        {
            buildah.sweep(&alone)?;
        }
        Ok(buildah)
    }

    /// Every job holds it shared; sweeping and pruning hold it alone.
    pub fn lock_file(&self) -> PathBuf {
        self.folder.join("lock")
    }

    pub fn cache_mounts(&self) -> PathBuf {
        self.folder.join("tmp").join(CACHE_MOUNTS)
    }

    pub fn sweep(&self, _alone: &Lock) -> Result<()> {
        self.enclosure()
            .run(&["buildah", "rm", "--all"], &|_| ())?
            .or_fail("can't remove the remains of an earlier build")?;
        let remains =
            ["tmp", "jobs"].into_iter().flat_map(|part| disk::entries(&self.folder.join(part)));
        remains.filter(|path| *path != self.cache_mounts()).try_for_each(|path| disk::remove(&path))
    }

    pub fn job(&self) -> Result<Job> {
        let in_use = Lock::shared(&self.lock_file())?;
        let folder = tempfile::tempdir_in(self.folder.join("jobs"))
            .context("can't make a folder to build in")?;
        Ok(Job { folder: folder.keep(), _in_use: in_use })
    }

    /// How layers are stored: `overlay` keeps what each changes, `vfs` a whole root for each.
    pub fn driver(&self) -> &'static str {
        let kind = rustix::fs::statfs(&self.folder).map_or(0, |fs| fs.f_type.unsigned_abs());
        if NO_OVERLAY.contains(&kind) { "vfs" } else { "overlay" }
    }

    pub fn enclosure(&self) -> Enclosure {
        let driver = self.driver();
        let settings = format!(
            "[storage]\ndriver = \"{driver}\"\n\
             graphroot = \"/var/lib/containers/storage\"\nrunroot = \"/var/lib/containers/run\"\n"
        );
        Enclosure::new(self.toolbox.root())
            .bind(&self.folder.join("containers"), "/var/lib/containers")
            .bind(&self.folder.join("tmp"), "/var/tmp")
            .file("/run/storage.conf", settings)
            .env("CONTAINERS_STORAGE_CONF", "/run/storage.conf")
            // buildah insists on finding netavark, though on the host's network it never runs it.
            .file("/run/netavark", "#!/bin/false\n")
            .env("CONTAINERS_HELPER_BINARY_DIR", "/run")
            .env("TMPDIR", "/var/tmp")
            .env("BUILDAH_ISOLATION", "chroot")
            .env("BUILDAH_FORMAT", "docker")
    }

    pub fn enclosure_for(&self, job: &Job) -> Enclosure {
        self.enclosure().bind(&job.folder, "/job")
    }

    /// Moves buildah's temporary files into memory, but for the cache mounts.
    pub fn in_memory(&self, enclosure: Enclosure) -> Result<Enclosure> {
        disk::make_dir(&self.cache_mounts())?;
        let caches = format!("/tmp/{CACHE_MOUNTS}");
        Ok(enclosure.env("TMPDIR", "/tmp").bind(&self.cache_mounts(), &caches))
    }

    /// Names and reads the image whose id a job left in `/job/id`.
    pub fn keep(&self, job: &Job, key: &str) -> Result<Record> {
        let script = r#"id=$(cat /job/id); buildah tag "$id" "$1"; buildah inspect --type=image "$id" > /job/image.json"#;
        self.enclosure_for(job)
            .run(&["sh", "-ec", script, "sh", &format!("{NAME_PREFIX}{key}")], &|_| ())?
            .or_fail("can't read the new image")?;
        Record::from_inspection(
            &fs::read(job.folder.join("image.json")).context("can't read the new image")?,
        )
    }

    pub fn unpack(&self, id: &str, into: &Path) -> Result<()> {
        let script = r#"container=$(buildah from --pull=never --name "unpack-$2" "$1")
            root=$(buildah mount "$container")
            cp -a "$root/." /target/
            chmod 755 /target
            buildah rm "$container""#;
        let job = self.job()?;
        let name = job.folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
        self.enclosure()
            .bind(into, "/target")
            .run(&["sh", "-ec", script, "sh", id, &name], &|_| ())?
            .or_fail(format!("can't unpack an image into {}", into.display()))?;
        job.finish()
    }
}

impl Job {
    pub fn finish(self) -> Result<()> {
        disk::remove(&self.folder)
    }
}
