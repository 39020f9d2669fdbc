//! Copies a folder whole: owners, modes, links and special files.

use std::collections::HashMap;
use std::fs;
use std::io;
use std::os::unix::fs::{MetadataExt, lchown, symlink};
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, FileType, Mode, Timespec, Timestamps, mknodat, utimensat};

/// Makes `to`, a folder that is empty or missing, a copy of the folder `from`.
pub fn copy_folder(from: &Path, to: &Path) -> io::Result<()> {
    copy_folder_but(from, to, &|_| false)
}

/// The same, but for the paths in `to` that it `has` already.
pub fn copy_folder_but(from: &Path, to: &Path, has: Has) -> io::Result<()> {
    copy(&from.canonicalize()?, to, has, &mut HashMap::new())
}

type Has<'a> = &'a dyn Fn(&Path) -> bool;

fn copy(from: &Path, to: &Path, has: Has, linked: &mut HashMap<u64, PathBuf>) -> io::Result<()> {
    if has(to) {
        return Ok(());
    }
    let meta = from.symlink_metadata()?;
    if meta.is_dir() {
        fs::create_dir_all(to)?;
        for entry in fs::read_dir(from)? {
            let entry = entry?;
            copy(&entry.path(), &to.join(entry.file_name()), has, linked)?;
        }
    } else if let Some(first) = linked.get(&meta.ino()) {
        return fs::hard_link(first, to);
    } else if meta.is_symlink() {
        symlink(fs::read_link(from)?, to)?;
    } else if meta.is_file() {
        fs::copy(from, to)?;
    } else {
        mknodat(CWD, to, FileType::from_raw_mode(meta.mode()), Mode::empty(), meta.rdev())?;
    }
    if !meta.is_dir() && meta.nlink() > 1 {
        linked.insert(meta.ino(), to.to_owned());
    }
    // In this order, because a change of owner clears the set-user-ID bit.
    lchown(to, Some(meta.uid()), Some(meta.gid()))?;
    if !meta.is_symlink() {
        fs::set_permissions(to, meta.permissions())?;
    }
    let time = Timespec { tv_sec: meta.mtime(), tv_nsec: meta.mtime_nsec() };
    let times = Timestamps { last_access: time, last_modification: time };
    Ok(utimensat(CWD, to, &times, AtFlags::SYMLINK_NOFOLLOW)?)
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn keeps_modes_and_both_kinds_of_link() {
        let folder = tempfile::tempdir().unwrap();
        let (from, to) = (folder.path().join("from"), folder.path().join("to"));
        fs::create_dir_all(from.join("sub")).unwrap();
        fs::write(from.join("a"), "text").unwrap();
        fs::set_permissions(from.join("a"), fs::Permissions::from_mode(0o640)).unwrap();
        fs::hard_link(from.join("a"), from.join("sub/b")).unwrap();
        symlink("/nowhere", from.join("link")).unwrap();

        copy_folder(&from, &to).unwrap();

        fs::write(to.join("a"), "changed").unwrap();
        assert_eq!(fs::read_to_string(to.join("sub/b")).unwrap(), "changed");
        assert_eq!(fs::read_to_string(from.join("a")).unwrap(), "text");
        assert_eq!(to.join("a").metadata().unwrap().mode() & 0o777, 0o640);
        assert_eq!(fs::read_link(to.join("link")).unwrap(), Path::new("/nowhere"));
    }
}
