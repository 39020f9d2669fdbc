//! The files of one fork or snapshot: roots and volumes on the disk, the rest in memory.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::CString;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use forkspec_agent::copy::copy_folder;
use forkspec_model::{Context, Logged, Result};
use rustix::mount::{MountFlags, UnmountFlags, mount, unmount};

use super::subvolume;
use crate::system::parallel;

/// No container has this name, since it isn't a hostname.
const VOLUMES: &str = "+volumes";
const NOT_COPIED: &str = "could not copy a fork's disks";
const SCRATCH: &str = "scratch";

/// They are deleted when this is dropped, unless they are a stored snapshot's.
pub struct ForkFiles {
    pub disk: PathBuf,
    pub memory: PathBuf,
    /// The lock that keeps a stored snapshot in the store.
    pub stored: Option<Arc<File>>,
}

impl ForkFiles {
    /// Its containers, and the volumes if it has any.
    pub fn roots(&self) -> io::Result<Vec<String>> {
        let name = |entry: fs::DirEntry| entry.file_name().to_string_lossy().into_owned();
        fs::read_dir(&self.disk)?.map(|entry| entry.map(name)).collect()
    }

    /// Each has a parent folder of its own. btrfs locks that folder while it makes a snapshot,
    /// and snapshots that don't wait for each other share one commit.
    pub fn root(&self, container: &str) -> PathBuf {
        self.disk.join(container).join("root")
    }

    pub fn volumes(&self) -> PathBuf {
        self.root(VOLUMES)
    }

    /// The name of the root that holds a volume. One that came from another fork stays in a copy of
    /// the root that it was in, since open files must keep their inodes.
    pub fn home_of(&self, volume: &str) -> String {
        fs::read_to_string(self.home_note(volume)).unwrap_or_else(|_| VOLUMES.into())
    }

    fn home_note(&self, volume: &str) -> PathBuf {
        self.volumes().join(format!("{volume}.home"))
    }

    /// The folder of the container's /dev/shm, which has the index 0, or of a tmpfs of its.
    pub fn scratch(&self, container: &str, index: usize) -> PathBuf {
        self.criu_folder(container).join(SCRATCH).join(index.to_string())
    }

    /// With a size it is a file system of its own.
    pub fn add_scratch(&self, container: &str, index: usize, bytes: Option<u64>) -> io::Result<()> {
        let folder = self.scratch(container, index);
        fs::create_dir_all(&folder)?;
        if let Some(bytes) = bytes {
            let options = CString::new(format!("size={bytes}"))?;
            mount("tmpfs", &folder, "tmpfs", MountFlags::empty(), &*options)?;
        }
        fs::set_permissions(folder, fs::Permissions::from_mode(0o1777))
    }

    fn all_scratch(&self, container: &str) -> impl Iterator<Item = PathBuf> {
        let entries = fs::read_dir(self.criu_folder(container).join(SCRATCH));
        entries.into_iter().flatten().flatten().map(|entry| entry.path())
    }

    /// For CRIU's log and, in a snapshot, its images.
    pub fn criu_folder(&self, container: &str) -> PathBuf {
        self.memory.join(container)
    }

    pub fn add_container(&self, container: &str, image: &Path) -> io::Result<()> {
        fs::create_dir_all(self.disk.join(container))?;
        subvolume::remove_all(&self.root(container))?;
        subvolume::snapshot(image, &self.root(container))
    }

    pub fn add_volumes(&self) -> io::Result<()> {
        fs::create_dir_all(self.disk.join(VOLUMES))?;
        if self.volumes().exists() { Ok(()) } else { subvolume::create(&self.volumes()) }
    }

    /// Takes a copy of every root, volume, tmpfs and /dev/shm of `other`.
    pub fn copy(&self, other: &Self) -> Result<()> {
        let roots = other.roots().context(NOT_COPIED)?;
        self.copy_roots(other, roots.iter().map(|name| (name.as_str(), name.as_str())))
    }

    /// Only of the roots and volumes.
    pub fn copy_disks(&self, other: &Self) -> Result<()> {
        let roots = other.roots().context(NOT_COPIED)?;
        parallel(&roots, |name| self.copy_disk(other, name, name)).map(drop)
    }

    /// Only of the rest.
    pub fn copy_scratch(&self, other: &Self) -> Result<()> {
        let roots = other.roots().context(NOT_COPIED)?;
        parallel(&roots, |name| self.copy_scratch_of(other, name, name)).map(drop)
    }

    /// As [`ForkFiles::copy`], of these containers and volumes.
    pub fn copy_some(&self, other: &Self, containers: &[&str], volumes: &[&str]) -> Result<()> {
        let homes = volumes.iter().flat_map(|volume| [other.home_of(volume), VOLUMES.into()]);
        let homes: BTreeSet<_> = homes.collect();
        let roots = containers.iter().copied().chain(homes.iter().map(String::as_str));
        self.copy_roots(other, roots.map(|name| (name, name)))
    }

    /// Adds containers of `other` to its own, and lets these volumes replace its own.
    pub fn take_over(&self, other: &Self, containers: &[&str], volumes: &[&str]) -> Result<()> {
        let mut homes = BTreeMap::new();
        for volume in volumes {
            let home = homes.entry(other.home_of(volume)).or_insert(format!("{VOLUMES}-{volume}"));
            fs::write(self.home_note(volume), home).context(NOT_COPIED)?;
        }
        let homes = homes.iter().map(|(theirs, ours)| (theirs.as_str(), ours.as_str()));
        self.copy_roots(other, containers.iter().map(|&name| (name, name)).chain(homes))
    }

    /// Each has its name there, and its name here.
    fn copy_roots<'a>(
        &self,
        other: &Self,
        roots: impl Iterator<Item = (&'a str, &'a str)>,
    ) -> Result<()> {
        let copy = |(theirs, ours)| {
            self.copy_disk(other, theirs, ours)?;
            self.copy_scratch_of(other, theirs, ours)
        };
        parallel(roots, copy).map(drop)
    }

    fn copy_disk(&self, other: &Self, theirs: &str, ours: &str) -> Result<()> {
        fs::create_dir_all(self.disk.join(ours))
            .and_then(|()| subvolume::snapshot(&other.root(theirs), &self.root(ours)))
            .context(NOT_COPIED)
    }

    fn copy_scratch_of(&self, other: &Self, theirs: &str, ours: &str) -> Result<()> {
        let into = self.criu_folder(ours).join(SCRATCH);
        let copy =
            |from: PathBuf| copy_folder(&from, &into.join(from.file_name().unwrap_or_default()));
        other.all_scratch(theirs).try_for_each(copy).context(NOT_COPIED)
    }
}

impl Drop for ForkFiles {
    fn drop(&mut self) {
        if self.stored.is_some() {
            return;
        }
        for name in fs::read_dir(&self.memory).into_iter().flatten().flatten() {
            for folder in self.all_scratch(&name.file_name().to_string_lossy()) {
                // One that has no size is no mount. Another may be two, after a failed start.
                while unmount(&folder, UnmountFlags::DETACH).is_ok() {}
            }
        }
        // The sweep after the run takes whatever this can't.
        for folder in [&self.memory, &self.disk] {
            subvolume::remove_all(folder).or_log("a fork's files stay until the run ends");
        }
    }
}
