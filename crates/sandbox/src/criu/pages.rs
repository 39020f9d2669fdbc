//! Searches the memory that a dump holds.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use super::images::{PAGE, Pagemap};
use crate::system::memory;

const CHUNK_BYTES: u64 = 256 << 10;

/// Every aligned address at which a process of the dump in `folder` has one of these words.
pub fn find_words(folder: &Path, process: i32, words: &[u32]) -> io::Result<Vec<u64>> {
    let pagemap = Pagemap::decode(&fs::read(folder.join(format!("pagemap-{process}.img")))?)?;
    let pages = File::open(folder.join(&pagemap.pages_file))?;
    let scale = memory::page_bytes() / PAGE;
    let (mut buffer, mut found) = (vec![0u32; CHUNK_BYTES as usize / 4], Vec::new());
    for run in &pagemap.runs {
        for at in (0..run.length * scale).step_by(CHUNK_BYTES as usize) {
            let chunk = &mut buffer[..CHUNK_BYTES.min(run.length * scale - at) as usize / 4];
            // SAFETY: any bytes make words, and bytes need no alignment.
            let (_, bytes, _) = unsafe { chunk.align_to_mut::<u8>() };
            pages.read_exact_at(bytes, run.offset * scale + at)?;
            for &word in words {
                found.extend(places(chunk, word).map(|place| run.address + at + place as u64 * 4));
            }
        }
    }
    Ok(found)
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
