//! The system calls that name a file, and what each does with it.

use libc::c_long;

/// What a call can learn of a file, or do to it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// Whether it is there, and who may use it.
    Find = 1,
    /// Also its size and its times.
    Stat,
    Open,
    /// Also what a folder holds.
    List,
    Remove,
    /// It gets another name, with all below it, as by a rename, a hard link or a mount.
    Move,
    /// A symbolic link is made there.
    Link,
    /// The text of a new symbolic link.
    Target,
    /// No path, but the type of a file system that is to be mounted.
    FileSystem,
}

use Purpose::{FileSystem, Find, Link, List, Move, Open, Remove, Stat, Target};

impl Purpose {
    pub(super) fn from_number(number: u32) -> Option<Self> {
        let all = [Find, Stat, Open, List, Remove, Move, Link, Target, FileSystem];
        all.into_iter().find(|purpose| *purpose as u32 == number)
    }
}

/// The places of the arguments that name a file.
#[derive(Clone, Copy)]
pub struct Naming {
    /// The descriptor at which a relative path starts, or else that is the working folder.
    pub descriptor: Option<usize>,
    pub path: Option<usize>,
}

const fn path(place: usize) -> Naming {
    Naming { descriptor: None, path: Some(place) }
}

/// A descriptor, and the path after it.
const fn at(place: usize) -> Naming {
    Naming { descriptor: Some(place), path: Some(place + 1) }
}

const DESCRIPTOR: Naming = Naming { descriptor: Some(0), path: None };

/// The most files that one call names.
pub const MOST_NAMED: u32 = 2;

/// Some calls, and the files that each names.
type Calls = (&'static [c_long], &'static [(Purpose, Naming)]);

// libc lacks these on some targets.
const RENAMEAT: c_long = if cfg!(target_arch = "x86_64") { 264 } else { 38 };
const FCHMODAT2: c_long = 452;
const OPEN_TREE_ATTR: c_long = 467;
/// From `setxattrat` to `removexattrat`, `file_getattr` and `file_setattr`.
const ATTRIBUTES_AT: [c_long; 6] = [463, 464, 465, 466, 468, 469];

pub fn all() -> impl Iterator<Item = &'static Calls> {
    COMMON.iter().chain(OLDER)
}

const COMMON: &[Calls] = &[
    (&[libc::SYS_openat, libc::SYS_openat2], &[(Open, at(0))]),
    (&[libc::SYS_newfstatat, libc::SYS_statx], &[(Stat, at(0))]),
    (&[libc::SYS_truncate], &[(Stat, path(0))]),
    (&[libc::SYS_getdents64], &[(List, DESCRIPTOR)]),
    (&[libc::SYS_unlinkat], &[(Remove, at(0))]),
    (&[libc::SYS_faccessat, libc::SYS_faccessat2, libc::SYS_readlinkat], &[(Find, at(0))]),
    (&[libc::SYS_mkdirat, libc::SYS_mknodat, libc::SYS_utimensat], &[(Find, at(0))]),
    (&[libc::SYS_fchmodat, FCHMODAT2, libc::SYS_fchownat], &[(Find, at(0))]),
    (&[libc::SYS_execveat, libc::SYS_name_to_handle_at], &[(Find, at(0))]),
    (&ATTRIBUTES_AT, &[(Find, at(0))]),
    (&[libc::SYS_execve, libc::SYS_chdir, libc::SYS_statfs], &[(Find, path(0))]),
    (&[libc::SYS_getxattr, libc::SYS_setxattr, libc::SYS_listxattr], &[(Find, path(0))]),
    (&[libc::SYS_lgetxattr, libc::SYS_lsetxattr, libc::SYS_llistxattr], &[(Find, path(0))]),
    (&[libc::SYS_removexattr, libc::SYS_lremovexattr], &[(Find, path(0))]),
    (&[libc::SYS_inotify_add_watch], &[(Find, path(1))]),
    (&[RENAMEAT, libc::SYS_renameat2, libc::SYS_linkat], &[(Move, at(0)), (Move, at(2))]),
    (&[libc::SYS_symlinkat], &[(Target, path(0)), (Link, at(1))]),
    (&[libc::SYS_chroot, libc::SYS_pivot_root], &[(Move, path(0))]),
    (&[libc::SYS_mount], &[(Move, path(0)), (FileSystem, path(2))]),
    (&[libc::SYS_open_tree, OPEN_TREE_ATTR, libc::SYS_move_mount], &[(Move, at(0))]),
    (&[libc::SYS_fsopen], &[(FileSystem, path(0))]),
];

#[cfg(target_arch = "x86_64")]
const OLDER: &[Calls] = &[
    (&[libc::SYS_open, libc::SYS_creat], &[(Open, path(0))]),
    (&[libc::SYS_stat, libc::SYS_lstat], &[(Stat, path(0))]),
    (&[libc::SYS_getdents], &[(List, DESCRIPTOR)]),
    (&[libc::SYS_rmdir, libc::SYS_unlink], &[(Remove, path(0))]),
    (&[libc::SYS_access, libc::SYS_readlink], &[(Find, path(0))]),
    (&[libc::SYS_mkdir, libc::SYS_mknod, libc::SYS_utime, libc::SYS_utimes], &[(Find, path(0))]),
    (&[libc::SYS_chmod, libc::SYS_chown, libc::SYS_lchown], &[(Find, path(0))]),
    (&[libc::SYS_futimesat], &[(Find, at(0))]),
    (&[libc::SYS_rename, libc::SYS_link], &[(Move, path(0)), (Move, path(1))]),
    (&[libc::SYS_symlink], &[(Target, path(0)), (Link, path(1))]),
];
#[cfg(target_arch = "aarch64")]
const OLDER: &[Calls] = &[];
