//! What the builder would do otherwise with today's files, as far as that is certain.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::Metadata;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use forkspec_context::{ListedFile, Listing};
use rustix::fs::FileType;

use super::placing::{Doubt, Placed, place};
use crate::build::layers::{Layer, Step, WrittenFile};
use crate::build::plan::PlainCopy;
use crate::store::ImageStore;

/// Set-uid, set-gid and sticky.
const SPECIAL: u32 = 0o7000;
/// A `--chown` reads these.
const TELLING_NAMES: [&str; 2] = ["passwd", "group"];
/// Begins the names with which a layer's archive marks what it removes.
const WHITEOUT: &[u8] = b".wh.";

pub enum Change<'a> {
    Write { file: &'a ListedFile, mode: u32, owner: (u32, u32) },
    Remove,
}

pub struct Changes<'a> {
    store: &'a ImageStore,
    /// Those of the builder's image.
    layers: &'a [Layer],
    /// By their paths from the image's root.
    pub paths: BTreeMap<PathBuf, Change<'a>>,
    /// The folders that the changed steps copy.
    pub folders: Placed<'a>,
}

/// A step, as the builder made it.
struct Made<'a> {
    copy: &'a PlainCopy,
    step: Step,
    written: BTreeMap<PathBuf, WrittenFile>,
}

impl<'a> Changes<'a> {
    pub fn new(store: &'a ImageStore, layers: &'a [Layer]) -> Self {
        Self { store, layers, paths: BTreeMap::new(), folders: Placed::new() }
    }

    /// Adds those of one step, whose context has gone from `old` to `new`. Steps come in order.
    pub fn add(
        &mut self,
        copy: &PlainCopy,
        sources: &[String],
        step: Step,
        old: &Listing,
        new: &'a Listing,
    ) -> Result<(), Doubt> {
        let listing = self.layers[step.layer].listing(self.store).or(Err("its layer is unread"))?;
        let relative = |path: &[u8]| PathBuf::from(std::ffi::OsStr::from_bytes(&path[1..]));
        let written = listing.iter().map(|(path, file)| (relative(path), *file)).collect();
        let made = Made { copy, step, written };
        let into_folder = made.goes_into_folder();
        let (old, new) =
            (place(copy, sources, into_folder, old)?, place(copy, sources, into_folder, new)?);
        let owner = made.confirm(&old)?;
        for path in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
            let (was, is) = (old.get(path).copied(), new.get(path).copied());
            if let Some(folder) = is.filter(|file| file.is_folder()) {
                self.folders.insert(path.clone(), folder);
            }
            if was.zip(is).is_some_and(|(was, is)| was.is_same(is))
                || !self.counts(&made, path, was, is)?
            {
                continue;
            }
            let write = |file| Change::Write { file, mode: made.mode_of(file), owner };
            let is_file =
                |change: &Change| matches!(change, Change::Write { file, .. } if file.is_file());
            let earlier = self.paths.insert(path.clone(), is.map_or(Change::Remove, write));
            if earlier.is_some_and(|earlier| !is_file(&earlier) || !is_file(&self.paths[path])) {
                return Err("two steps change one path");
            }
        }
        Ok(())
    }

    /// What the builder's image has at a path, with the place of its layer, from the top down.
    pub fn found(&self, path: &Path) -> impl Iterator<Item = (usize, Metadata)> {
        let layers = self.layers.iter().enumerate().rev();
        layers.filter_map(move |(index, layer)| Some((index, layer.find(path)?)))
    }

    /// Whether a change to a step's layer shows in the image.
    fn counts(
        &self,
        Made { copy, step, .. }: &Made,
        path: &Path,
        was: Option<&ListedFile>,
        is: Option<&ListedFile>,
    ) -> Result<bool, Doubt> {
        let name = path.file_name().unwrap_or_default();
        let mode = is.map_or(0, |file| file.mode) | copy.mode.unwrap_or(0);
        if TELLING_NAMES.iter().any(|it| name == *it) || name.as_bytes().starts_with(WHITEOUT) {
            return Err("a file's name has a meaning");
        }
        if was.iter().chain(&is).any(|file| file.is_symlink()) || mode & SPECIAL != 0 {
            return Err("a symlink has changed, or a file with a special mode");
        }
        let mut folders = path.ancestors().skip(1);
        if folders.any(|folder| self.layers.iter().skip(step.layer).any(|it| it.is_odd_at(folder)))
        {
            return Err("a folder on its way is replaced later, or has an ACL");
        }
        let others: Vec<_> = self.found(path).filter(|(index, _)| *index != step.layer).collect();
        let are_files = was.iter().chain(&is).all(|file| file.is_file());
        match (was, is) {
            (Some(_), Some(_)) if !are_files => Err("a folder has changed its mode or its kind"),
            (_, Some(_)) if are_files => {
                let (above, below): (Vec<_>, Vec<_>) =
                    others.iter().partition(|(index, _)| *index > step.layer);
                let mut replaced = above.iter().chain(below.first().filter(|_| was.is_none()));
                match replaced.all(|(_, found)| found.is_file()) {
                    true => Ok(above.is_empty()),
                    false => Err("another step has no file at that path"),
                }
            }
            _ if !others.is_empty() => Err("another step has that path too"),
            (_, None) if !are_files && !step.is_last => Err("a later step may need a folder"),
            _ => Ok(true),
        }
    }
}

impl Made<'_> {
    fn goes_into_folder(&self) -> bool {
        let PlainCopy { destination, names_folder, .. } = self.copy;
        let is_folder = |file: &WrittenFile| FileType::from_raw_mode(file.mode).is_dir();
        *names_folder || self.written.get(destination).is_some_and(is_folder)
    }

    fn mode_of(&self, file: &ListedFile) -> u32 {
        self.copy.mode.unwrap_or(file.mode) & 0o7777
    }

    /// Checks that the builder put exactly these files there, and gives their owner.
    fn confirm(&self, placed: &Placed) -> Result<(u32, u32), Doubt> {
        let is_there = |(path, file): (&PathBuf, &&ListedFile)| {
            self.written.get(path).is_some_and(|written| {
                FileType::from_raw_mode(written.mode) == FileType::from_raw_mode(file.mode)
                    && (file.is_folder() || written.hash == file.hash)
                    && (!file.is_file() || written.mode & 0o7777 == self.mode_of(file))
            })
        };
        let is_expected =
            |path: &PathBuf| placed.contains_key(path) || self.copy.destination.starts_with(path);
        if !placed.iter().all(is_there) || !self.written.keys().all(is_expected) {
            return Err("the builder's layer is not as expected");
        }
        let files = placed.iter().filter(|(_, file)| file.is_file());
        let mut owners: BTreeSet<_> = files.map(|(path, _)| self.written[path].owner).collect();
        owners.pop_first().filter(|_| owners.is_empty()).ok_or("its owner is not known")
    }
}
