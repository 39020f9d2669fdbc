//! Brings the frozen tree's names up to date. A new or changed file gets a placeholder.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::sync::PoisonError;

use forkspec_model::{Context, Result};

use crate::frozen::{CopyState, FileState, Kind, Node, PRIVATE, RealFiles, Stat, remove};

/// In place of a build secret, since a suite may ask whether the file exists. A comment harms the
/// fewest readers.
pub const STAND_IN: &str = "# This file is a build secret, which forkspec keeps from the suite.\n";

pub struct Update<'a> {
    pub source: &'a RealFiles,
    pub files: &'a Path,
    pub index: &'a Path,
    pub suite: &'a str,
    pub changed: bool,
}

impl Update<'_> {
    /// Makes the copy of a folder match the real one, trusting `old` where a stat vouches for it.
    pub fn folder(
        &mut self,
        path: &Path,
        mut old: BTreeMap<OsString, Node>,
        same_names: bool,
    ) -> Result<BTreeMap<OsString, Node>> {
        let listing = self.source.list(path)?;
        self.change_if(old.keys().any(|name| !listing.contains_key(name)))?;
        if !same_names {
            let copy = self.files.join(path);
            let copies = fs::read_dir(&copy).path_context("can't read", &copy)?;
            for entry in copies.flatten().filter(|entry| !listing.contains_key(&entry.file_name()))
            {
                remove(&entry.path())?;
            }
        }
        let mut new = BTreeMap::new();
        for (name, stat) in listing {
            if let Some(kind) = self.node(&path.join(&name), &stat, old.remove(&name))? {
                new.insert(name, Node { stat, kind });
            }
        }
        Ok(new)
    }

    /// The old index goes before the first change, so a killed run leaves none that is wrong.
    fn change_if(&mut self, differs: bool) -> Result<()> {
        if differs && !self.changed {
            self.changed = true;
            remove(self.index)?;
        }
        Ok(())
    }

    fn node(&mut self, path: &Path, stat: &Stat, old: Option<Node>) -> Result<Option<Kind>> {
        let copy = self.files.join(path);
        let writing = || format!("can't write {}", copy.display());
        let was_withheld = matches!(old, Some(Node { kind: Kind::Withheld, .. }));
        if stat.file_type().is_file() && self.source.withheld.contains(path) {
            self.change_if(!was_withheld)?;
            remove(&copy)?;
            fs::write(&copy, STAND_IN).with_context(writing)?;
            fs::set_permissions(&copy, stat.permissions()).with_context(writing)?;
            return Ok(Some(Kind::Withheld));
        }
        let is_same = !was_withheld && old.as_ref().is_some_and(|old| old.stat.vouches_for(stat));
        let old = old.map(|old| old.kind);
        if self.is_late(path, stat) {
            self.change_if(!matches!(old, Some(Kind::Late)))?;
            remove(&copy)?;
            return Ok(Some(Kind::Late));
        }
        self.change_if(!is_same)?;
        if stat.file_type().is_dir() {
            let is_same = is_same && matches!(old, Some(Kind::Folder(_)));
            let is_there = is_same || copy.symlink_metadata().is_ok_and(|there| there.is_dir());
            if !is_there {
                remove(&copy)?;
                fs::create_dir(&copy).with_context(writing)?;
            }
            if !is_same {
                fs::set_permissions(&copy, stat.permissions()).with_context(writing)?;
            }
            let children = match old {
                Some(Kind::Folder(children)) if is_there => children,
                _ => BTreeMap::new(),
            };
            return self
                .folder(path, children, is_same)
                .map(|children| Some(Kind::Folder(children)));
        }
        if stat.file_type().is_file() {
            let mut state = match old {
                Some(Kind::File(old)) => old.into_inner().unwrap_or_else(PoisonError::into_inner),
                _ => FileState::default(),
            };
            if !is_same {
                state = FileState { is_restless: state.is_restless, ..FileState::default() };
            }
            if state.stored == CopyState::Nothing {
                remove(&copy)?;
                make_placeholder(&copy, stat).with_context(writing)?;
                state.stored = CopyState::Placeholder;
            }
            return Ok(Some(Kind::File(state.into())));
        }
        if is_same {
            return Ok(old);
        }
        remove(&copy)?;
        let Some(target) = self.source.read_link(path)? else { return Ok(None) };
        symlink(&target, &copy).with_context(writing)?;
        Ok(Some(Kind::Symlink(target)))
    }

    /// A cache, such as Cargo's `target/`, may hold a million names that nothing asks for.
    fn is_late(&self, path: &Path, stat: &Stat) -> bool {
        let is_cache = || {
            stat.file_type().is_dir()
                && !path.starts_with(self.suite)
                && self.source.root.join(path).join("CACHEDIR.TAG").is_file()
        };
        PRIVATE.iter().any(|name| path.ends_with(name)) || is_cache()
    }
}

fn make_placeholder(at: &Path, stat: &Stat) -> io::Result<()> {
    let file = File::create_new(at)?;
    file.set_len(stat.size)?;
    stat.stamp(&file)
}
