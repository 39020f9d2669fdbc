//! Files that appear whole or not at all.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use forkspec_model::Logged;
use tempfile::{Builder, NamedTempFile};

/// Around the random name of a staged file.
const PREFIX: &str = ".tmp";
const SUFFIX: &str = ".partial";

/// New content that lies complete beside its file. Dropping it changes nothing.
pub struct StagedFile {
    content: NamedTempFile,
    path: PathBuf,
}

impl StagedFile {
    /// Has `fill` write what is to take the place of `path`. The umask applies to `mode`.
    pub fn new(
        path: &Path,
        mode: u32,
        fill: impl FnOnce(&mut File) -> io::Result<()>,
    ) -> io::Result<Self> {
        // The library's own way to open it would put the random name into every error.
        let open = |name: &Path| File::options().write(true).create_new(true).mode(mode).open(name);
        let folder = path.parent().unwrap_or(Path::new("."));
        let mut content = Builder::new().prefix(PREFIX).suffix(SUFFIX).make_in(folder, open)?;
        fill(content.as_file_mut())?;
        Ok(Self { content, path: path.into() })
    }

    pub fn commit(self) -> io::Result<()> {
        Ok(self.content.persist(self.path).map(drop)?)
    }
}

/// Stages a file, and commits it at once.
pub fn replace_with(
    path: &Path,
    mode: u32,
    fill: impl FnOnce(&mut File) -> io::Result<()>,
) -> io::Result<()> {
    StagedFile::new(path, mode, fill)?.commit()
}

pub fn replace(path: &Path, content: impl AsRef<[u8]>) -> io::Result<()> {
    replace_with(path, 0o666, |file| file.write_all(content.as_ref()))
}

/// Removes what killed runs had staged in a folder. The caller keeps other writers out of it.
pub fn sweep(folder: &Path) {
    let is_staged = |name: &str| name.starts_with(PREFIX) && name.ends_with(SUFFIX);
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_name().to_str().is_some_and(is_staged) {
            fs::remove_file(entry.path()).or_log("a part of a file is left");
        }
    }
}

/// Removes a file, a symlink or a whole folder, if there is one.
pub fn remove(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(metadata) if metadata.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_staged_file_changes_nothing_until_it_is_committed() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("own.partial");
        let stage = || StagedFile::new(&path, 0o666, |file| file.write_all(b"new")).unwrap();
        let seen =
            || (fs::read_to_string(&path).unwrap(), folder.path().read_dir().unwrap().count());
        replace(&path, "old").unwrap();
        drop(stage());
        assert_eq!(seen(), ("old".into(), 1));

        // As a run that is killed leaves it.
        std::mem::forget(stage());
        assert_eq!(seen(), ("old".into(), 2));
        sweep(folder.path());
        stage().commit().unwrap();
        assert_eq!(seen(), ("new".into(), 1));
    }

    #[test]
    fn an_error_is_the_systems_own() {
        let folder = tempfile::tempdir().unwrap();
        let error = replace(&folder.path().join("missing/file"), "").unwrap_err();
        assert_eq!(error.to_string(), "No such file or directory (os error 2)");
    }
}
