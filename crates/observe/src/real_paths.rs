//! Follows paths through a container's files, as the kernel did when it looked them up.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use rustix::fs::readlinkat;
use rustix::io::Errno;

/// The kernel gives up after as many.
const MOST_LINKS: usize = 40;

pub struct RealPaths {
    root: File,
    /// What is at each real path that has been passed.
    passed: HashMap<Vec<u8>, Node>,
}

#[derive(Clone)]
enum Node {
    Present,
    Missing,
    Link(Vec<u8>),
}

#[derive(Debug, PartialEq)]
pub enum End {
    /// There may be nothing at it.
    Path(PathBuf),
    /// It leads through a process's descriptor or working folder, so only its last name is known.
    Name(OsString),
    /// In a file system of the kernel's, or in a circle of links.
    Nowhere,
}

impl RealPaths {
    pub fn under(root: &Path) -> io::Result<Self> {
        Ok(Self { root: File::open(root)?, passed: HashMap::new() })
    }

    /// A link at the end is followed too. Past a missing folder, the rest is taken as it stands,
    /// since that may have been removed since.
    pub fn follow(&mut self, path: &[u8]) -> End {
        let (mut real, mut rest) = (Vec::new(), Vec::from_iter(names_backwards(path)));
        let (mut links, mut missing) = (0, 0usize);
        while let Some(name) = rest.pop() {
            let folder = real.len();
            if name == b".." {
                real.truncate(real.iter().rposition(|byte| *byte == b'/').unwrap_or(0));
                missing = missing.saturating_sub(1);
                continue;
            }
            real.push(b'/');
            real.extend(name);
            if real == b"/proc" {
                let is_link = |name: &Vec<u8>| matches!(&name[..], b"root" | b"cwd" | b"fd");
                match rest.iter().rposition(is_link).map(|at| (at, &rest[at][..])) {
                    Some((at, b"root")) => rest.truncate(at),
                    Some((1.., b"cwd") | (2.., b"fd")) => {
                        return End::Name(OsString::from_vec(rest.swap_remove(0)));
                    }
                    _ => return End::Nowhere,
                }
                real.clear();
                continue;
            }
            match if missing > 0 { Node::Missing } else { self.pass(&real) } {
                _ if real == b"/sys" || links == MOST_LINKS => return End::Nowhere,
                Node::Present => {}
                Node::Missing => missing += 1,
                Node::Link(target) => {
                    links += 1;
                    real.truncate(if target.starts_with(b"/") { 0 } else { folder });
                    rest.extend(names_backwards(&target));
                }
            }
        }
        End::Path(Path::new("/").join(OsStr::from_bytes(&real)))
    }

    pub fn is_folder(&self, real: &Path) -> bool {
        let path = [b".", real.as_os_str().as_bytes(), b"/."].concat();
        readlinkat(&self.root, path, []) == Err(Errno::INVAL)
    }

    /// Every folder, link and file on the way so far, and the first missing one of each path.
    pub fn passed(&self) -> impl Iterator<Item = &Path> {
        self.passed.keys().map(|path| Path::new(OsStr::from_bytes(path)))
    }

    fn pass(&mut self, real: &[u8]) -> Node {
        self.passed.get(real).cloned().unwrap_or_else(|| {
            let node = match readlinkat(&self.root, &real[1..], []) {
                Ok(target) => Node::Link(target.into_bytes()),
                Err(Errno::INVAL) => Node::Present,
                Err(_) => Node::Missing,
            };
            self.passed.insert(real.into(), node.clone());
            node
        })
    }
}

fn names_backwards(path: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    path.rsplit(|byte| *byte == b'/').filter(|name| !matches!(name, [] | [b'.'])).map(Vec::from)
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn a_path_is_followed_within_the_root() {
        let root = std::env::temp_dir().join(format!("real-paths-{}", std::process::id()));
        std::fs::create_dir_all(root.join("app/v1/views")).unwrap();
        for (link, target) in [("now", "app/v1"), ("app/etc", "/etc"), ("app/loop", "loop")] {
            symlink(target, root.join(link)).unwrap();
        }
        let mut paths = RealPaths::under(&root).unwrap();
        let at = |path: &str| End::Path(path.into());
        for (path, end) in [
            ("/now/./views//a", at("/app/v1/views/a")),
            ("/now/../etc/passwd", at("/etc/passwd")),
            ("/../gone/deeper/../../now", at("/app/v1")),
            ("/proc/self/root/now/", at("/app/v1")),
            ("/proc/self/fd/3/views/a", End::Name("a".into())),
            ("/proc/self/fd/3", End::Nowhere),
            ("/app/loop", End::Nowhere),
            ("/app/..", at("/")),
        ] {
            assert_eq!(paths.follow(path.as_bytes()), end, "{path}");
        }
        let has_passed = |path: &str| paths.passed().any(|it| it == Path::new(path));
        assert_eq!(["/now", "/gone", "/gone/deeper"].map(has_passed), [true, true, false]);
        std::fs::remove_dir_all(root).unwrap();
    }
}
