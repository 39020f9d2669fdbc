//! Lets a large reservation of addresses be restored on a machine with less memory than that.
//!
//! Where a process and its parent have a mapping in the same place, CRIU first maps it writable,
//! and the kernel refuses that if it is larger than all memory. Chromium's are, and on arm64 they
//! always fall in the same place. So such mappings are marked as needing no memory set aside.

use std::fs;
use std::io;
use std::path::Path;

use super::images::{DumpedMapping, edit_mappings};

const LARGE: u64 = 1 << 30;
const PRIVATE: u32 = (libc::MAP_PRIVATE | libc::MAP_ANONYMOUS) as u32;

/// `images` is the folder of a container's finished dump.
pub fn mark(images: &Path) -> io::Result<()> {
    for entry in fs::read_dir(images)? {
        let entry = entry?;
        if entry.file_name().as_encoded_bytes().starts_with(b"mm-") {
            fs::write(entry.path(), edit_mappings(&fs::read(entry.path())?, marked)?)?;
        }
    }
    Ok(())
}

fn marked(mapping: DumpedMapping) -> Option<Vec<DumpedMapping>> {
    let is_reservation = mapping.flags == PRIVATE
        && mapping.protection & libc::PROT_WRITE as u32 == 0
        && mapping.end - mapping.start >= LARGE;
    is_reservation
        .then(|| vec![DumpedMapping { flags: PRIVATE | libc::MAP_NORESERVE as u32, ..mapping }])
}
