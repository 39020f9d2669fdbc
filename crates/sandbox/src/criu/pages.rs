//! Reads the memory that a dump holds.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use super::images::{PAGE, PageRun, Pagemap};
use crate::system::memory;

const CHUNK_BYTES: u64 = 256 << 10;

/// That of one container.
pub struct DumpedMemory<'a> {
    pub images: &'a Path,
    pub holder: Option<&'a dyn PageHolder>,
}

/// Has taken the pages that a dump's images lack.
pub trait PageHolder {
    /// Its memory, and where that has each run of a process.
    fn pages_of(&self, process: i32) -> io::Result<(File, Vec<PageRun>)>;
}

/// Those of one process.
pub(super) struct Pages {
    pub pagemap: Pagemap,
    files: Vec<File>,
    /// Each with the index of its file.
    runs: Vec<(usize, PageRun)>,
}

impl DumpedMemory<'_> {
    pub(super) fn of(&self, process: i32) -> io::Result<Pages> {
        let pagemap = Pagemap::read(self.images, process)?;
        let mut files = vec![File::open(self.images.join(&pagemap.pages_file))?];
        let mut runs: Vec<_> = pagemap.runs.iter().map(|run| (0, *run)).collect();
        if let Some((file, taken)) = self.holder.map(|it| it.pages_of(process)).transpose()? {
            files.push(file);
            runs.extend(taken.into_iter().map(|run| (1, run)));
        }
        runs.sort_by_key(|(_, run)| run.address);
        Ok(Pages { pagemap, files, runs })
    }

    /// Every aligned address at which a process has one of these words.
    pub fn find_words(&self, process: i32, words: &[u32]) -> io::Result<Vec<u64>> {
        let mut found = Vec::new();
        self.of(process)?.read(|start, chunk| {
            let address = |place: usize| start + place as u64 * 4;
            found.extend(words.iter().flat_map(|&word| places(chunk, word)).map(address));
            Ok(())
        })?;
        Ok(found)
    }
}

impl Pages {
    /// In the order of their addresses.
    pub fn runs(&self) -> impl Iterator<Item = PageRun> {
        self.runs.iter().map(|&(_, run)| run)
    }

    /// As a file of pages has them.
    pub fn write_to(&self, file: &mut dyn Write) -> io::Result<()> {
        let mut file = io::BufWriter::with_capacity(CHUNK_BYTES as usize, file);
        // SAFETY: bytes need no alignment.
        self.read(|_, chunk| file.write_all(unsafe { chunk.align_to().1 }))?;
        file.flush()
    }

    /// Gives `take` all of them in order, a chunk at a time, with its address.
    fn read(&self, mut take: impl FnMut(u64, &[u32]) -> io::Result<()>) -> io::Result<()> {
        let scale = memory::page_bytes() / PAGE;
        let mut buffer = vec![0u32; CHUNK_BYTES as usize / 4];
        for &(file, run) in &self.runs {
            for at in (0..run.length * scale).step_by(CHUNK_BYTES as usize) {
                let chunk = &mut buffer[..CHUNK_BYTES.min(run.length * scale - at) as usize / 4];
                // SAFETY: any bytes make words, and bytes need no alignment.
                let (_, bytes, _) = unsafe { chunk.align_to_mut::<u8>() };
                self.files[file].read_exact_at(bytes, run.offset * scale + at)?;
                take(run.address + at, chunk)?;
            }
        }
        Ok(())
    }
}

fn places(words: &[u32], word: u32) -> impl Iterator<Item = usize> {
    let next = move |from: usize| {
        let rest = &words[from..];
        // SAFETY: it reads only `rest`, and a wide character is a word.
        let at = unsafe { libc::wmemchr(rest.as_ptr().cast(), word as libc::wchar_t, rest.len()) };
        (!at.is_null()).then(|| (at as usize - words.as_ptr() as usize) / 4)
    };
    std::iter::successors(next(0), move |place| next(place + 1))
}
