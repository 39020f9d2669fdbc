//! A project and a home of a test's own.

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::{env, fs};

use forkspec_context::Project;
use forkspec_image::{Image, Images};
use forkspec_model::Result;
use forkspec_model::environment::{Build, ImageSource};
use forkspec_toolbox::parts::{builder, pasta};
use tempfile::TempDir;

pub use crate::support::*;

/// Starts a stage that has only `sh`, `cat` and `sleep`, and so builds and unpacks in no time.
pub const SHELL: &str = "FROM scratch AS shell\nCOPY shell /\n";

const IS_ARM: bool = cfg!(target_arch = "aarch64");
pub const ARCHITECTURE: &str = if IS_ARM { "arm64" } else { "amd64" };

pub struct Fixture {
    /// First, so that its daemon has ended before its folder goes.
    pub images: Images,
    pub folder: TempDir,
    lines: Mutex<Vec<String>>,
}

impl Fixture {
    pub fn new() -> Self {
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let home = folder.path().join("home");
        Self::at(folder, &home)
    }

    /// For images that are slow to make.
    pub fn in_shared_home() -> Self {
        Self::at(tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap(), &shared_home())
    }

    fn at(folder: TempDir, home: &Path) -> Self {
        let toolbox = toolbox();
        // Or its download would be in a build's progress.
        for part in [builder::part(), pasta::part()] {
            part.ensure(&toolbox, &|_| ()).unwrap();
        }
        let fixture =
            Self { folder, images: Images::open(home, &toolbox).unwrap(), lines: Mutex::default() };
        let libc = format!("lib/{}-linux-gnu/libc.so.6", env::consts::ARCH);
        let loader =
            if IS_ARM { "lib/ld-linux-aarch64.so.1" } else { "lib64/ld-linux-x86-64.so.2" };
        for file in ["bin/sh", "bin/cat", "bin/sleep", loader, &libc] {
            let copy = fixture.path("project/shell").join(file);
            fs::create_dir_all(copy.parent().unwrap()).unwrap();
            fs::copy(toolbox.root().join(file), copy).unwrap();
        }
        fixture
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.folder.path().join(path)
    }

    /// Writes a file of the project.
    pub fn write(&self, path: &str, content: &str) {
        write(&self.path("project").join(path), content);
    }

    pub fn project(&self) -> Project {
        Project::freeze(&self.path("project"), "forkspec", &self.path("frozen")).unwrap()
    }

    pub fn get(&self, source: &ImageSource) -> Result<Image> {
        self.lines.lock().unwrap().clear();
        self.images.get("app", source, &self.project(), &|line| {
            self.lines.lock().unwrap().push(line.into())
        })
    }

    pub fn build(&self, dockerfile: &str) -> Result<Image> {
        self.get(&ImageSource::from(inline(dockerfile)))
    }

    pub fn pull(&self, reference: &str) -> Result<Image> {
        self.get(&ImageSource::Registry { reference: reference.into(), pull: None })
    }

    /// What the last `get` showed.
    pub fn progress(&self) -> Vec<String> {
        self.lines.lock().unwrap().clone()
    }

    pub fn unpack(&self, image: &Image) -> PathBuf {
        let root = tempfile::tempdir_in(self.folder.path()).unwrap().keep();
        self.images.unpack(image, &root).unwrap();
        root
    }

    pub fn read(&self, image: &Image, path: &str) -> String {
        fs::read_to_string(self.unpack(image).join(path)).unwrap()
    }
}

pub fn inline(dockerfile: &str) -> Build {
    Build::of_text(dockerfile)
}
