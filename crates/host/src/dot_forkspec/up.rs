//! `.forkspec/up/`: how a running `forkspec up` and the commands around it find each other.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use forkspec_model::{Context, Problem, Result};

use super::runs::own_folder;
use crate::caller::Caller;
use crate::files::{self, StagedFile};

/// Held by `up` for as long as it runs.
const LOCK: &str = "lock";

#[derive(Clone)]
pub struct UpFolder {
    project: PathBuf,
    caller: Caller,
}

#[derive(Clone, Copy)]
pub enum UpFile {
    Certificate,
    /// Where `up` takes calls, and the token that they need.
    Control,
    /// What a detached `up` writes to its standard error.
    Log,
    /// The addresses, once they answer.
    Ready,
    /// Asks `up` to end.
    Stop,
    /// How it ended, as the JSON of a `Result`.
    Result,
}

impl UpFolder {
    pub fn new(project: &Path, caller: Caller) -> Self {
        Self { project: project.into(), caller }
    }

    fn folder(&self) -> PathBuf {
        self.project.join(".forkspec/up")
    }

    pub fn path(&self, file: UpFile) -> PathBuf {
        self.folder().join(match file {
            UpFile::Certificate => "ca.pem",
            UpFile::Control => "control",
            UpFile::Log => "log",
            UpFile::Ready => "ready",
            UpFile::Stop => "stop",
            UpFile::Result => "result",
        })
    }

    pub fn is_up(&self) -> bool {
        File::open(self.folder().join(LOCK)).is_ok_and(|lock| lock.try_lock_shared().is_err())
    }

    /// Clears what an earlier `up` left. No other can start while the file stays open.
    pub fn claim(&self) -> Result<File> {
        let lock = own_folder(&self.project, self.caller)
            .and_then(|_| self.caller.create_file(&self.folder().join(LOCK)))
            .path_context("could not write in", &self.folder())?;
        lock.try_lock().map_err(|_| {
            Problem::new("this project is already up").help("end it with `forkspec down`")
        })?;
        for file in [UpFile::Control, UpFile::Ready, UpFile::Stop, UpFile::Result] {
            let _ = fs::remove_file(self.path(file));
        }
        files::sweep(&self.folder());
        Ok(lock)
    }

    pub fn create(&self, file: UpFile) -> Result<File> {
        let path = self.path(file);
        self.caller.create_file(&path).path_context("could not write", &path)
    }

    /// It appears whole or not at all.
    pub fn write(&self, file: UpFile, content: &str) -> Result<()> {
        let path = self.path(file);
        let staged = self.caller.stage_file(&path, |file| file.write_all(content.as_bytes()));
        staged.and_then(StagedFile::commit).path_context("could not write", &path)
    }

    pub fn read(&self, file: UpFile) -> Option<String> {
        fs::read_to_string(self.path(file)).ok()
    }
}
