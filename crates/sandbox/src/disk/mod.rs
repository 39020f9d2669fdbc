//! The disk: btrfs in a sparse file in the cache, on which a root is copied in milliseconds.
//!
//! It holds only what can be made again, so it runs without barriers. It stays mounted between
//! runs. One that is found unmounted may have seen a crash, and is replaced, as is one on which a
//! write or a checksum has failed.

mod eviction;
mod fork_files;
mod images;
pub mod loop_device;
pub mod runs;
pub mod snapshot_folders;
pub mod subvolume;

use std::collections::HashMap;
use std::fs::{self, File};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use forkspec_model::{Context, Logged, Problem, Result, problem};
use rustix::fs::{CWD, StatVfsMountFlags, statvfs};
use rustix::mount::{
    self, MountFlags, MountPropagationFlags, MoveMountFlags, OpenTreeFlags, UnmountFlags,
};

pub use self::fork_files::ForkFiles;
use crate::system::isolate::Host;

const FOLDER: &str = "disk";
const FILE: &str = "disk.img";
/// Beside the disk, the memory of stored snapshots. On it, their roots.
const STATES: &str = "states";
const IMAGES: &str = "images";
const PROJECTS: &str = "projects";
/// Less than this on the host counts as full: btrfs in a sparse file can't tell, and loses writes.
const RESERVE: u64 = 256_000_000;

#[derive(Clone)]
pub struct Disk {
    pub(crate) path: PathBuf,
    /// Shared locks on the images that this run has asked for, which keep them from eviction.
    held: Arc<Mutex<HashMap<PathBuf, File>>>,
}

impl Disk {
    fn at(home: &Path) -> Self {
        Self { path: home.join(FOLDER), held: Arc::default() }
    }

    /// The cache's folder, on the host's file system.
    fn home(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// Mounts it on the host if need be, and here. `format` runs mkfs.btrfs on a file.
    pub fn mount(
        home: &Path,
        host: &Host,
        format: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<Self> {
        let disk = Self::at(home);
        let _lock = disk.lock()?;
        let file = home.join(FILE);
        if !host.visit(|| Ok(disk.is_mounted() && disk.is_sound() && file.exists()))? {
            // It holds the only note of a killed run's cgroups.
            runs::remove_ended(&disk.path);
            Self::discard(home, host)?;
            create_sparse(&file).path_context("could not make", &file)?;
            format(&file)?;
            host.visit(|| disk.attach(&file).context("could not mount the cache's disk"))?;
            tracing::info!("made and mounted a new disk in {}", file.display());
        }
        let flags = OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC;
        let failed = "could not open the cache's disk";
        let tree = host.visit(|| mount::open_tree(CWD, &disk.path, flags).context(failed))?;
        if disk.is_mounted() {
            mount::unmount(&disk.path, UnmountFlags::DETACH).context(failed)?;
        }
        let flags = MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH;
        mount::move_mount(tree.as_fd(), "", CWD, &disk.path, flags).context(failed)?;
        // Where the host's mounts are shared, as under systemd, so is the copy: ours would reach it.
        mount::mount_change(&disk.path, MountPropagationFlags::PRIVATE).context(failed)?;
        Ok(disk)
    }

    /// The disk, if it is mounted.
    pub fn find(home: &Path) -> Option<Self> {
        Some(Self::at(home)).filter(Self::is_mounted)
    }

    /// Unmounts and deletes it. No run may be using it.
    pub fn discard(home: &Path, host: &Host) -> Result<()> {
        let unmount = || {
            while let Some(disk) = Self::find(home) {
                mount::unmount(&disk.path, UnmountFlags::DETACH)
                    .path_context("could not unmount", &disk.path)?;
            }
            Ok(())
        };
        host.visit(unmount)?;
        unmount()?;
        [STATES, FILE, FOLDER].into_iter().try_for_each(|name| {
            let path = home.join(name);
            subvolume::remove_all(&path).path_context("could not remove", &path)
        })
    }

    /// A folder for the frozen copy of the project with this key. It is this run's while the
    /// file stays open; a second run of the same project gets another.
    pub fn project_folder(&self, key: &str) -> Result<(PathBuf, File)> {
        let claim = || {
            for slot in 0.. {
                let folder = self.path.join(PROJECTS).join(format!("{key}-{slot}"));
                fs::create_dir_all(&folder)?;
                let lock = File::create(folder.with_extension("lock"))?;
                if lock.try_lock().is_ok() {
                    return Ok((folder, lock));
                }
            }
            Err(io::Error::other("every folder is taken"))
        };
        claim().context("could not make a folder for the project's copy")
    }

    /// Calls `tidy` for each project's folder that `needs` it, and that no run is using.
    pub fn tidy_projects(&self, needs: impl Fn(&Path) -> bool, tidy: impl Fn(&Path)) -> Result<()> {
        let _lock = self.lock()?;
        let entries = fs::read_dir(self.path.join(PROJECTS)).into_iter().flatten().flatten();
        let folders = entries.map(|entry| entry.path()).filter(|path| path.extension().is_none());
        for folder in folders.filter(|folder| needs(folder)) {
            let claim = File::open(folder.with_extension("lock"));
            if claim.as_ref().is_ok_and(|claim| claim.try_lock().is_ok()) {
                tidy(&folder);
            }
        }
        Ok(())
    }

    /// Whether [`Disk::explain`] would find nothing to blame.
    pub fn is_usable(&self) -> bool {
        self.host_room() >= RESERVE && self.is_sound()
    }

    /// A full host shows as any error at all, such as a read-only file system or a dead service.
    pub fn explain(&self, problem: Problem) -> Problem {
        let cause = if self.host_room() < RESERVE {
            self.full(0)
        } else if !self.is_sound() {
            problem!("the cache's disk in {} is damaged", self.home().display())
                .detail("a write to it failed, as when the host is full, or a checksum did")
                .help("run again: the next run makes a new one")
        } else {
            return problem;
        };
        if cause.message == problem.message { problem } else { cause.detail(problem.message) }
    }

    fn full(&self, bytes: u64) -> Problem {
        let (free, needed) = (self.host_room() / 1_000_000, (bytes + RESERVE) / 1_000_000);
        problem!("the disk that holds {} is full", self.home().display())
            .detail(format!("{free} MB are free, and forkspec needs {needed} MB"))
            .help("free some space, run `forkspec cache prune`, or set FORKSPEC_HOME to a larger disk")
    }

    fn host_room(&self) -> u64 {
        statvfs(self.home()).map_or(u64::MAX / 2, |host| host.f_bavail * host.f_frsize)
    }

    /// Held while the disk, or the set of runs on it, changes.
    pub(crate) fn lock(&self) -> Result<File> {
        let path = self.path.with_extension("lock");
        lock_file(&path).path_context("could not lock", &path)
    }

    fn is_mounted(&self) -> bool {
        let device = |path: &Path| path.metadata().map(|meta| meta.dev()).ok();
        device(&self.path).is_some_and(|own| Some(own) != device(&self.path.join("..")))
    }

    /// btrfs turns read-only when it loses a write of its own. It counts lost writes of data, but
    /// not on every kernel those that a full host refused.
    pub(crate) fn is_sound(&self) -> bool {
        statvfs(&self.path).is_ok_and(|stat| !stat.f_flag.contains(StatVfsMountFlags::RDONLY))
            && subvolume::device_errors(&self.path).is_ok_and(|errors| errors == 0)
    }

    fn attach(&self, file: &Path) -> io::Result<()> {
        let (device, _open) = loop_device::attach(file)?;
        fs::create_dir_all(&self.path)?;
        let options = c"nobarrier,notreelog,discard=async";
        mount::mount(&device, &self.path, "btrfs", MountFlags::NOATIME, options)?;
        limit_read_ahead(&device);
        // It holds copies of projects, and images' set-user-ID programs.
        fs::set_permissions(&self.path, fs::Permissions::from_mode(0o700))
    }
}

/// Each fork's root has a page cache of its own, which starts empty. At btrfs's usual 4 MiB, the
/// first touch of a program's page would read all of it again.
fn limit_read_ahead(device: &Path) {
    for system in fs::read_dir("/sys/fs/btrfs").into_iter().flatten().flatten() {
        if system.path().join("devices").join(device.file_name().unwrap_or_default()).exists() {
            fs::write(system.path().join("bdi/read_ahead_kb"), "128")
                .or_log("the disk reads ahead too far");
        }
    }
}

fn lock_file(path: &Path) -> io::Result<File> {
    loop {
        let file = File::create(path)?;
        file.lock()?;
        // Eviction deletes an image's lock while it holds it.
        if file.metadata()?.nlink() > 0 {
            return Ok(file);
        }
    }
}

/// As large as the host's file system, so that the host's free space is the only limit.
fn create_sparse(path: &Path) -> io::Result<()> {
    let file = File::create(path)?;
    file.set_permissions(fs::Permissions::from_mode(0o600))?;
    let host = statvfs(path)?;
    file.set_len((host.f_blocks * host.f_frsize).clamp(1 << 30, 1 << 40))
}
