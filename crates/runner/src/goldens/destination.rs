//! Where a golden file may be written. The suite names the path, so it is checked here. Each problem
//! continues that path.

use std::ffi::OsStr;
use std::fs;
use std::io::Write;
use std::path::{Component, Path, PathBuf};

use forkspec_host::Caller;
use forkspec_model::{Result, problem};

const FOLDER_ENDING: &str = "-snapshots";
const NOT_THE_USERS: [&str; 3] = [".git", ".forkspec", "node_modules"];

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum FileKind {
    Picture,
    Tree,
    /// One with inline trees.
    Module,
}

/// A real path in the project.
pub struct Destination(PathBuf);

impl Destination {
    /// `root` is absolute, and free of symbolic links.
    pub fn find(root: &Path, path: &str, kind: FileKind) -> Result<Self> {
        let path = Path::new(path);
        let is_plain = path.components().all(|part| matches!(part, Component::Normal(_)));
        let has_ending = |endings: &[&str]| {
            path.extension().and_then(OsStr::to_str).is_some_and(|own| endings.contains(&own))
        };
        let mut folders = path.parent().into_iter().flatten();
        let is_set_apart = folders.any(|name| name.to_string_lossy().ends_with(FOLDER_ENDING));
        let suits_kind = match kind {
            FileKind::Picture => is_set_apart && has_ending(&["png"]),
            FileKind::Tree => is_set_apart && has_ending(&["yml", "yaml"]),
            FileKind::Module => has_ending(&["ts", "tsx", "mts", "cts", "js", "jsx", "mjs", "cjs"]),
        };
        if !is_plain || !suits_kind || path.iter().any(|it| NOT_THE_USERS.iter().any(|n| it == *n))
        {
            return Err(problem!("is no place for a golden file"));
        }
        let file = root.join(path);
        let mut on_the_way = file.ancestors().take_while(|&place| place != root);
        if let Some(link) = on_the_way.find(|place| place.is_symlink()) {
            let link = link.strip_prefix(root).unwrap_or(link).display();
            return Err(problem!("is behind the symbolic link {link}")
                .help("put the file or folder itself there"));
        }
        Ok(Self(file))
    }

    /// Gives whether the file has changed. It must still be as `seen`, so that no edit is lost.
    pub fn replace(&self, caller: Caller, seen: Option<&[u8]>, content: &[u8]) -> Result<bool> {
        let Self(file) = self;
        let now = caller.act(|| fs::read(file)).ok();
        if now.as_deref() == Some(content) {
            return Ok(false);
        }
        if now.as_deref() != seen {
            return Err(problem!("has changed during the run").help("run the command again"));
        }
        let mode = file.metadata().ok().map(|metadata| metadata.permissions());
        let fill = |new: &mut fs::File| {
            mode.map_or(Ok(()), |mode| new.set_permissions(mode))?;
            new.write_all(content)
        };
        let written = caller.act(|| caller.stage_file(file, fill)?.commit());
        written.map(|()| true).map_err(|error| problem!("can't be written: {error}"))
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};

    use super::*;

    #[test]
    fn a_picture_goes_only_into_a_folder_of_golden_files() {
        let root = tempfile::tempdir().unwrap();
        fs::create_dir(root.path().join("real")).unwrap();
        symlink("real", root.path().join("linked-snapshots")).unwrap();
        let refusal = |path| Destination::find(root.path(), path, FileKind::Picture).err();
        assert_eq!(refusal("tests/a.ts-snapshots/deep/a.png"), None);
        let wrong = ["a.png", "a-snapshots/a.ts", "a-snapshots/../a.png", "/a-snapshots/a.png", ""];
        for path in wrong.into_iter().chain([".git/a-snapshots/a.png"]) {
            assert_eq!(refusal(path).unwrap().message, "is no place for a golden file", "{path}");
        }
        let linked = refusal("linked-snapshots/a.png").unwrap();
        assert_eq!(linked.message, "is behind the symbolic link linked-snapshots");
    }

    #[test]
    fn an_edit_made_during_the_run_stays_and_so_does_a_mode() {
        let root = tempfile::tempdir().unwrap();
        let file = root.path().join("a.ts");
        fs::write(&file, "edited").unwrap();
        fs::set_permissions(&file, fs::Permissions::from_mode(0o750)).unwrap();
        let destination = Destination::find(root.path(), "a.ts", FileKind::Module).unwrap();
        let replace = |seen: &str| {
            let result = destination.replace(Caller::default(), Some(seen.as_bytes()), b"new");
            (result.map_err(|problem| problem.message), fs::read_to_string(&file).unwrap())
        };
        assert_eq!(replace("old"), (Err("has changed during the run".into()), "edited".into()));
        assert_eq!(replace("edited"), (Ok(true), "new".into()));
        assert_eq!(replace("edited"), (Ok(false), "new".into()));
        assert_eq!(file.metadata().unwrap().mode() & 0o777, 0o750);
    }
}
