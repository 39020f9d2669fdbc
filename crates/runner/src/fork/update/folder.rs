//! A container's files, changed from the host. No symbolic link leads out of them.

use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown, lchown, symlink};
use std::path::{Path, PathBuf};

use forkspec_host::files;
use rustix::fs::{Mode, OFlags, ResolveFlags, openat2};
use rustix::io::Errno;

pub struct Folder(File);

/// A name in a folder that is held open.
struct Entry {
    parent: File,
    path: PathBuf,
}

impl Folder {
    pub fn open(top: &Path) -> io::Result<Self> {
        File::open(top).map(Self)
    }

    /// Makes `path` what it is in `other`.
    pub fn mirror(&self, other: &Self, path: &Path) -> io::Result<()> {
        let found = other.find(path).and_then(|entry| Ok((entry.path.symlink_metadata()?, entry)));
        let Ok((found, source)) = found else { return self.remove(path) };
        let owner = (found.uid(), found.gid());
        if found.is_file() {
            return self.write(path, &source.path, found.mode(), Some(owner));
        }
        let target = self.make_way(path)?;
        if found.is_dir() && target.path.symlink_metadata().is_ok_and(|own| own.is_dir()) {
            return Ok(());
        }
        files::remove(&target.path)?;
        if found.is_symlink() {
            symlink(fs::read_link(&source.path)?, &target.path)?;
        } else if found.is_dir() {
            fs::create_dir(&target.path)?;
            open(&target.path, File::options().read(true))?.set_permissions(found.permissions())?;
        } else {
            return Ok(());
        }
        lchown(&target.path, Some(owner.0), Some(owner.1))
    }

    /// In place, as a file that is mounted or watched needs it. With no `owner`, a new file gets
    /// its folder's.
    pub fn write(
        &self,
        path: &Path,
        source: &Path,
        mode: u32,
        owner: Option<(u32, u32)>,
    ) -> io::Result<()> {
        let target = self.make_way(path)?;
        let old = target.path.symlink_metadata().ok().filter(|old| old.is_file());
        if old.is_none() {
            files::remove(&target.path)?;
        }
        let like = old.map_or_else(|| target.parent.metadata(), Ok)?;
        let (user, group) = owner.unwrap_or((like.uid(), like.gid()));
        let mut file = open(&target.path, File::options().write(true).create(true).truncate(true))?;
        io::copy(&mut File::open(source)?, &mut file)?;
        fchown(&file, Some(user), Some(group))?;
        file.set_permissions(Permissions::from_mode(mode & 0o7777))
    }

    /// It gets its folder's owner.
    pub fn link(&self, path: &Path, leads_to: &Path) -> io::Result<()> {
        let target = self.make_way(path)?;
        let like = target.parent.metadata()?;
        files::remove(&target.path)?;
        symlink(leads_to, &target.path)?;
        lchown(&target.path, Some(like.uid()), Some(like.gid()))
    }

    /// What is at `path`, unless that is or goes through a symbolic link.
    pub fn real(&self, path: &Path) -> Option<Metadata> {
        let (flags, resolve) =
            (OFlags::PATH | OFlags::CLOEXEC, ResolveFlags::IN_ROOT | ResolveFlags::NO_SYMLINKS);
        File::from(openat2(&self.0, path, flags, Mode::empty(), resolve).ok()?).metadata().ok()
    }

    /// Whether it was an empty folder.
    pub fn remove_if_empty(&self, path: &Path) -> bool {
        self.find(path).and_then(|entry| fs::remove_dir(&entry.path)).is_ok()
    }

    pub fn remove(&self, path: &Path) -> io::Result<()> {
        self.find(path).map_or(Ok(()), |entry| files::remove(&entry.path))
    }

    /// Makes the folders above `path`, also in the place of a file.
    fn make_way(&self, path: &Path) -> io::Result<Entry> {
        use ErrorKind::{NotADirectory, NotFound};
        match (self.find(path), path.parent()) {
            (Err(error), Some(parent)) if matches!(error.kind(), NotFound | NotADirectory) => {
                let missing = self.make_way(parent)?;
                let like = missing.parent.metadata()?;
                files::remove(&missing.path)?;
                fs::create_dir(&missing.path)?;
                let made = open(&missing.path, File::options().read(true))?;
                fchown(&made, Some(like.uid()), Some(like.gid()))?;
                made.set_permissions(Permissions::from_mode(0o755))?;
                self.find(path)
            }
            (found, _) => found,
        }
    }

    fn find(&self, path: &Path) -> io::Result<Entry> {
        let (parent, name) = path.parent().zip(path.file_name()).ok_or(ErrorKind::InvalidInput)?;
        let (parent, flags) = (Path::new("/").join(parent), OFlags::DIRECTORY | OFlags::CLOEXEC);
        let resolve = ResolveFlags::IN_ROOT | ResolveFlags::NO_MAGICLINKS;
        // A rename or a mount anywhere on the machine can make it ask for another try.
        let mut tries = (0..100).map(|_| openat2(&self.0, &parent, flags, Mode::empty(), resolve));
        let opened = tries.find(|opened| !matches!(opened, Err(Errno::AGAIN)));
        let parent = File::from(opened.unwrap_or(Err(Errno::AGAIN))?);
        let path = Path::new("/proc/self/fd").join(parent.as_raw_fd().to_string()).join(name);
        Ok(Entry { parent, path })
    }
}

fn open(path: &Path, options: &mut fs::OpenOptions) -> io::Result<File> {
    options.custom_flags((OFlags::NOFOLLOW | OFlags::NONBLOCK).bits() as i32).open(path)
}
