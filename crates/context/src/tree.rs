//! The frozen tree during a run. A file's content is copied into it when something first reads it.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, OnceLock};

use forkspec_model::{Context, Problem, Result, problem};
use sha2::{Digest, Sha256};

use crate::frozen::{
    self, CopyState, FILES, FileState, Hash, INDEX, Kind, Node, RealFiles, Stat, lock,
};
use crate::journal::Journal;

/// A placeholder takes no space, but whatever backs up or searches the cache would read its zeros.
const LARGEST_LASTING_PLACEHOLDER: u64 = 1 << 20;

#[derive(Debug)]
pub struct FrozenTree {
    pub source: RealFiles,
    pub files: PathBuf,
    pub top: Node,
    pub journal: Journal,
    /// Why the suite could not be given a file that it opened.
    pub missed: OnceLock<Problem>,
    is_saved: AtomicBool,
}

pub struct FrozenFile<'a> {
    pub path: PathBuf,
    pub stat: &'a Stat,
    pub state: &'a Mutex<FileState>,
}

impl FrozenTree {
    pub fn new(source: RealFiles, folder: &Path, top: Node) -> Self {
        let (files, journal) = (folder.join(FILES), Journal::new(folder));
        Self { source, files, top, journal, missed: OnceLock::new(), is_saved: true.into() }
    }

    /// `path` has no symlink on the way.
    pub fn file(&self, path: &Path) -> Option<FrozenFile<'_>> {
        let node = path.iter().try_fold(&self.top, |node, name| node.children()?.get(name))?;
        let Kind::File(state) = &node.kind else { return None };
        Some(FrozenFile { path: path.into(), stat: &node.stat, state })
    }

    pub fn all_files(&self) -> Vec<FrozenFile<'_>> {
        let (mut found, mut rest) = (Vec::new(), vec![(PathBuf::new(), &self.top)]);
        while let Some((path, node)) = rest.pop() {
            let children = node.children().into_iter().flatten();
            rest.extend(children.map(|(name, child)| (path.join(name), child)));
            if let Kind::File(state) = &node.kind {
                found.push(FrozenFile { path, stat: &node.stat, state });
            }
        }
        found
    }

    /// The hash of what the file held when it was frozen. Nothing is copied. If that content is
    /// lost, nothing in this run can read it either, and the hash is of no content at all.
    pub fn hash(&self, file: &FrozenFile) -> Hash {
        let mut state = lock(file.state);
        if state.hash.is_none() {
            state.hash = self.read(file, &state, &mut io::sink()).ok().flatten();
            self.is_saved.store(false, Ordering::Relaxed);
        }
        state.hash.unwrap_or_else(|| Sha256::digest(format!("lost {:?}", file.stat)).into())
    }

    /// Fills the file's placeholder if that hasn't been done, and gives its hash.
    pub fn take(&self, file: &FrozenFile) -> Result<Hash> {
        let mut state = lock(file.state);
        state.is_used = true;
        if let (CopyState::Copy, Some(hash)) = (state.stored, state.hash) {
            return Ok(hash);
        }
        self.is_saved.store(false, Ordering::Relaxed);
        state.stored = CopyState::Nothing;
        let fill = || {
            let mut copy = Filling { tree: self, path: &file.path, file: None };
            let hash = self.read(file, &state, &mut copy)?;
            copy.file.map_or(Ok(()), |copy| file.stat.stamp(&copy)).map(|()| hash)
        };
        let name = file.path.display();
        let Some(hash) = fill().with_context(|| format!("can't copy {name} to the cache"))? else {
            state.is_restless = true;
            return Err(problem!("{name} changed during the run, before it was read")
                .help("run again: from now on it is read as a run begins"));
        };
        (state.stored, state.hash, state.held) = (CopyState::Copy, Some(hash), None);
        Ok(hash)
    }

    /// None if the real file no longer has the content that was frozen.
    fn read(
        &self,
        file: &FrozenFile,
        state: &FileState,
        to: &mut impl Write,
    ) -> io::Result<Option<Hash>> {
        if let Some(held) = &state.held {
            return frozen::copy_and_hash(&held[..], file.stat.size, to).map(Some);
        }
        let Some(real) = self.source.open(&file.path)? else { return Ok(None) };
        let found = real.metadata()?;
        // A known hash tells an edit from a `touch` or a new hard link.
        let may_be_same = state.hash.is_some() && found.is_file() && found.len() == file.stat.size;
        if !may_be_same && !file.stat.describes(&found) {
            return Ok(None);
        }
        let hash = frozen::copy_and_hash(io::Read::take(&real, found.len()), found.len(), to)?;
        let is_same = match state.hash {
            Some(known) => known == hash,
            None => file.stat.describes(&real.metadata()?),
        };
        Ok(is_same.then_some(hash))
    }

    pub fn save(&self) -> Result<()> {
        if self.is_saved.swap(true, Ordering::Relaxed) {
            return Ok(());
        }
        let index = self.files.with_file_name(INDEX);
        self.top.children().map_or(Ok(()), |nodes| frozen::save_index(&index, nodes))
    }

    /// Ends a run. With `is_whole`, a copy that it has not read is one that nothing reads any more.
    pub fn tidy(&self, is_whole: bool) -> Result<()> {
        let mut needless = self.all_files();
        needless.retain(|file| {
            let mut state = lock(file.state);
            let is_unread = is_whole && !state.is_used;
            let goes = match state.stored {
                CopyState::Nothing => true,
                CopyState::Placeholder => file.stat.size > LARGEST_LASTING_PLACEHOLDER,
                CopyState::Copy => is_unread,
            };
            if goes || is_unread && state.is_restless {
                self.is_saved.store(false, Ordering::Relaxed);
                state.is_restless &= !is_unread;
            }
            if goes {
                state.stored = CopyState::Nothing;
            }
            goes
        });
        // The index goes first: it must never vouch for a copy that is gone.
        self.save()?;
        needless.iter().try_for_each(|file| frozen::remove(&self.files.join(&file.path)))
    }
}

/// A placeholder, which is opened when there is something to write to it.
struct Filling<'a> {
    tree: &'a FrozenTree,
    path: &'a Path,
    file: Option<File>,
}

impl Write for Filling<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let file = self.file.take().map_or_else(|| self.tree.journal.open(self.path), Ok)?;
        self.file.insert(file).write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
