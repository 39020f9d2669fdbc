//! Makes files and folders that belong to the caller. In `.forkspec/` they are private.

use std::fs::{DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, fchown, lchown};
use std::path::Path;

use forkspec_model::Logged;

use super::private;
use crate::caller::Caller;
use crate::files::StagedFile;

impl Caller {
    /// What is already there keeps its owner.
    pub fn create_folders(self, path: &Path) -> io::Result<()> {
        if path.as_os_str().is_empty() || path.is_dir() {
            private::tighten_around(path, self.uid.zip(self.gid));
            return Ok(());
        }
        path.parent().map_or(Ok(()), |parent| self.create_folders(parent))?;
        self.create_folder(path).or_else(|error| if path.is_dir() { Ok(()) } else { Err(error) })
    }

    pub(super) fn create_folder(self, path: &Path) -> io::Result<()> {
        DirBuilder::new().mode(private::mode(path, 0o777)).create(path)?;
        // Some file systems have no owners, and a process that isn't root has nothing to give.
        lchown(path, self.uid, self.gid).or_log(format_args!("{} is not yours", path.display()));
        Ok(())
    }

    /// Makes or empties a file, and the folders above it.
    pub fn create_file(self, path: &Path) -> io::Result<File> {
        path.parent().map_or(Ok(()), |parent| self.create_folders(parent))?;
        let mode = private::mode(path, 0o666);
        let new = File::options().write(true).create_new(true).mode(mode).open(path);
        new.inspect(|file| self.take_over(file, path)).or_else(|_| File::create(path))
    }

    /// Makes or overwrites a file, and the folders above it.
    pub fn write_file(self, path: &Path, content: impl AsRef<[u8]>) -> io::Result<()> {
        self.create_file(path)?.write_all(content.as_ref())
    }

    /// The same, for a file that is to appear whole or not at all.
    pub fn stage_file(
        self,
        path: &Path,
        fill: impl FnOnce(&mut File) -> io::Result<()>,
    ) -> io::Result<StagedFile> {
        path.parent().map_or(Ok(()), |parent| self.create_folders(parent))?;
        StagedFile::new(path, private::mode(path, 0o666), |file| {
            self.take_over(file, path);
            fill(file)
        })
    }

    fn take_over(self, file: &File, path: &Path) {
        fchown(file, self.uid, self.gid).or_log(format_args!("{} is not yours", path.display()));
    }
}
