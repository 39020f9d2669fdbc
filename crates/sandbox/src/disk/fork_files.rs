//! The files of one fork or snapshot: roots and volumes on the disk, the rest in memory.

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
        let failed = "could not copy a fork's disks";
        let copy = |name: &str| {
            fs::create_dir_all(self.disk.join(name))?;
            subvolume::snapshot(&other.root(name), &self.root(name))?;
            let into = self.criu_folder(name).join(SCRATCH);
            let copy = |from: PathBuf| {
                copy_folder(&from, &into.join(from.file_name().unwrap_or_default()))
            };
            other.all_scratch(name).try_for_each(copy)
        };
        parallel(other.roots().context(failed)?, |name| copy(&name).context(failed)).map(drop)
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
