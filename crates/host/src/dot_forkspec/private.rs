//! `.forkspec/` is open to its owner alone, since records and logs hold what an app said.

use std::ffi::CStr;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::Path;

use forkspec_model::Logged;
use rustix::fs::{AtFlags, Dir, FileType, Mode, OFlags, fchmod, fstat, open, openat, statat};

pub const FOLDER: &str = ".forkspec";
const OTHERS: u32 = 0o077;
/// Root does this in a folder of the user's, so no symlink is followed.
const OPENING: OFlags = OFlags::NOFOLLOW.union(OFlags::NONBLOCK).union(OFlags::CLOEXEC);

fn own_folder_of(path: &Path) -> Option<&Path> {
    path.ancestors().find(|folder| folder.ends_with(FOLDER))
}

/// The mode for something new at `path`.
pub fn mode(path: &Path, usual: u32) -> u32 {
    if own_folder_of(path).is_some() { usual & !OTHERS } else { usual }
}

/// Closes the `.forkspec/` that `path` is in, if it is open, and all that it holds. What is root's
/// goes to the `caller`, who could read it until now.
pub fn tighten_around(path: &Path, caller: Option<(u32, u32)>) {
    let is_open = |folder: &&Path| {
        folder.symlink_metadata().is_ok_and(|meta| meta.is_dir() && meta.mode() & OTHERS != 0)
    };
    if let Some(folder) = own_folder_of(path).filter(is_open) {
        let attempt = || tighten(open(folder, OPENING, Mode::empty())?.as_fd(), caller);
        // Some file systems have no modes.
        attempt().or_log(format_args!("others can read {}", folder.display()));
    }
}

/// A folder comes after what it holds, so that work which was cut short is taken up again.
fn tighten(entry: BorrowedFd, caller: Option<(u32, u32)>) -> io::Result<()> {
    let stat = fstat(entry)?;
    if FileType::from_raw_mode(stat.st_mode).is_dir() {
        for child in Dir::read_from(entry)?.flatten() {
            tighten_child(entry, child.file_name(), caller).or_log("an old file keeps its mode");
        }
    }
    if let Some((uid, gid)) = caller.filter(|_| stat.st_uid == 0) {
        fchown(entry, Some(uid), Some(gid)).or_log("an old file stays root's");
    }
    Ok(fchmod(entry, Mode::from_raw_mode(stat.st_mode & 0o700))?)
}

fn tighten_child(folder: BorrowedFd, name: &CStr, caller: Option<(u32, u32)>) -> io::Result<()> {
    let stat = statat(folder, name, AtFlags::SYMLINK_NOFOLLOW)?;
    let is_own = match FileType::from_raw_mode(stat.st_mode) {
        FileType::Directory => name != c"." && name != c"..",
        // A package manager's hard link is also a file somewhere else.
        FileType::RegularFile => stat.st_nlink == 1,
        _ => false,
    };
    if is_own {
        tighten(openat(folder, name, OPENING, Mode::empty())?.as_fd(), caller)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::fs::{self, Permissions};
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;
    use crate::{Caller, RunFolder};

    fn modes<const N: usize>(project: &Path, paths: [&str; N]) -> [u32; N] {
        paths.map(|path| project.join(path).metadata().unwrap().mode() & 0o777)
    }

    #[test]
    fn what_is_made_in_the_folder_is_private_and_nothing_else() {
        let project = tempfile::tempdir().unwrap();
        let run = RunFolder::create(project.path(), Caller::default()).unwrap();
        let log = run.write("a/app.log", "").unwrap();
        let own = [FOLDER, ".forkspec/runs/1/a", ".forkspec/.gitignore", &log];
        assert_eq!(modes(project.path(), own), [0o700, 0o700, 0o600, 0o600]);

        Caller::default().create_file(&project.path().join("junit.xml")).unwrap();
        fs::write(project.path().join("usual"), "").unwrap();
        assert_eq!(modes(project.path(), ["junit.xml"]), modes(project.path(), ["usual"]));
    }

    #[test]
    fn an_open_folder_is_closed_but_not_what_it_links_to() {
        let project = tempfile::tempdir().unwrap();
        let at = |path| project.path().join(path);
        let paths = [FOLDER, ".forkspec/runs", ".forkspec/runs/log", "linked", "shared"];
        fs::create_dir_all(at(paths[1])).unwrap();
        paths[2..].iter().for_each(|file| fs::write(at(file), "").unwrap());
        for path in paths {
            let mode = if at(path).is_dir() { 0o755 } else { 0o644 };
            fs::set_permissions(at(path), Permissions::from_mode(mode)).unwrap();
        }
        symlink("../linked", at(".forkspec/link")).unwrap();
        fs::hard_link(at("shared"), at(".forkspec/shared")).unwrap();

        Caller::default().create_file(&at(".forkspec/out/report.html")).unwrap();
        assert_eq!(modes(project.path(), paths), [0o700, 0o700, 0o600, 0o644, 0o644]);
    }
}
