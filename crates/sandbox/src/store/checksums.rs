//! Every file below a folder, with checksums.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use forkspec_model::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::criu::Content;
use crate::system::on_all_cores;

/// Each has a checksum of its own, so that all cores can work on one file.
const PIECE: u64 = 8 << 20;
/// Small enough to stay in a core's cache between the read and the sum.
const BUFFER: usize = 128 << 10;

#[derive(Serialize, Deserialize)]
pub struct Checksums(BTreeMap<String, FileSums>);

#[derive(PartialEq, Serialize, Deserialize)]
pub struct FileSums {
    mode: u32,
    owner: (u32, u32),
    length: u64,
    sums: Vec<u32>,
}

/// Sums what goes into a file.
struct Summing {
    file: File,
    length: u64,
    pieces: Vec<crc32fast::Hasher>,
}

impl Checksums {
    pub fn of(folder: &Path) -> Result<Self> {
        Self::replacing(folder, BTreeMap::new())
    }

    /// As if some of its files had been replaced by these `others`.
    pub fn replacing(folder: &Path, others: BTreeMap<PathBuf, FileSums>) -> Result<Self> {
        let failed = "could not read its memory";
        let mut files = Vec::new();
        walk(folder, &mut files).context(failed)?;
        files.retain(|(path, _)| !others.contains_key(path));
        let starts = |listed: &FileSums| (0..listed.length).step_by(PIECE as usize);
        let pieces: Vec<_> = (files.iter().enumerate())
            .flat_map(|(file, (_, listed))| starts(listed).map(move |start| (file, start)))
            .collect();
        let sums = on_all_cores(&pieces, |&(file, start)| {
            let (path, listed) = &files[file];
            sum(path, start, listed.length.min(start + PIECE)).context(failed)
        })?;
        for ((file, _), sum) in pieces.into_iter().zip(sums) {
            files[file].1.sums.push(sum);
        }
        files.extend(others);
        let name = |path: &Path| {
            let inner = path.strip_prefix(folder).unwrap_or(path);
            inner.as_os_str().as_bytes().escape_ascii().to_string()
        };
        Ok(Self(files.into_iter().map(|(path, listed)| (name(&path), listed)).collect()))
    }

    /// The first file that is changed, missing or new.
    pub fn difference<'a>(&'a self, other: &'a Self) -> Option<&'a String> {
        self.0.keys().chain(other.0.keys()).find(|name| self.0.get(*name) != other.0.get(*name))
    }
}

impl FileSums {
    /// Makes a file, and gives the sums of what it was to get.
    pub fn write(path: &Path, content: Content) -> io::Result<Self> {
        let mut summing = Summing { file: File::create(path)?, length: 0, pieces: Vec::new() };
        content(&mut summing)?;
        let Summing { file, length, pieces } = summing;
        let (meta, sums) = (file.metadata()?, pieces.into_iter().map(crc32fast::Hasher::finalize));
        Ok(Self {
            mode: meta.mode(),
            owner: (meta.uid(), meta.gid()),
            length,
            sums: sums.collect(),
        })
    }
}

impl Write for Summing {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let (piece, room) = ((self.length / PIECE) as usize, PIECE - self.length % PIECE);
        let count = self.file.write(&bytes[..bytes.len().min(room as usize)])?;
        if count > 0 {
            self.pieces.resize_with(piece + 1, Default::default);
            self.pieces[piece].update(&bytes[..count]);
            self.length += count as u64;
        }
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn walk(folder: &Path, files: &mut Vec<(PathBuf, FileSums)>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let (path, meta) = entry.and_then(|entry| Ok((entry.path(), entry.metadata()?)))?;
        let length = if meta.is_file() { meta.len() } else { 0 };
        let mut sums = Vec::new();
        if meta.is_dir() {
            walk(&path, files)?;
        } else if meta.is_symlink() {
            sums.push(crc32fast::hash(fs::read_link(&path)?.as_os_str().as_bytes()));
        }
        let owner = (meta.uid(), meta.gid());
        files.push((path, FileSums { mode: meta.mode(), owner, length, sums }));
    }
    Ok(())
}

fn sum(path: &Path, start: u64, end: u64) -> io::Result<u32> {
    let (file, mut hasher) = (File::open(path)?, crc32fast::Hasher::new());
    let mut buffer = vec![0; BUFFER.min((end - start) as usize)];
    for at in (start..end).step_by(BUFFER) {
        let part = &mut buffer[..BUFFER.min((end - at) as usize)];
        file.read_exact_at(part, at)?;
        hasher.update(part);
    }
    Ok(hasher.finalize())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_replaced_file_has_the_sums_of_what_it_was_to_get() {
        let [source, copy] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let (old, new) = (source.path().join("pages"), copy.path().join("pages"));
        fs::write(&old, "stripped").unwrap();
        let bytes = Vec::from_iter((0..PIECE + 5).map(|at| (at % 251) as u8));
        let content: Content = &|file| bytes.chunks(3 << 20).try_for_each(|it| file.write_all(it));
        let whole = [(old, FileSums::write(&new, content).unwrap())];
        let expected = Checksums::replacing(source.path(), whole.into()).unwrap();
        let difference = || expected.difference(&Checksums::of(copy.path()).unwrap()).cloned();
        assert_eq!(difference(), None);
        File::options().write(true).open(new).unwrap().write_all_at(b"x", PIECE).unwrap();
        assert_eq!(difference().unwrap(), "pages");
    }

    #[test]
    fn any_change_is_found_and_named() {
        type Change = fn(&Path) -> io::Result<()>;
        let changes: [(&str, Change); 4] = [
            ("sub/pages", |file| File::options().write(true).open(file)?.write_all_at(b"x", PIECE)),
            ("sub/pages", |file| File::options().write(true).open(file)?.set_len(PIECE)),
            ("sub/pages", |file| fs::remove_file(file)),
            ("new", |file| fs::write(file, "")),
        ];
        for (name, change) in changes {
            let folder = tempfile::tempdir().unwrap();
            fs::create_dir(folder.path().join("sub")).unwrap();
            File::create(folder.path().join("sub/pages")).unwrap().set_len(PIECE + 5).unwrap();
            let before = Checksums::of(folder.path()).unwrap();
            assert_eq!(before.difference(&Checksums::of(folder.path()).unwrap()), None);
            change(&folder.path().join(name)).unwrap();
            assert_eq!(before.difference(&Checksums::of(folder.path()).unwrap()).unwrap(), name);
        }
    }
}
