//! Copies a snapshot's memory into the store, where it has to stand without donors.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use forkspec_agent::copy::copy_folder_but;
use forkspec_model::{Context, Result};

use super::checksums::{Checksums, FileSums};
use crate::criu::Content;
use crate::disk::ForkFiles;
use crate::fork::snapshot::Snapshot;

pub const NOT_STORED: &str = "could not store a snapshot";

/// The checksums are those of what it has read, so a fault of the copy shows when that is verified.
pub fn copy(snapshot: &Snapshot, into: &ForkFiles) -> Result<Checksums> {
    let (from, mut whole) = (&snapshot.files, BTreeMap::new());
    for (container, donor) in snapshot.made() {
        let folder = into.criu_folder(container);
        fs::create_dir_all(&folder).context(NOT_STORED)?;
        let save = |name: &Path, content: Content| {
            let sums = FileSums::write(&folder.join(name), content)?;
            whole.insert(from.criu_folder(container).join(name), sums);
            Ok(())
        };
        donor.complete(save).context(NOT_STORED)?;
    }
    let has = |copy: &Path| {
        copy.strip_prefix(&into.memory)
            .is_ok_and(|rest| whole.contains_key(&from.memory.join(rest)))
    };
    copy_folder_but(&from.memory, &into.memory, &has).context(NOT_STORED)?;
    Checksums::replacing(&from.memory, whole)
}
