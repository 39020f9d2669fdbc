//! `.forkspec/runs/<number>/` in a project: one run's record, and its failed tests' logs.
//! `.forkspec/snippets/<number>/` is the same for the files of one `eval`.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use forkspec_model::run::RunRecord;
use forkspec_model::{Context, Logged, Result};

use super::private::FOLDER;
use crate::caller::Caller;
use crate::files::StagedFile;

const KEPT_RUNS: u64 = 50;

#[derive(Debug, Clone)]
pub struct RunFolder {
    project: PathBuf,
    /// Relative to the project.
    folder: String,
    caller: Caller,
}

impl RunFolder {
    /// Takes the next number, and deletes the oldest runs.
    pub fn create(project: &Path, caller: Caller) -> Result<Self> {
        Self::create_in("runs", project, caller)
    }

    /// Snippets have numbers of their own, since a run's folder with no record means a killed run.
    pub fn for_snippet(project: &Path, caller: Caller) -> Result<Self> {
        Self::create_in("snippets", project, caller)
    }

    fn create_in(kind: &str, project: &Path, caller: Caller) -> Result<Self> {
        let own = project.join(FOLDER);
        let number = own_folder(project, caller)
            .and_then(|own| take_number(&own.join(kind), caller))
            .path_context("could not keep this run's record in", &own)?;
        Ok(Self { project: project.into(), folder: format!("{FOLDER}/{kind}/{number}"), caller })
    }

    /// Gives the file's path, relative to the project. It appears whole or not at all.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> Result<String> {
        self.write_with(name, |file| file.write_all(content.as_ref()))
    }

    /// Changes a file, by the path that [`write`](Self::write) gave.
    pub fn rewrite(&self, path: &str, change: impl FnOnce(Vec<u8>) -> Vec<u8>) -> Result<()> {
        let old =
            fs::read(self.project.join(path)).with_context(|| format!("could not read {path}"))?;
        let (name, new) = (&path[self.folder.len() + 1..], change(old.clone()));
        if new != old {
            self.write(name, new)?;
        }
        Ok(())
    }

    /// As `write`, for content that is made as it is written.
    pub fn write_with(
        &self,
        name: &str,
        fill: impl FnOnce(&mut fs::File) -> io::Result<()>,
    ) -> Result<String> {
        let relative = format!("{}/{name}", self.folder);
        self.caller
            .stage_file(&self.project.join(&relative), fill)
            .and_then(StagedFile::commit)
            .with_context(|| format!("could not write {relative}"))?;
        Ok(relative)
    }
}

/// Makes `.forkspec/`, which is private and keeps itself out of git.
pub fn own_folder(project: &Path, caller: Caller) -> io::Result<PathBuf> {
    let (own, ignore) = (project.join(FOLDER), project.join(FOLDER).join(".gitignore"));
    caller.create_folders(&own)?;
    if !ignore.exists() {
        caller.write_file(&ignore, "*\n")?;
    }
    Ok(own)
}

/// Each run's record, oldest first. A run that was killed, or is under way, has none.
pub fn records(project: &Path) -> impl DoubleEndedIterator<Item = Option<RunRecord>> {
    let runs = project.join(FOLDER).join("runs");
    numbers(&runs).unwrap_or_default().into_iter().map(move |number| {
        serde_json::from_slice(&fs::read(runs.join(format!("{number}/run.json"))).ok()?)
            .or_log(format_args!("ignored run {number}"))
    })
}

fn numbers(runs: &Path) -> io::Result<BTreeSet<u64>> {
    let names = fs::read_dir(runs)?.flatten().map(|entry| entry.file_name());
    Ok(names.filter_map(|name| name.to_str()?.parse().ok()).collect())
}

fn take_number(runs: &Path, caller: Caller) -> io::Result<u64> {
    caller.create_folders(runs)?;
    let earlier = numbers(runs)?;
    let mut number = earlier.last().map_or(1, |last| last + 1);
    loop {
        match caller.create_folder(&runs.join(number.to_string())) {
            Ok(()) => break,
            // Another run began at the same moment.
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => number += 1,
            Err(error) => return Err(error),
        }
    }
    for old in earlier.into_iter().filter(|old| old + KEPT_RUNS <= number) {
        fs::remove_dir_all(runs.join(old.to_string())).or_log("an old run's folder stays");
    }
    Ok(number)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_runs_and_keeps_the_newest() {
        let project = tempfile::tempdir().unwrap();
        let run = || RunFolder::create(project.path(), Caller::default()).unwrap();
        let paths: Vec<_> =
            (0..=KEPT_RUNS).map(|_| run().write("a/b.log", "text").unwrap()).collect();
        assert_eq!(paths[1], ".forkspec/runs/2/a/b.log");
        assert!(!project.path().join(&paths[0]).exists());
        assert_eq!(fs::read_to_string(project.path().join(&paths[1])).unwrap(), "text");
    }
}
