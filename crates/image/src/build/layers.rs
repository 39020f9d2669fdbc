//! Reading layers straight from the daemon's storage, so that the cost of unpacking a rebuilt image
//! and of listing its files is that of the layers that changed.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ffi::OsStr;
use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use forkspec_model::{Context, Logged, Problem, Result};
use forkspec_toolbox::disk;
use rustix::fs::FileType;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::storage;
use crate::store::{ImageStore, PATCH_FILES};

/// Under the images' folder: one file for each layer that was listed.
pub const LISTINGS: &str = "listings-1";
const UNLISTED: &str = "can't read the cache's list of layers";
/// What new files in a folder inherit.
const DEFAULT_ACL: &str = "system.posix_acl_default";
/// Marks a folder that hides what lower layers have in it.
const OPAQUE: &str = "trusted.overlay.opaque";
/// With these settings of the kernel's, a layer may hold only a pointer to what a lower one has.
const POINTING: [&str; 2] =
    ["/sys/module/overlay/parameters/redirect_dir", "/sys/module/overlay/parameters/metacopy"];
const POINTERS: [&str; 2] = ["trusted.overlay.redirect", "trusted.overlay.metacopy"];

/// Copies the root whose top layer is `$1`. With overlay2, that lists those below it in `lower`.
const UNPACK: &str = r#"cd /layers; root=$1
    if [ "$2" = overlay2 ] && [ -e "$1/../lower" ]; then
        root=/run/root; mkdir $root
        LIBMOUNT_FORCE_MOUNT2=always mount -t overlay -o "ro,lowerdir=$1:$(cat "$1/../lower")" none $root
    fi
    cp -a "$root/." /target/; chown 0:0 /target; chmod 755 /target"#;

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
    /// Has its files.
    pub folder: PathBuf,
}

/// A COPY or an ADD of a build.
#[derive(Clone, Copy)]
pub struct Step {
    /// Its place among the image's layers.
    pub layer: usize,
    /// Whether no later step works with files.
    pub is_last: bool,
}

pub struct LayerGraph<'a>(pub &'a ImageStore);

impl LayerGraph<'_> {
    pub fn separate(&self, image: &str) -> Result<Option<Vec<Layer>>> {
        let may_point = POINTING.iter().any(|file| fs::read(file).is_ok_and(|it| it == b"Y\n"));
        let are_separate = storage::driver(self.0) == "overlay2" && !may_point;
        Ok(Some(self.of(image)?).filter(|layers| are_separate && !layers.is_empty()))
    }

    pub fn unpack(&self, image: &str, into: &Path) -> Result<()> {
        if let Some(base) = self.0.base_of(image) {
            self.unpack(&base, into)?;
            return self.patch(image).apply(self.0, into);
        }
        let (all, driver) = (self.layers_folder(), storage::driver(self.0));
        let Some(top) = self.of(image)?.pop() else { return disk::set_mode(into, 0o755) };
        let top = top.folder.strip_prefix(&all).unwrap_or(&top.folder).to_string_lossy();
        let enclosure = self.0.enclosure().bind(&all, "/layers").bind(into, "/target");
        let exit = enclosure.sh(UNPACK, &[&top, driver], |_| ())?;
        exit.or_fail(format!("can't unpack an image into {}", into.display()))
    }

    pub fn written(
        &self,
        image: &str,
        bases: impl Iterator<Item = String>,
    ) -> Result<WrittenFiles> {
        let mut layers = self.of(image)?;
        let inherited: HashSet<_> =
            bases.flat_map(|base| self.of(&base)).flatten().map(|layer| layer.id).collect();
        layers.retain(|layer| !inherited.contains(&layer.id));
        if storage::driver(self.0) == "vfs" {
            layers = Vec::from_iter(layers.pop());
        }
        let mut written = WrittenFiles::new();
        for layer in layers {
            let is_patch = layer.id == image;
            for (path, mut file) in layer.listing(self.0)? {
                if file.hides {
                    // `0` is the byte after `/`.
                    let below =
                        written.range([&path[..], b"/"].concat()..[&path[..], b"0"].concat());
                    let below: Vec<_> = below.map(|(path, _)| path.clone()).collect();
                    below.iter().for_each(|path| _ = written.remove(path));
                }
                file.hides |= written.get(&path).is_some_and(|lower| lower.hides);
                // A patch removes only what the builder would not have written at all.
                if is_patch && FileType::from_raw_mode(file.mode).is_char_device() {
                    written.remove(&path);
                } else {
                    written.insert(path, file);
                }
            }
        }
        Ok(written)
    }

    pub fn differences(&self, old: &str, new: &str) -> Result<Vec<PathBuf>> {
        let (old, new) = (self.of(old)?, self.of(new)?);
        let common = old.iter().zip(&new).take_while(|(old, new)| old.id == new.id).count();
        if common == 0 && old.len() > 1 {
            return Err(Problem::new("the two images have nothing in common"));
        }
        let [old, new] = [old, new].map(|layers| {
            let listings = layers[common..].iter().map(|layer| layer.listing(self.0));
            listings.collect::<Result<Vec<_>>>().map(|all| all.into_iter().flatten().collect())
        });
        let (old, new): (WrittenFiles, WrittenFiles) = (old?, new?);
        let paths = old.keys().chain(new.keys()).filter(|path| old.get(*path) != new.get(*path));
        let paths: BTreeSet<_> = paths.map(|path| PathBuf::from(OsStr::from_bytes(path))).collect();
        Ok(paths.into_iter().collect())
    }

    /// The last `count` COPY and ADD steps of an image's history. None for one that has no layer.
    pub fn last_steps(&self, image: &str, count: usize) -> Result<Vec<Option<Step>>> {
        let settings = self.settings(image)?;
        let (mut layer, mut is_last) = (self.of(image)?.len(), true);
        let mut steps = Vec::new();
        for entry in settings["history"].as_array().into_iter().flatten().rev() {
            let has_layer = entry["empty_layer"] != true;
            let Some(own) = layer.checked_sub(has_layer.into()) else { break };
            let keyword = entry["created_by"].as_str().and_then(|text| text.split(' ').next());
            if matches!(keyword, Some("COPY" | "ADD")) && steps.len() < count {
                steps.push(has_layer.then_some(Step { layer: own, is_last }));
            }
            is_last &= !matches!(keyword, Some("COPY" | "ADD" | "WORKDIR"));
            layer = own;
        }
        steps.resize(count, None);
        steps.reverse();
        Ok(steps)
    }

    fn settings(&self, image: &str) -> Result<serde_json::Value> {
        serde_json::from_slice(&storage::configuration(self.0, image)?).context(UNLISTED)
    }

    fn patch(&self, image: &str) -> Layer {
        Layer { id: image.into(), folder: self.0.patch(image).join(PATCH_FILES) }
    }

    fn layers_folder(&self) -> PathBuf {
        let driver = storage::driver(self.0);
        storage::folder(self.0).join(if driver == "vfs" { "vfs/dir" } else { driver })
    }

    /// The daemon knows a layer by OCI's chain id.
    fn of(&self, image: &str) -> Result<Vec<Layer>> {
        if let Some(base) = self.0.base_of(image) {
            return Ok([self.of(&base)?, vec![self.patch(image)]].concat());
        }
        let settings = self.settings(image)?;
        let mut layers: Vec<Layer> = Vec::new();
        for own in settings["rootfs"]["diff_ids"].as_array().into_iter().flatten() {
            let own = own.as_str().unwrap_or_default();
            let id = match layers.last() {
                Some(below) => {
                    format!("{:x}", Sha256::digest(format!("sha256:{} {own}", below.id)))
                }
                None => own.trim_start_matches("sha256:").into(),
            };
            let entry = storage::catalogue(self.0).join("layerdb/sha256").join(&id);
            let name = fs::read_to_string(entry.join("cache-id")).context(UNLISTED)?;
            let mut folder = self.layers_folder().join(name);
            folder.extend((storage::driver(self.0) != "vfs").then_some("diff"));
            layers.push(Layer { id, folder });
        }
        Ok(layers)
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

    /// What it has at a path from its root.
    pub(crate) fn find(&self, path: &Path) -> Option<Metadata> {
        self.folder.join(path).symlink_metadata().ok()
    }

    /// Whether it has anything there but a plain folder, which adds to those of lower layers.
    pub(crate) fn is_odd_at(&self, path: &Path) -> bool {
        let acl = || rustix::fs::lgetxattr(self.folder.join(path), DEFAULT_ACL, &mut [0; 0][..]);
        self.find(path).is_some_and(|found| self.hides(path, &found) || acl().is_ok())
    }

    pub(crate) fn listing(&self, store: &ImageStore) -> Result<WrittenFiles> {
        let file = store.folder.join(LISTINGS).join(&self.id);
        let stored = fs::read(&file).unwrap_or_default();
        if let Ok(known) = postcard::from_bytes(&stored) {
            disk::mark_used(&file);
            return Ok(known);
        }
        let mut listing = WrittenFiles::new();
        let add = &mut |path: &Path, metadata: &Metadata| {
            let has = |mark| rustix::fs::lgetxattr(self.folder.join(path), mark, &mut [0; 0][..]);
            if POINTERS.into_iter().any(|mark| has(mark).is_ok()) {
                return Err(io::Error::other("a layer only points at a file of a lower one"));
            }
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
