//! Reading layers straight from buildah's storage, so that the cost of unpacking a rebuilt image
//! and of listing its files is that of the layers that changed.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use forkspec_model::{Context, Logged, Problem, Result};
use forkspec_toolbox::disk;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::buildah;
use crate::store::ImageStore;

/// Under the images' folder: one file for each layer that was listed.
pub const LISTINGS: &str = "listings-1";
/// Marks a folder that hides what lower layers have in it.
const OPAQUE: &str = "trusted.overlay.opaque";

/// By absolute path.
pub type WrittenFiles = BTreeMap<Vec<u8>, WrittenFile>;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct WrittenFile {
    /// Of a file's content or a symlink's target.
    pub hash: [u8; 32],
    pub mode: u32,
    pub owner: (u32, u32),
    /// Whether it takes the place of all that lower layers have at and below its path.
    hides: bool,
}

#[derive(Debug, Clone)]
pub struct Layer {
    /// Stands for its content and that of the layers below.
    pub id: String,
    folder: PathBuf,
}

pub struct LayerGraph<'a> {
    store: &'a ImageStore,
    /// For each image its top layer, and for each layer the one below.
    tops: HashMap<String, Option<String>>,
    parents: HashMap<String, Option<String>>,
}

impl<'a> LayerGraph<'a> {
    pub fn read(store: &'a ImageStore) -> Result<Self> {
        #[derive(Deserialize)]
        struct Link {
            id: String,
            #[serde(alias = "layer")]
            parent: Option<String>,
        }
        let read = |what: &str| -> Result<HashMap<_, _>> {
            let name = format!("containers/storage/{}-{what}/{what}.json", buildah::driver(store));
            let failed = || format!("can't read the cache's list of {what}");
            let json = fs::read(store.folder.join(name)).with_context(failed)?;
            let links: Vec<Link> = serde_json::from_slice(&json).with_context(failed)?;
            Ok(links.into_iter().map(|link| (link.id, link.parent)).collect())
        };
        Ok(Self { store, tops: read("images")?, parents: read("layers")? })
    }

    pub fn separate(&self, image: &str) -> Option<Vec<Layer>> {
        self.of(image)
            .filter(|layers| !layers.is_empty() && buildah::driver(self.store) == "overlay")
    }

    pub fn written(
        &self,
        image: &str,
        bases: impl Iterator<Item = String>,
    ) -> Result<WrittenFiles> {
        let mut layers = self.of(image).ok_or(Problem::new("the image is not in the cache"))?;
        let inherited: HashSet<_> =
            bases.filter_map(|base| self.of(&base)).flatten().map(|layer| layer.id).collect();
        layers.retain(|layer| !inherited.contains(&layer.id));
        if buildah::driver(self.store) == "vfs" {
            layers = Vec::from_iter(layers.pop());
        }
        let mut written = WrittenFiles::new();
        for layer in layers {
            for (path, mut file) in layer.listing(&self.store.folder.join(LISTINGS))? {
                if file.hides {
                    // `0` is the byte after `/`.
                    let below =
                        written.range([&path[..], b"/"].concat()..[&path[..], b"0"].concat());
                    let below: Vec<_> = below.map(|(path, _)| path.clone()).collect();
                    below.iter().for_each(|path| _ = written.remove(path));
                }
                file.hides |= written.get(&path).is_some_and(|lower| lower.hides);
                written.insert(path, file);
            }
        }
        Ok(written)
    }

    fn of(&self, image: &str) -> Option<Vec<Layer>> {
        let storage = self.store.folder.join("containers/storage");
        let (mut layers, mut next) = (Vec::new(), self.tops.get(image)?);
        while let Some(id) = next {
            let folder = match buildah::driver(self.store) {
                "vfs" => storage.join("vfs/dir").join(id),
                _ => storage.join("overlay").join(id).join("diff"),
            };
            layers.insert(0, Layer { id: id.clone(), folder });
            next = self.parents.get(id)?;
        }
        Some(layers)
    }
}

impl Layer {
    pub(crate) fn apply(&self, store: &ImageStore, root: &Path) -> Result<()> {
        let failed = || format!("can't unpack a layer into {}", root.display());
        let mut marks = Vec::new();
        // From the top down, so that no symlink of a lower layer is left on the way to a path.
        let clear = &mut |path: &Path, metadata: &Metadata| {
            let (target, hides) = (root.join(path), self.hides(path, metadata));
            if hides || !target.symlink_metadata().is_ok_and(|lower| lower.is_dir()) {
                disk::remove(&target).map_err(|problem| io::Error::other(problem.message))?;
            }
            if is_whiteout(metadata) || hides && metadata.is_dir() {
                marks.push((target, metadata.is_dir()));
            }
            Ok(())
        };
        self.walk(Path::new(""), clear).with_context(failed)?;
        let root_folder = fs::canonicalize(root).with_context(failed)?;
        let enclosure =
            store.enclosure().bind(&self.folder, "/layer").bind(&root_folder, "/target");
        let script = "cp -a /layer/. /target/; chown 0:0 /target; chmod 755 /target";
        enclosure.sh(script, &[], |_| ())?.or_fail(failed())?;
        for (mark, is_folder) in marks {
            if is_folder {
                rustix::fs::lremovexattr(&mark, OPAQUE).or_log("a folder keeps its layer's mark");
            } else {
                disk::remove(&mark)?;
            }
        }
        Ok(())
    }

    fn listing(&self, cache: &Path) -> Result<WrittenFiles> {
        let file = cache.join(&self.id);
        let stored = fs::read(&file).unwrap_or_default();
        if let Ok(known) = postcard::from_bytes(&stored) {
            disk::mark_used(&file);
            return Ok(known);
        }
        let mut listing = WrittenFiles::new();
        let add = &mut |path: &Path, metadata: &Metadata| {
            let mut hash = Sha256::new();
            if metadata.is_file() {
                io::copy(&mut File::open(self.folder.join(path))?, &mut hash)?;
            } else if metadata.is_symlink() {
                hash.update(fs::read_link(self.folder.join(path))?.as_os_str().as_bytes());
            }
            let file = WrittenFile {
                hash: hash.finalize().into(),
                mode: metadata.mode(),
                owner: (metadata.uid(), metadata.gid()),
                hides: self.hides(path, metadata),
            };
            listing.insert([b"/", path.as_os_str().as_bytes()].concat(), file);
            Ok(())
        };
        let failed = "can't list an image's files";
        self.walk(Path::new(""), add).context(failed)?;
        disk::write(&file, postcard::to_stdvec(&listing).context(failed)?, 0o644)?;
        Ok(listing)
    }

    fn hides(&self, path: &Path, metadata: &Metadata) -> bool {
        let mut value = [0];
        !metadata.is_dir()
            || rustix::fs::lgetxattr(self.folder.join(path), OPAQUE, &mut value[..]).is_ok()
                && value == *b"y"
    }

    /// Visits a folder before what it holds.
    fn walk(
        &self,
        folder: &Path,
        visit: &mut dyn FnMut(&Path, &Metadata) -> io::Result<()>,
    ) -> io::Result<()> {
        for entry in fs::read_dir(self.folder.join(folder))? {
            let entry = entry?;
            let (path, metadata) = (folder.join(entry.file_name()), entry.metadata()?);
            visit(&path, &metadata)?;
            if metadata.is_dir() {
                self.walk(&path, visit)?;
            }
        }
        Ok(())
    }
}

/// How a layer says that a file of a lower one is removed.
fn is_whiteout(metadata: &Metadata) -> bool {
    metadata.file_type().is_char_device() && metadata.rdev() == 0
}
