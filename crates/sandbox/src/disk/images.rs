//! Unpacked images, of which containers' roots are copies.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use forkspec_model::{Context, Result};
use rustix::fs::{CWD, FileType, Mode, makedev, mknodat};

use super::eviction::ImageNote;
use super::{Disk, IMAGES, lock_file, subvolume};

/// Part of each unpacked image's name. Raise it when [`add_devices`] changes.
const ROOT_VERSION: u32 = 1;

impl Disk {
    /// The root of an image, ready for containers. `unpack` fills a folder with it, once. That
    /// folder starts as a copy of the root that `parent` gives, if any. `unpack` may name a folder
    /// with all that it has added, which is measured sooner than the root.
    pub fn image_root_over(
        &self,
        id: &str,
        parent: impl FnOnce() -> Result<Option<PathBuf>>,
        unpack: impl FnOnce(&Path) -> Result<Option<PathBuf>>,
    ) -> Result<PathBuf> {
        let root = self.path.join(IMAGES).join(format!("{id}-{ROOT_VERSION}"));
        let partial = root.with_extension("partial");
        let failed = "could not put an image on the cache's disk";
        fs::create_dir_all(self.path.join(IMAGES)).context(failed)?;
        // The time of the lock's file is that of the image's last use.
        let _lock = lock_file(&root.with_extension("lock")).context(failed)?;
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
            let added = unpack(&partial).map_err(|problem| self.explain(problem))?;
            add_devices(&partial).context(failed)?;
            ImageNote::of(added.as_ref().unwrap_or(&partial), parent).write(&root);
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
        let (path, id) = (dev.join(name), makedev(major, minor));
        mknodat(CWD, &path, FileType::CharacterDevice, Mode::empty(), id)?;
        fs::set_permissions(path, fs::Permissions::from_mode(0o666))?;
    }
    symlink("pts/ptmx", dev.join("ptmx"))?;
    symlink("/proc/self/fd", dev.join("fd"))?;
    for (number, name) in ["stdin", "stdout", "stderr"].into_iter().enumerate() {
        symlink(format!("/proc/self/fd/{number}"), dev.join(name))?;
    }
    Ok(())
}
