//! The files that are build secrets, of which the frozen tree has only a stand-in.
//!
//! Only a loaded suite is sure to tell which they are, so the list is kept from one run to the next.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use forkspec_model::{Context, Result, problem};

use crate::frozen::{self, WITHHELD};
use crate::pattern::clean;
use crate::project::Project;

impl Project {
    /// Keeps these files, and no others, out of every later frozen copy. True if this copy was
    /// made otherwise, so that the project has to be frozen again.
    pub fn withhold<'a>(&self, files: impl IntoIterator<Item = &'a str>) -> Result<bool> {
        // One that can't be a secret is refused by `check_secret`, and must not spare the others.
        let paths = files.into_iter().filter_map(|file| self.secret_path(file).ok());
        let paths: BTreeSet<_> = paths.collect();
        let folder = self.files().with_file_name("");
        if paths != frozen::load_withheld(&folder) {
            let names: Vec<_> = paths.iter().map(|path| path.as_os_str()).collect();
            frozen::save_index(&folder.join(WITHHELD), &names)?;
        }
        Ok(paths != *self.withheld())
    }

    /// The file need not exist: an image that is cached is not built.
    pub fn check_secret(&self, file: &str) -> Result<()> {
        if self.withheld().contains(&self.secret_path(file)?) {
            return Ok(());
        }
        Err(problem!("secret file \"{file}\" is not kept from the suite").help(
            "name it in the `secrets` of one of the environment's own services too, or use `env`",
        ))
    }

    /// From the real file, since there is no copy.
    pub fn read_secret(&self, file: &str) -> Result<Vec<u8>> {
        self.check_secret(file)?;
        let place = self.locate("secret file", file)?;
        fs::read(self.root().join(place.path)).with_context(|| format!("can't read {file}"))
    }

    fn secret_path(&self, file: &str) -> Result<PathBuf> {
        match self.find("secret file", file.as_ref())? {
            Ok(place) if place.stat.file_type().is_dir() => {
                Err(problem!("secret file \"{file}\" is a folder")
                    .help("give each file in it as a secret of its own"))
            }
            Ok(place) => Ok(place.path),
            Err(_) => Ok(clean(file).into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::update::STAND_IN;

    #[test]
    fn a_file_is_withheld_for_just_as_long_as_it_is_named() {
        let [root, into] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let freeze = || Project::freeze(root.path(), "forkspec", into.path()).unwrap();
        let copy = |project: &Project| {
            let _filler = project.fill_on_open().unwrap();
            fs::read_to_string(project.files().join("key")).unwrap()
        };
        fs::write(root.path().join("key"), "real").unwrap();
        assert!(freeze().check_secret("key").is_err());
        assert!(freeze().withhold(["./key"]).unwrap());

        let project = freeze();
        assert_eq!(copy(&project), STAND_IN);
        assert_eq!(project.read_secret("key").unwrap(), b"real");
        assert_eq!(project.volume(".").unwrap().paths().count(), 0);
        assert!(project.check_volume("key").unwrap_err().message.ends_with("is a build secret"));
        assert!(!project.withhold(["key"]).unwrap());

        assert!(project.withhold([]).unwrap());
        assert_eq!(copy(&freeze()), "real");
    }
}
