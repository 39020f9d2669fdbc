//! The disk: btrfs in a sparse file in the cache, on which a root is copied in milliseconds.
//!
//! It holds only what can be made again, so it runs without barriers. It stays mounted between
//! runs. One that is found unmounted may have seen a crash, and is replaced, as is one on which a
//! write or a checksum has failed.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use forkspec_model::{Context, Logged, Result};
use rustix::fs::{CWD, FileType, Mode, StatVfsMountFlags, makedev, mknodat, statvfs};
use rustix::mount::{
    self, MountFlags, MountPropagationFlags, MoveMountFlags, OpenTreeFlags, UnmountFlags,
};

use crate::isolate::Host;
use crate::space::ImageNote;
use crate::{loop_device, subvolume};

const FOLDER: &str = "disk";
const FILE: &str = "disk.img";
/// Beside the disk, the memory of stored snapshots. On it, their roots.
pub(crate) const STATES: &str = "states";
pub(crate) const IMAGES: &str = "images";
const PROJECTS: &str = "projects";
/// Part of each unpacked image's name. Raise it when [`add_devices`] changes.
const ROOT_VERSION: u32 = 1;

#[derive(Clone)]
pub struct Disk {
    pub(crate) path: PathBuf,
    /// Shared locks on the images that this run has asked for, which keep them from eviction.
    held: Arc<Mutex<HashMap<PathBuf, File>>>,
}

impl Disk {
    pub(crate) fn at(home: &Path) -> Self {
        Self { path: home.join(FOLDER), held: Arc::default() }
    }

    /// The cache's folder, on the host's file system.
    pub(crate) fn home(&self) -> &Path {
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
            crate::sandbox::remove_ended(&disk);
            Self::discard(home, host)?;
            create_sparse(&file).with_context(|| format!("could not make {}", file.display()))?;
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
                    .with_context(|| format!("could not unmount {}", disk.path.display()))?;
            }
            Ok(())
        };
        host.visit(unmount)?;
        unmount()?;
        [STATES, FILE, FOLDER].into_iter().try_for_each(|name| {
            let path = home.join(name);
            subvolume::remove_all(&path)
                .with_context(|| format!("could not remove {}", path.display()))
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

    /// The root of an image, ready for containers. `unpack` fills a folder with it, once.
    pub fn image_root(
        &self,
        id: &str,
        unpack: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<PathBuf> {
        self.image_root_over(id, || Ok(None), unpack)
    }

    /// Like [`Disk::image_root`], but the folder starts as a copy of the root that `parent` gives.
    pub fn image_root_over(
        &self,
        id: &str,
        parent: impl FnOnce() -> Result<Option<PathBuf>>,
        unpack: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<PathBuf> {
        let root = self.path.join(IMAGES).join(format!("{id}-{ROOT_VERSION}"));
        let partial = root.with_extension("partial");
        let failed = "could not put an image on the cache's disk";
        fs::create_dir_all(self.path.join(IMAGES)).context(failed)?;
        // The time of the lock's file is that of the image's last use.
        let _lock = lock(&root.with_extension("lock")).context(failed)?;
        let is_new = !root.exists();
        if is_new {
            self.make_room(0)?;
            let parent = parent()?;
            subvolume::remove_all(&partial).context(failed)?;
            match &parent {
                Some(parent) => subvolume::snapshot(parent, &partial),
                None => subvolume::create(&partial),
            }
            .context(failed)?;
            let start = SystemTime::now();
            unpack(&partial).map_err(|problem| self.explain(problem))?;
            add_devices(&partial).context(failed)?;
            ImageNote::of(&partial, parent.map(|parent| (parent, start))).write(&root);
            fs::rename(&partial, &root).context(failed)?;
        }
        let held = File::open(&root).context(failed)?;
        held.lock_shared().context(failed)?;
        self.held.lock().unwrap().insert(root.clone(), held);
        if is_new {
            self.evict(0)?;
        }
        Ok(root)
    }

    /// Held while the disk, or the set of runs on it, changes.
    pub(crate) fn lock(&self) -> Result<File> {
        let path = self.path.with_extension("lock");
        lock(&path).with_context(|| format!("could not lock {}", path.display()))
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

pub(crate) fn lock(path: &Path) -> io::Result<File> {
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

/// /dev is a plain folder of the root: a tmpfs or bound devices would slow every snapshot.
fn add_devices(root: &Path) -> io::Result<()> {
    let dev = root.join("dev");
    for own in [&dev, &root.join(".forkspec")] {
        subvolume::remove_all(own)?;
    }
    for folder in ["", "pts", "shm"] {
        fs::create_dir(dev.join(folder))?;
        fs::set_permissions(dev.join(folder), fs::Permissions::from_mode(0o755))?;
    }
    let devices = [
        ("null", 1, 3),
        ("zero", 1, 5),
        ("full", 1, 7),
        ("random", 1, 8),
        ("urandom", 1, 9),
        ("tty", 5, 0),
    ];
    for (name, major, minor) in devices {
        mknodat(
            CWD,
            dev.join(name),
            FileType::CharacterDevice,
            Mode::empty(),
            makedev(major, minor),
        )?;
        fs::set_permissions(dev.join(name), fs::Permissions::from_mode(0o666))?;
    }
    symlink("pts/ptmx", dev.join("ptmx"))?;
    symlink("/proc/self/fd", dev.join("fd"))?;
    for (number, name) in ["stdin", "stdout", "stderr"].into_iter().enumerate() {
        symlink(format!("/proc/self/fd/{number}"), dev.join(name))?;
    }
    Ok(())
}
