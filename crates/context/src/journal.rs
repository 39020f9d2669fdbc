//! Lists each file before it is copied, until a load confirms the copies.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use forkspec_model::Result;

use crate::frozen::{self, FILES, lock};

/// Paths from the root, each ended by a zero byte.
pub const LIST: &str = "provisional";
/// A second name for the placeholder that is being opened.
pub const LINK: &str = "filling";

#[derive(Debug)]
pub struct Journal {
    folder: PathBuf,
    list: Mutex<Option<File>>,
}

impl Journal {
    pub fn new(folder: &Path) -> Self {
        Self { folder: folder.into(), list: Mutex::default() }
    }

    /// Opens a placeholder for writing. It is noted first, so a killed run leaves no copy that isn't.
    pub fn open(&self, path: &Path) -> io::Result<File> {
        let mut list = lock(&self.list);
        let open = || File::options().create(true).append(true).open(self.folder.join(LIST));
        let file = list.take().map_or_else(open, Ok)?;
        list.insert(file).write_all(&[path.as_os_str().as_bytes(), b"\0"].concat())?;
        // Under its own name, the open would wait for the file to be filled.
        let link = self.folder.join(LINK);
        fs::hard_link(self.folder.join(FILES).join(path), &link)?;
        let opened = File::options().write(true).open(&link);
        fs::remove_file(link).and(opened)
    }

    pub fn clear(&self) -> Result<()> {
        let mut list = lock(&self.list);
        *list = None;
        frozen::remove(&self.folder.join(LIST))
    }
}
