//! A cassette's place in the project. This runs as root, on a path that the suite chose.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Component, Path, PathBuf};

use forkspec_host::Caller;
use forkspec_model::{Context, Logged, Result, problem};

use crate::cassette::Cassette;
use crate::limits::check_size;

pub struct CassetteFile {
    /// As the suite gave it.
    name: String,
    /// Inside the project, with no link in it.
    path: PathBuf,
}

impl CassetteFile {
    pub fn locate(root: &Path, name: &str) -> Result<Self> {
        let refuse = |complaint: &str| {
            problem!("the cassette {name} {complaint}")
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

    /// Writes the cassette beside its file, and gives what puts it in place and tells its name.
    pub fn stage(self, cassette: &Cassette) -> Result<impl FnOnce() -> Result<String> + use<>> {
        let (Self { name, path }, bytes) = (self, cassette.to_bytes());
        check_size(&name, "would be", bytes.len() as u64)?;
        // Its name can't be guessed, so it can't have a link waiting at it.
        let staged = Caller::find().stage_file(&path, |file| {
            if let Ok(old) = fs::metadata(&path) {
                file.set_permissions(old.permissions())?;
            }
            file.write_all(&bytes)?;
            file.sync_all()
        });
        let staged = staged.context(format!("could not write {name}"))?;
        Ok(move || {
            staged.commit().context(format!("could not write {name}"))?;
            // The cassette is whole either way. This only makes the new one outlast a power cut.
            let synced = path.parent().map_or(Ok(()), |folder| File::open(folder)?.sync_all());
            synced.or_log("a power cut may bring the old cassette back");
            Ok(name)
        })
    }
}
