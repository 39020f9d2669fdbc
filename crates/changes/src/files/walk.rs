//! Walks two copies of one mount side by side. It follows no link, and nothing writes to them.

use std::collections::{BTreeSet, HashSet};
use std::error::Error;
use std::ffi::OsStr;
use std::fs::{self, File, Metadata};
use std::io::{self, BufRead, BufReader};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Instant;

use forkspec_model::changes::StoreKind;
use forkspec_observe::coverage::install::REPORTS;
use forkspec_sandbox::CopiedMount;

use crate::limits::time_left;
use crate::sql::sqlite;

/// Beginnings of the paths that forkspec writes to, and of Postgres's shared memory.
const LEFT_OUT: [&str; 4] = ["/.forkspec/", "/etc/forkspec/", REPORTS, "/dev/shm/PostgreSQL."];
/// A folder with all of these in it belongs to a server.
const DATA_FOLDERS: [(&[&str], StoreKind); 3] = [
    (&["PG_VERSION", "global", "base"], StoreKind::Postgres),
    (&["ibdata1", "mysql"], StoreKind::Mysql),
    (&["WiredTiger", "WiredTiger.wt"], StoreKind::Other),
];

type Failure = Box<dyn Error>;

pub struct Entry {
    /// As the service sees it.
    pub path: PathBuf,
    /// Where it is on the host, before and after.
    pub sides: [Option<(PathBuf, Metadata)>; 2],
    /// Where it would be, if its folder is there.
    on_host: [Option<PathBuf>; 2],
}

pub enum Found<'a> {
    File(&'a Entry),
    Sqlite(&'a Entry),
    DataFolder(&'a Entry, StoreKind),
}

/// Tells `found` of all that differs. A new or removed folder counts only if it is empty.
pub fn walk(
    mounts: [&CopiedMount; 2],
    deadline: Instant,
    found: &mut dyn FnMut(Found),
) -> Result<(), Failure> {
    let touched = mounts[0].touched()?.zip(mounts[1].touched()?).map(|(old, new)| &old | &new);
    let mut waiting =
        vec![Entry::at(mounts[1].target.clone(), mounts.map(|it| Some(it.path.clone())))?];
    let mut databases = HashSet::new();
    while let Some(entry) = waiting.pop() {
        time_left(deadline)?;
        let is_left_out =
            |start: &&str| entry.path.as_os_str().as_bytes().starts_with(start.as_bytes());
        if LEFT_OUT.iter().any(is_left_out) || entry.is_as_in_image(touched.as_ref()) {
            continue;
        }
        let mut names = BTreeSet::new();
        for folder in entry.folders().into_iter().flatten() {
            for child in fs::read_dir(folder)? {
                names.insert(child?.file_name());
            }
        }
        let is_in = |name: &&str| names.contains(OsStr::new(name));
        if let Some((_, kind)) = DATA_FOLDERS.iter().find(|(marks, _)| marks.iter().all(is_in)) {
            found(Found::DataFolder(&entry, *kind));
            continue;
        }
        for name in names.iter().rev() {
            let sides = entry.folders().map(|folder| Some(folder?.join(name)));
            waiting.push(Entry::at(entry.path.join(name), sides)?);
        }
        let is_implied = !names.is_empty() && entry.sides.iter().any(Option::is_none);
        if is_implied || !entry.differs(deadline)? {
            continue;
        }
        match entry.database()? {
            Some(database) if databases.insert(database.path.clone()) => {
                found(Found::Sqlite(&database))
            }
            Some(_) => {}
            None => found(Found::File(&entry)),
        }
    }
    Ok(())
}

impl Entry {
    fn at(path: PathBuf, on_host: [Option<PathBuf>; 2]) -> io::Result<Self> {
        let [before, after] = on_host.clone().map(|path| {
            let path = path?;
            match path.symlink_metadata() {
                Err(error) if error.kind() == io::ErrorKind::NotFound => None,
                metadata => Some(metadata.map(|metadata| (path, metadata))),
            }
        });
        Ok(Self { path, sides: [before.transpose()?, after.transpose()?], on_host })
    }

    fn folders(&self) -> [Option<&Path>; 2] {
        self.sides.each_ref().map(|side| side.as_ref().filter(|it| it.1.is_dir()).map(|it| &*it.0))
    }

    fn is_as_in_image(&self, touched: Option<&HashSet<u64>>) -> bool {
        let [Some((_, old)), Some((_, new))] = &self.sides else { return false };
        old.ino() == new.ino() && touched.is_some_and(|touched| !touched.contains(&old.ino()))
    }

    /// Times don't count.
    fn differs(&self, deadline: Instant) -> Result<bool, Failure> {
        let [Some((old_path, old)), Some((new_path, new))] = &self.sides else {
            return Ok(self.sides.iter().any(Option::is_some));
        };
        let rights = |it: &Metadata| (it.mode(), it.uid(), it.gid());
        let stamp =
            |it: &Metadata| (it.ino(), it.ctime(), it.ctime_nsec(), it.mtime(), it.mtime_nsec());
        Ok(if rights(old) != rights(new) {
            true
        } else if old.is_symlink() {
            old_path.read_link()? != new_path.read_link()?
        } else if old.is_file() {
            old.len() != new.len()
                || (stamp(old) != stamp(new) && !has_same_bytes(old_path, new_path, deadline)?)
        } else {
            false
        })
    }

    /// The SQLite database that it is, or belongs to.
    fn database(&self) -> io::Result<Option<Self>> {
        for ending in sqlite::ENDINGS.map(str::as_bytes) {
            let strip = |path: &Path| {
                let stem = path.as_os_str().as_bytes().strip_suffix(ending)?;
                Some(PathBuf::from(OsStr::from_bytes(stem))).filter(|_| !stem.ends_with(b"/"))
            };
            let Some(path) = strip(&self.path) else { continue };
            let database = Self::at(path, self.on_host.each_ref().map(|it| strip(it.as_ref()?)))?;
            let mut files = database.sides.iter().flatten();
            if files.clone().all(|it| it.1.is_file()) && files.any(|it| sqlite::is_database(&it.0))
            {
                return Ok(Some(database));
            }
        }
        Ok(None)
    }
}

fn has_same_bytes(old: &Path, new: &Path, deadline: Instant) -> Result<bool, Failure> {
    let open = |path| File::open(path).map(|file| BufReader::with_capacity(1 << 16, file));
    let (mut old, mut new) = (open(old)?, open(new)?);
    loop {
        time_left(deadline)?;
        let (left, right) = (old.fill_buf()?, new.fill_buf()?);
        let length = left.len().min(right.len());
        if length == 0 || left[..length] != right[..length] {
            return Ok(left == right);
        }
        old.consume(length);
        new.consume(length);
    }
}
