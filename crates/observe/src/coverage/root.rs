//! A container's files, reached from the host. No symbolic link leads out of them.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use forkspec_coverage::CAP_MIB;
use rustix::fs::{Mode, OFlags, ResolveFlags, openat2};
use rustix::io::Errno;

pub struct Root(OwnedFd);

/// Differs once a file has been written or replaced: its size, and when it last changed.
pub type Stamp = (u64, i64, i64);

impl Root {
    pub fn at(path: &Path) -> io::Result<Self> {
        Ok(Self(File::open(path)?.into()))
    }

    pub fn open(&self, path: impl AsRef<Path>, flags: OFlags) -> io::Result<File> {
        let mode =
            if flags.contains(OFlags::CREATE) { Mode::RUSR | Mode::WUSR } else { Mode::empty() };
        // It may be a FIFO or a terminal.
        let flags = flags | OFlags::CLOEXEC | OFlags::NONBLOCK | OFlags::NOCTTY;
        let resolve = ResolveFlags::IN_ROOT | ResolveFlags::NO_MAGICLINKS;
        // A rename or a mount anywhere on the machine can make it ask for another try.
        let mut tries = (0..100).map(|_| openat2(&self.0, path.as_ref(), flags, mode, resolve));
        let opened = tries.find(|opened| !matches!(opened, Err(Errno::AGAIN)));
        Ok(opened.unwrap_or(Err(Errno::AGAIN))?.into())
    }

    /// None unless it is a plain file within the cap.
    pub fn read(&self, path: &Path) -> Option<Vec<u8>> {
        let (file, mut bytes) = (self.open(path, OFlags::RDONLY).ok()?, Vec::new());
        let metadata = file.metadata().ok()?;
        (metadata.is_file() && metadata.len() <= CAP_MIB << 20).then_some(())?;
        file.take(CAP_MIB << 20).read_to_end(&mut bytes).ok().map(|_| bytes)
    }

    pub fn write(&self, path: &str, bytes: &[u8]) -> io::Result<()> {
        self.open(path, OFlags::WRONLY | OFlags::CREATE | OFlags::TRUNC)?.write_all(bytes)
    }

    pub fn stamp(&self, path: &Path) -> Option<Stamp> {
        let metadata = self.open(path, OFlags::RDONLY).ok()?.metadata().ok()?;
        Some((metadata.len(), metadata.ctime(), metadata.ctime_nsec()))
    }

    /// The entries of a folder. It must stay open while they are used.
    pub fn list(&self, folder: &Path) -> io::Result<(File, fs::ReadDir)> {
        let open = self.open(folder, OFlags::RDONLY | OFlags::DIRECTORY)?;
        let entries = fs::read_dir(format!("/proc/self/fd/{}", open.as_raw_fd()))?;
        Ok((open, entries))
    }

    /// Every plain file at or below `top`, with its size. Links are not followed.
    pub fn walk(&self, top: &Path, enters: &dyn Fn(&Path) -> bool) -> Vec<(PathBuf, u64)> {
        let (mut files, mut folders) = (Vec::new(), vec![top.to_owned()]);
        while let Some(folder) = folders.pop() {
            let Ok((_open, entries)) = self.list(&folder) else {
                files.extend(self.stamp(&folder).map(|stamp| (folder, stamp.0)));
                continue;
            };
            for entry in entries.flatten() {
                let path = folder.join(entry.file_name());
                match entry.file_type() {
                    Ok(kind) if kind.is_dir() && enters(&path) => folders.push(path),
                    Ok(kind) if kind.is_file() => {
                        files.extend(entry.metadata().ok().map(|metadata| (path, metadata.len())));
                    }
                    _ => {}
                }
            }
        }
        files
    }
}
