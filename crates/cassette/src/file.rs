//! A cassette's place in the project. This runs as root, on a path that the suite chose.

use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{ErrorKind, Write};
use std::path::{Component, Path, PathBuf};

use forkspec_host::Caller;
use forkspec_model::{Context, Logged, Problem, Result};

use crate::cassette::Cassette;
use crate::limits::check_size;

pub struct CassetteFile {
    /// As the suite gave it.
    name: String,
    /// Inside the project, with no link in it.
    path: PathBuf,
}

/// New content that lies complete beside its file. Dropping it changes nothing.
pub struct Staged {
    file: CassetteFile,
    temporary: PathBuf,
}

impl CassetteFile {
    pub fn locate(root: &Path, name: &str) -> Result<Self> {
        let refuse = |complaint: &str| {
            Problem::new(format!("the cassette {name} {complaint}"))
                .help("give \"cassette\" the path of a .json file inside the project")
        };
        let root = root.canonicalize().context("could not open the project")?;
        let mut path = root.clone();
        for component in Path::new(name).components() {
            let Component::Normal(part) = component else {
                return Err(refuse("is outside the project"));
            };
            path.push(part);
            if path.is_symlink() {
                path = path.canonicalize().map_err(|_| refuse("is behind a broken link"))?;
                if !path.starts_with(&root) {
                    return Err(refuse("is behind a link that leaves the project"));
                }
            }
        }
        if !name.ends_with(".json") || (path.exists() && !path.is_file()) {
            return Err(refuse("is not a JSON file"));
        }
        Ok(Self { name: name.into(), path })
    }

    /// A file that is there but is no cassette is an error, so it is never written over.
    pub fn read(&self) -> Result<Cassette> {
        check_size(&self.name, "is", self.path.metadata().map_or(0, |file| file.len()))?;
        match fs::read(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Cassette::empty()),
            read => {
                Cassette::parse(&self.name, &read.context(format!("could not read {}", self.name))?)
            }
        }
    }

    pub fn stage(self, cassette: &Cassette) -> Result<Staged> {
        let bytes = cassette.to_bytes();
        check_size(&self.name, "would be", bytes.len() as u64)?;
        // A name that can't be guessed can't have a link waiting at it.
        let name = format!(".cassette-{:016x}.tmp", RandomState::new().hash_one(&self.path));
        let staged = Staged { temporary: self.path.with_file_name(name), file: self };
        let write = || {
            let mut file = Caller::find().create_file(&staged.temporary)?;
            if let Ok(old) = fs::metadata(&staged.file.path) {
                file.set_permissions(old.permissions())?;
            }
            file.write_all(&bytes)?;
            file.sync_all()
        };
        write().context(format!("could not write {}", staged.file.name))?;
        Ok(staged)
    }
}

impl Staged {
    /// Gives the cassette's path in the project.
    pub fn commit(self) -> Result<String> {
        let CassetteFile { name, path } = &self.file;
        fs::rename(&self.temporary, path).context(format!("could not write {name}"))?;
        // The cassette is whole either way. This only makes the new one outlast a power cut.
        let synced = path.parent().map_or(Ok(()), |folder| File::open(folder)?.sync_all());
        synced.or_log("a power cut may bring the old cassette back");
        Ok(name.clone())
    }
}

impl Drop for Staged {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.temporary);
    }
}
