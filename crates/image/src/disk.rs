//! Sharing a folder with other processes, any of which may be killed at any moment.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use forkspec_model::{Context, Result};
use sha2::{Digest, Sha256};

/// A hex digest of a list: `["ab", "c"]` and `["a", "bc"]` differ.
pub fn digest(parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> String {
    let mut hash = Sha256::new();
    for part in parts {
        hash.update((part.as_ref().len() as u64).to_le_bytes());
        hash.update(part);
    }
    format!("{:x}", hash.finalize())
}

pub fn make_dir(path: &Path) -> Result<()> {
    fs::create_dir_all(path).with_context(|| format!("can't make {}", path.display()))
}

/// Images hold set-uid programs, which the machine's other users must not reach.
pub fn make_private_dir(path: &Path) -> Result<()> {
    make_dir(path)?;
    set_mode(path, 0o700)
}

pub fn set_mode(path: &Path, mode: u32) -> Result<()> {
    fs::set_permissions(path, fs::Permissions::from_mode(mode))
        .with_context(|| format!("can't set the mode of {}", path.display()))
}

/// Writes a file with the given mode, whatever the umask. Readers see all of it or none.
pub fn write(path: &Path, content: impl AsRef<[u8]>, mode: u32) -> Result<()> {
    let folder = path.parent().unwrap_or(Path::new("/"));
    make_dir(folder)?;
    let attempt = || -> io::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(content.as_ref())?;
        file.as_file().set_permissions(fs::Permissions::from_mode(mode))?;
        file.persist(path)?;
        Ok(())
    };
    attempt().with_context(|| format!("can't write {}", path.display()))
}

pub fn rename(from: &Path, to: &Path) -> Result<()> {
    fs::rename(from, to).with_context(|| format!("can't move {} into place", to.display()))
}

/// Removes a file or a whole folder, if it is there.
pub fn remove(path: &Path) -> Result<()> {
    let removed = match path.symlink_metadata() {
        Ok(metadata) if metadata.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    };
    removed.with_context(|| format!("can't remove {}", path.display()))
}

/// The entries of a folder; none if it doesn't exist.
pub fn entries(folder: &Path) -> Vec<PathBuf> {
    let listing = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<_> = listing.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// A file lock, which the kernel releases when its holder dies.
pub struct Lock(File);

impl Lock {
    /// Calls `waiting` first if someone else has the lock.
    pub fn exclusive(path: &Path, waiting: impl FnOnce()) -> Result<Self> {
        if let Some(lock) = Self::if_free(path)? {
            return Ok(lock);
        }
        waiting();
        let file = Self::open(path)?;
        file.lock().with_context(|| format!("can't lock {}", path.display()))?;
        Ok(Self(file))
    }

    pub fn shared(path: &Path) -> Result<Self> {
        let file = Self::open(path)?;
        file.lock_shared().with_context(|| format!("can't lock {}", path.display()))?;
        Ok(Self(file))
    }

    pub fn if_free(path: &Path) -> Result<Option<Self>> {
        let file = Self::open(path)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(error) => Err(error).with_context(|| format!("can't lock {}", path.display())),
        }
    }

    fn open(path: &Path) -> Result<File> {
        let file = File::options().create(true).append(true).open(path);
        file.with_context(|| format!("can't open {}", path.display()))
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing isn't enough while another thread's child, not yet executed, has a copy.
        let _ = self.0.unlock();
    }
}
