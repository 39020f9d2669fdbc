//! btrfs subvolumes, by ioctl.

use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

const SNAPSHOT: libc::Ioctl = 0x5000_9401;
const CREATE: libc::Ioctl = 0x5000_940e;
const DESTROY: libc::Ioctl = 0x5000_940f;
/// The inode number of every subvolume's top folder.
const TOP_INODE: u64 = 256;

/// The kernel's `struct btrfs_ioctl_vol_args`.
#[repr(C)]
struct Args {
    fd: i64,
    name: [u8; 4088],
}

fn ioctl(request: libc::Ioctl, path: &Path, source: Option<&File>) -> io::Result<()> {
    let (parent, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
    let parent = File::open(parent)?;
    let mut args = Args { fd: source.map_or(0, |file| file.as_raw_fd().into()), name: [0; 4088] };
    args.name[..name.len()].copy_from_slice(name.as_bytes());
    // SAFETY: each of the three requests reads one `Args`, whose name ends in a zero byte.
    match unsafe { libc::ioctl(parent.as_raw_fd(), request, &args) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

pub fn create(path: &Path) -> io::Result<()> {
    ioctl(CREATE, path, None)?;
    fs::set_permissions(path, fs::Permissions::from_mode(0o755))
}

pub fn snapshot(from: &Path, to: &Path) -> io::Result<()> {
    ioctl(SNAPSHOT, to, Some(&File::open(from)?))
}

/// Removes a file or a folder. Subvolumes in it go in one step each, whatever they hold.
pub fn remove_all(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        Err(error) => Err(error),
        Ok(meta) if !meta.is_dir() => fs::remove_file(path),
        Ok(meta) if meta.ino() == TOP_INODE && ioctl(DESTROY, path, None).is_ok() => Ok(()),
        Ok(_) => {
            for entry in fs::read_dir(path)? {
                remove_all(&entry?.path())?;
            }
            fs::remove_dir(path)
        }
    }
}
