//! The mounts that only a command sees.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rustix::mount::{MountPropagationFlags, UnmountFlags, mount_bind, mount_change, unmount};
use rustix::thread::{UnshareFlags, unshare_unsafe};

/// nscd would answer from the host's own files.
const NAME_CACHE: &str = "/run/nscd/socket";

pub struct View {
    pub project: PathBuf,
    /// A folder of the run's, which the command has at [`View::FOLDER`].
    pub folder: PathBuf,
    /// Files of the host's, each with the one that takes its place.
    pub replaced: Vec<(PathBuf, PathBuf)>,
}

impl View {
    /// On the host it stays empty.
    pub const FOLDER: &str = "/run/forkspec";

    /// Changes the calling thread for good. `memory` is the run's own tmpfs.
    pub(super) fn enter(&self, memory: &Path) -> io::Result<()> {
        // SAFETY: descriptors are not unshared.
        unsafe { unshare_unsafe(UnshareFlags::FS | UnshareFlags::NEWNS) }?;
        mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)?;
        if fs::create_dir(Self::FOLDER).is_ok() {
            fs::set_permissions(Self::FOLDER, Permissions::from_mode(0o755))?;
        }
        mount_bind(&self.folder, Self::FOLDER)?;
        for (original, own) in &self.replaced {
            mount_bind(own, original)?;
        }
        if Path::new(NAME_CACHE).exists() {
            mount_bind("/dev/null", NAME_CACHE)?;
        }
        // Or the mounts of forks that have ended would last as long as the command.
        Ok(unmount(memory, UnmountFlags::DETACH)?)
    }
}
