//! Sharing a folder with other processes, any of which may be killed at any moment.

use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use forkspec_host::files;
use forkspec_model::{Context, Logged, Result};

pub fn make_dir(path: &Path) -> Result<()> {
    fs::create_dir_all(path).path_context("can't make", path)
}

/// Images hold set-uid programs, which the machine's other users must not reach.
pub fn make_private_dir(path: &Path) -> Result<()> {
    make_dir(path)?;
    set_mode(path, 0o700)
}

pub fn set_mode(path: &Path, mode: u32) -> Result<()> {
    fs::set_permissions(path, fs::Permissions::from_mode(mode))
        .path_context("can't set the mode of", path)
}

/// Writes a file with the given mode, whatever the umask. Readers see all of it or none.
pub fn write(path: &Path, content: impl AsRef<[u8]>, mode: u32) -> Result<()> {
    make_dir(path.parent().unwrap_or(Path::new("/")))?;
    let fill = |file: &mut File| {
        file.write_all(content.as_ref())?;
        file.set_permissions(fs::Permissions::from_mode(mode))
    };
    files::replace_with(path, 0o600, fill).path_context("can't write", path)
}

pub fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).path_context("can't read", path)
}

/// Pruning goes by this. If it fails, the worst is that the thing is made again.
pub fn mark_used(path: &Path) {
    File::open(path)
        .and_then(|file| file.set_modified(SystemTime::now()))
        .or_log(format_args!("could not mark {} as used", path.display()));
}

pub fn rename(from: &Path, to: &Path) -> Result<()> {
    fs::rename(from, to).with_context(|| format!("can't move {} into place", to.display()))
}

/// Removes a file or a whole folder, if it is there.
pub fn remove(path: &Path) -> Result<()> {
    files::remove(path).path_context("can't remove", path)
}

/// The entries of a folder; none if it doesn't exist.
pub fn entries(folder: &Path) -> Vec<PathBuf> {
    let listing = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<_> = listing.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// A file lock, which the kernel releases when its holder dies.
pub struct FileLock(File);

impl FileLock {
    /// Calls `waiting` first if someone else has the lock.
    pub fn exclusive(path: &Path, waiting: impl FnOnce()) -> Result<Self> {
        if let Some(lock) = Self::if_free(path)? {
            return Ok(lock);
        }
        waiting();
        let file = Self::open(path)?;
        file.lock().path_context("can't lock", path)?;
        Ok(Self(file))
    }

    pub fn shared(path: &Path) -> Result<Self> {
        let file = Self::open(path)?;
        file.lock_shared().path_context("can't lock", path)?;
        Ok(Self(file))
    }

    pub fn if_free(path: &Path) -> Result<Option<Self>> {
        let file = Self::open(path)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(error) => Err(error).path_context("can't lock", path),
        }
    }

    fn open(path: &Path) -> Result<File> {
        let file = File::options().create(true).append(true).open(path);
        file.path_context("can't open", path)
    }
}

impl Drop for FileLock {
    fn drop(&mut self) {
        // Closing isn't enough while another thread's child, not yet executed, has a copy.
        let _ = self.0.unlock();
    }
}
