//! Lets a recent JVM find its container's limits.
//!
//! It reads none unless `statfs` says that /sys/fs/cgroup is a real cgroup file system, and here
//! plain files lie over that. Every option that gives it a limit makes it print a notice, which
//! scripts trip over. So the container's copy of its library gets another path to ask about.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

/// Of several cgroup mounts, the JVM then prefers one whose path starts with this. It compares
/// as many bytes as the usual path has, so this has as many.
pub const ASKED: &str = "/.forkspec/cgs";
const USUAL: &[u8] = b"/sys/fs/cgroup\0";
/// Only the JVMs that ask have this.
const SIGN: &[u8] = b"/sys/fs/cgroup/cgroup.controllers\0";
const DEEPEST: usize = 7;
/// They are large or not the image's, and hold no JVM.
const SKIPPED: [&str; 9] =
    [".forkspec", "dev", "doc", "include", "locale", "man", "node_modules", "proc", "sys"];

/// Says whether the image has any such JVM.
pub fn redirect_all() -> io::Result<bool> {
    let mut libraries = Vec::new();
    find(Path::new("/"), 0, &mut libraries);
    libraries.iter().try_fold(false, |any, library| Ok(redirect(library)? || any))
}

fn find(folder: &Path, depth: usize, found: &mut Vec<PathBuf>) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let (name, Ok(kind)) = (entry.file_name(), entry.file_type()) else { continue };
        if kind.is_file() && name == "libjvm.so" {
            found.push(entry.path());
        } else if kind.is_dir() && depth < DEEPEST && !SKIPPED.iter().any(|it| name == *it) {
            find(&entry.path(), depth + 1, found);
        }
    }
}

fn redirect(library: &Path) -> io::Result<bool> {
    let bytes = fs::read(library)?;
    let place = |text: &[u8]| bytes.windows(text.len()).position(|it| it[0] == b'/' && it == text);
    let Some(at) = place(SIGN).and_then(|_| place(USUAL)) else { return Ok(false) };
    let file = File::options().write(true).open(library)?;
    file.write_all_at(format!("{ASKED}\0").as_bytes(), at as u64).map(|()| true)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn changes_only_the_path_and_only_in_a_jvm_that_asks() {
        let file = tempfile::NamedTempFile::new().unwrap();
        for (rest, start) in [(SIGN, &b"/.forkspec/cgs\0"[..]), (b"an older one", USUAL)] {
            fs::write(&file, [USUAL, rest].concat()).unwrap();
            assert_eq!(redirect(file.path()).unwrap(), rest == SIGN);
            assert_eq!(fs::read(&file).unwrap(), [start, rest].concat());
        }
    }
}
