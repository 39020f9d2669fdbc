//! btrfs subvolumes, by ioctl.

use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use serde::{Deserialize, Serialize};

const SNAPSHOT: libc::Ioctl = 0x5000_9401;
const CREATE: libc::Ioctl = 0x5000_940e;
const DESTROY: libc::Ioctl = 0x5000_940f;
const SET_FLAGS: libc::Ioctl = 0x4008_941a;
const INFO: libc::Ioctl = 0x81f8_943c;
const DEVICE_STATS: libc::Ioctl = 0xc408_9434;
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

/// What btrfs says of a subvolume. It differs after any change to it, and for any other one.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Seal {
    uuid: [u64; 2],
    flags: u64,
    last_change: u64,
}

impl Seal {
    pub fn of(path: &Path) -> io::Result<Self> {
        // The kernel's `struct btrfs_ioctl_get_subvol_info_args`.
        let info = query(INFO, path, [0; 63])?;
        Ok(Self { flags: info[36], uuid: [info[37], info[38]], last_change: info[43] })
    }

    /// Makes the subvolume read-only.
    pub fn put_on(path: &Path) -> io::Result<Self> {
        query(SET_FLAGS, path, [2])?;
        Self::of(path)
    }
}

/// How many reads, writes and checksums have ever failed on the file system's one device.
pub fn device_errors(path: &Path) -> io::Result<u64> {
    // The kernel's `struct btrfs_ioctl_get_dev_stats`: a device, a count, flags, then the counters.
    let mut stats = [0; 129];
    (stats[0], stats[1]) = (1, 5);
    Ok(query(DEVICE_STATS, path, stats)?[3..8].iter().sum())
}

fn query<const N: usize>(
    request: libc::Ioctl,
    path: &Path,
    mut words: [u64; N],
) -> io::Result<[u64; N]> {
    assert_eq!((request as usize >> 16) & 0x3fff, size_of_val(&words));
    let file = File::open(path)?;
    // SAFETY: a request's number holds the size of its argument, which is that of `words`. None of
    // those used here has a pointer in it.
    match unsafe { libc::ioctl(file.as_raw_fd(), request, &mut words) } {
        0 => Ok(words),
        _ => Err(io::Error::last_os_error()),
    }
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
