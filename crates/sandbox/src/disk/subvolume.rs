//! btrfs subvolumes, by ioctl.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io;
use std::ops::RangeInclusive;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::system::checked;

const SNAPSHOT: libc::Ioctl = 0x5000_9401;
const CREATE: libc::Ioctl = 0x5000_940e;
const DESTROY: libc::Ioctl = 0x5000_940f;
const SET_FLAGS: libc::Ioctl = 0x4008_941a;
const INFO: libc::Ioctl = 0x81f8_943c;
const SEARCH: libc::Ioctl = 0xd000_9411;
const SYNC: libc::Ioctl = 0x9408;
const TRIM: libc::Ioctl = 0xc018_5879;
const DEVICE_STATS: libc::Ioctl = 0xc408_9434;
/// The inode number of every subvolume's top folder.
const TOP_INODE: u64 = 256;

/// An item's place in a tree: its object, its kind and its offset.
type Key = [u64; 3];
const LAST_KEY: Key = [u64::MAX, 255, u64::MAX];
/// Kinds of item. The offset of an inode's name is its folder.
const INODE: u64 = 1;
const NAME: u64 = 12;
const EXTENT: u64 = 108;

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
    checked(unsafe { libc::ioctl(parent.as_raw_fd(), request, &args) }).map(drop)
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

/// The number of the transaction that made a subvolume.
pub fn birth(path: &Path) -> io::Result<u64> {
    Ok(query(INFO, path, [0; 63])?[44])
}

/// The bytes of a snapshot's files that were written after that transaction.
pub fn written_since(path: &Path, birth: u64) -> io::Result<u64> {
    let mut total = 0;
    search(path, [0; 3]..=LAST_KEY, birth + 1, |[_, kind, _], item| {
        // Neither old, nor kept in the tree itself, nor a hole.
        if kind == EXTENT && word(item, 0) > birth && item[20] != 0 && word(item, 21) != 0 {
            total += word(item, 45);
        }
    })?;
    Ok(total)
}

/// The inodes of a snapshot that changed after that transaction, and the folders above them.
pub fn touched_since(path: &Path, birth: u64) -> io::Result<HashSet<u64>> {
    let (mut touched, mut found) = (HashSet::new(), Vec::new());
    search(path, [0; 3]..=LAST_KEY, birth + 1, |[inode, kind, _], item| {
        if kind == INODE && word(item, 8) > birth {
            found.push(inode);
        }
    })?;
    while let Some(inode) = found.pop() {
        if touched.insert(inode) {
            let names = [inode, NAME, 0]..=[inode, NAME, u64::MAX];
            search(path, names, 0, |[_, _, folder], _| found.push(folder))?;
        }
    }
    Ok(touched)
}

/// Visits the items in those parts of the tree that were written in transaction `since` or later.
/// The kernel passes over all older parts, so this is quick however large the image is.
fn search(
    path: &Path,
    keys: RangeInclusive<Key>,
    since: u64,
    mut visit: impl FnMut(Key, &[u8]),
) -> io::Result<()> {
    const KEY_WORDS: usize = 13;
    let (mut from, to) = keys.into_inner();
    while from <= to {
        // The kernel's `struct btrfs_ioctl_search_args`, for a little-endian machine.
        let (mut args, kinds, most) = ([0; 512], from[1] | to[1] << 32, 4096);
        args[1..9].copy_from_slice(&[from[0], to[0], from[2], to[2], since, u64::MAX, kinds, most]);
        let args = query(SEARCH, path, args)?;
        let found: Vec<_> = args[KEY_WORDS..].iter().flat_map(|word| word.to_le_bytes()).collect();
        if args[8] == 0 {
            break;
        }
        let mut rest = &found[..];
        for _ in 0..args[8] {
            let (object, offset, kind) = (word(rest, 8), word(rest, 16), word(rest, 24) & 0xff);
            let (item, next) = rest[32..].split_at((word(rest, 24) >> 32) as usize);
            visit([object, kind, offset], item);
            from = offset.checked_add(1).map_or([object, kind + 1, 0], |it| [object, kind, it]);
            rest = next;
        }
    }
    Ok(())
}

fn word(bytes: &[u8], at: usize) -> u64 {
    bytes.get(at..).and_then(<[u8]>::first_chunk).map_or(0, |word| u64::from_le_bytes(*word))
}

/// Hands freed space back to the host now, rather than in minutes. It also sets btrfs to work on
/// removed subvolumes, whose space a later call hands back.
pub fn trim(path: &Path) -> io::Result<()> {
    query(SYNC, path, [])?;
    query(TRIM, path, [0, u64::MAX, 0]).map(drop)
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
    checked(unsafe { libc::ioctl(file.as_raw_fd(), request, &mut words) }).map(|_| words)
}

/// Removes a file or a folder. Subvolumes in it go in one step each, whatever they hold.
pub fn remove_all(path: &Path) -> io::Result<()> {
    let remove = || match path.symlink_metadata()? {
        meta if !meta.is_dir() => fs::remove_file(path),
        meta if meta.ino() == TOP_INODE && ioctl(DESTROY, path, None).is_ok() => Ok(()),
        _ => {
            for entry in fs::read_dir(path)? {
                remove_all(&entry?.path())?;
            }
            fs::remove_dir(path)
        }
    };
    match remove() {
        // Another run may be removing the same.
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        result => result,
    }
}
