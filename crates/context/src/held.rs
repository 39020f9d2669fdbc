//! Holds in memory the files that may be edited before anything has read them, so that such an edit
//! doesn't reach the run although the cache has no copy.

use std::cmp::Reverse;
use std::fs::File;
use std::io::{self, Read};

use forkspec_model::Logged;

use crate::frozen::{CopyState, FileState, lock};
use crate::tree::{FrozenFile, FrozenTree};

const MOST_FILES: usize = 5_000;
const MOST_BYTES: u64 = 32 << 20;
const LARGEST: u64 = 4 << 20;
const LARGEST_RESTLESS: u64 = 2 << 30;
/// What is installed is often newer than what is written, but is seldom edited.
const PACKAGES: [&str; 3] = ["node_modules", "site-packages", "vendor"];

/// Those that changed last come first.
pub fn hold(tree: &FrozenTree) {
    let mut files = tree.all_files();
    files.retain(|file| lock(file.state).stored != CopyState::Copy);
    files.sort_by_cached_key(|file| {
        let is_installed = file.path.iter().any(|name| PACKAGES.iter().any(|own| name == *own));
        (is_installed, Reverse(file.stat.changed))
    });
    let (mut places, mut room) = (MOST_FILES, MOST_BYTES);
    for file in files {
        let mut state = lock(file.state);
        if state.is_restless {
            state.held = read(tree, &file, &mut state, LARGEST_RESTLESS);
        } else if places > 0 && file.stat.size <= room.min(LARGEST) {
            (places, room) = (places - 1, room - file.stat.size);
            state.held = read(tree, &file, &mut state, LARGEST);
        }
    }
}

/// Nothing has seen the tree yet, so a file that has changed since it was listed is taken as it is.
fn read(
    tree: &FrozenTree,
    file: &FrozenFile,
    state: &mut FileState,
    limit: u64,
) -> Option<Vec<u8>> {
    let mut attempt = || -> io::Result<_> {
        let Some(real) = tree.source.open(&file.path)? else { return Ok(None) };
        let found = real.metadata()?;
        if !found.is_file() || found.len() > limit {
            return Ok(None);
        }
        let mut bytes = Vec::with_capacity(found.len() as usize);
        (&real).take(found.len()).read_to_end(&mut bytes)?;
        if !file.stat.describes(&real.metadata()?) {
            state.hash = None;
            let placeholder = File::options().write(true).open(tree.files.join(&file.path))?;
            placeholder.set_len(bytes.len() as u64)?;
        }
        Ok(Some(bytes))
    };
    attempt().or_log(format_args!("{} is not held", file.path.display())).flatten()
}
