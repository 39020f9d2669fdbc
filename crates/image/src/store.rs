//! The images' folder in the cache: its locks, its jobs, and what is known of each image.

use std::fs;
use std::path::{Path, PathBuf};

use forkspec_model::{Context, Logged, Result};
use forkspec_toolbox::disk::{self, FileLock};
use forkspec_toolbox::{Enclosure, Toolbox};

use crate::image::StoredImage;

/// The version of everything stored under `images/`.
const FORMAT: &str = "2";
/// One file for each image, named by the key of all that it was made from.
pub const KNOWN: &str = "records";
/// One folder for each image that is a [patch](crate::patch), named by its id.
pub const PATCHES: &str = "patches-1";
/// In there: the id of the builder's image, and the layer that goes on top of it.
pub const PATCH_BASE: &str = "base";
pub const PATCH_FILES: &str = "diff";

#[derive(Clone)]
pub struct ImageStore {
    pub folder: PathBuf,
    pub toolbox: Toolbox,
}

/// A folder to work in, seen as `/job`. One that is left behind calls for a sweep.
pub struct JobFolder<'a> {
    pub store: &'a ImageStore,
    pub path: PathBuf,
    _not_pruning: FileLock,
}

impl ImageStore {
    pub fn open(home: &Path, toolbox: &Toolbox) -> Result<Self> {
        disk::make_private_dir(&home.join("images"))?;
        let folder = home.join("images").join(FORMAT);
        for part in ["locks", "daemon", "jobs", "tmp"] {
            disk::make_dir(&folder.join(part))?;
        }
        Ok(Self { folder, toolbox: toolbox.clone() })
    }

    /// Every job holds it shared; sweeping and pruning hold it alone.
    pub fn lock_file(&self) -> PathBuf {
        self.folder.join("lock")
    }

    /// The sole right to make what `key` stands for.
    pub fn claim(&self, key: &str, waiting: impl FnOnce()) -> Result<FileLock> {
        FileLock::exclusive(&self.folder.join("locks").join(key), waiting)
    }

    pub fn find(&self, key: &str) -> Option<StoredImage> {
        let file = self.folder.join(KNOWN).join(key);
        let image =
            serde_json::from_slice(&fs::read(&file).ok()?).or_log("an image is made again")?;
        disk::mark_used(&file);
        Some(image)
    }

    pub fn save(&self, key: &str, image: &StoredImage) -> Result<()> {
        let json = serde_json::to_vec(image).context("can't record an image")?;
        disk::write(&self.folder.join(KNOWN).join(key), json, 0o644)
    }

    pub fn forget(&self, key: &str) -> Result<()> {
        disk::remove(&self.folder.join(KNOWN).join(key))
    }

    pub fn patch(&self, id: &str) -> PathBuf {
        self.folder.join(PATCHES).join(id)
    }

    /// The image of the builder's that this one is a patch of, if it is one.
    pub fn base_of(&self, id: &str) -> Option<String> {
        fs::read_to_string(self.patch(id).join(PATCH_BASE)).ok()
    }

    pub fn job(&self) -> Result<JobFolder<'_>> {
        let _not_pruning = FileLock::shared(&self.lock_file())?;
        let folder = tempfile::tempdir_in(self.folder.join("jobs"))
            .context("can't make a folder to build in")?;
        Ok(JobFolder { store: self, path: folder.keep(), _not_pruning })
    }

    /// Removes what killed runs have left.
    pub fn sweep(&self, _alone: &FileLock) -> Result<()> {
        let mut remains =
            ["tmp", "jobs"].iter().flat_map(|it| disk::entries(&self.folder.join(it)));
        remains.try_for_each(|path| disk::remove(&path))
    }

    /// The ids of all the images that it knows.
    pub fn ids(&self) -> Vec<String> {
        let read = |file: &PathBuf| serde_json::from_slice(&fs::read(file).ok()?).ok();
        let files = disk::entries(&self.folder.join(KNOWN));
        files.iter().filter_map(read).map(|stored: StoredImage| stored.image.id).collect()
    }

    /// The toolbox, with its temporary files on the cache's disk.
    pub fn enclosure(&self) -> Enclosure {
        let enclosure = Enclosure::new(&self.toolbox.root());
        enclosure.bind(&self.folder.join("tmp"), "/var/tmp").env("TMPDIR", "/var/tmp")
    }
}

impl JobFolder<'_> {
    pub fn finish(self) -> Result<()> {
        disk::remove(&self.path)
    }
}
