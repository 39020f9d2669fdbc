//! A fork's files are on another device than its parent's, and SQLite knows a database by its
//! device and inode. A process would take its own open database for another, and since its POSIX
//! locks don't bar itself, a second connection would write at the same time and cut the WAL's index
//! short. So the two numbers are changed where SQLite keeps them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};

use serde::{Deserialize, Serialize};

use crate::criu::DumpedMemory;
use crate::kernel_state::inspect::{FdSlot, OpenHandles, Processes};

const HEADER: [u8; 16] = *b"SQLite format 3\0";

/// One of SQLite's `struct unixInodeInfo`, which start with the device and the inode.
#[derive(Clone, Serialize, Deserialize)]
pub struct InodeInfo {
    database: FdSlot,
    address: u64,
}

pub fn capture(handles: &OpenHandles, dumped: &DumpedMemory) -> io::Result<Vec<InodeInfo>> {
    let mut databases: BTreeMap<i32, BTreeMap<[u64; 2], FdSlot>> = BTreeMap::new();
    let is_kernels = |path: &str| path.starts_with("/proc/") || path.starts_with("/sys/");
    for descriptor in handles.named("/").filter(|file| !is_kernels(&file.link)) {
        let (slot, file) = (descriptor.slot, handles.processes.open(descriptor.slot)?);
        if may_be_database(&file, &descriptor.link)? {
            databases.entry(slot.process).or_default().insert(identity(&file)?, slot);
        }
    }
    let mut records = Vec::new();
    for (process, databases) in databases {
        let memory = handles.processes.get(process)?.memory()?;
        let devices: BTreeSet<_> = databases.keys().map(|[device, _]| *device as u32).collect();
        for address in dumped.find_words(process, &Vec::from_iter(devices))? {
            let mut words = [[0; 8]; 7];
            if address.is_multiple_of(8)
                && memory.read_exact_at(words.as_flattened_mut(), address).is_ok()
            {
                let [device, inode, rest @ ..] = words.map(u64::from_ne_bytes);
                let database = databases.get(&[device, inode]).filter(|_| is_rest_of_record(rest));
                records.extend(database.map(|&database| InodeInfo { database, address }));
            }
        }
    }
    Ok(records)
}

pub fn repair(records: &[InodeInfo], processes: &Processes) -> io::Result<()> {
    records.iter().try_for_each(|&InodeInfo { database, address }| {
        let words = identity(&processes.open(database)?)?.map(u64::to_ne_bytes);
        processes.get(database.process)?.memory()?.write_all_at(words.as_flattened(), address)
    })
}

/// One that is new or encrypted has only its name to go by.
fn may_be_database(file: &File, path: &str) -> io::Result<bool> {
    let (name, mut start) = (path.rsplit('/').next().unwrap_or_default(), [0; HEADER.len()]);
    Ok(file.metadata()?.is_file()
        && ([".db", ".db3", ".sqlite", ".sqlite3"].iter().any(|end| name.ends_with(end))
            || (file.read_exact_at(&mut start, 0).is_ok() && start == HEADER)))
}

fn identity(file: &File) -> io::Result<[u64; 2]> {
    file.metadata().map(|meta| [meta.dev(), meta.ino()])
}

/// As since SQLite 3.25: a mutex, two counts of locks, a level of locking, a list of descriptors,
/// and the count of the record's users.
fn is_rest_of_record([mutex, locks, level, descriptors, users]: [u64; 5]) -> bool {
    const COUNTS: u64 = 1 << 16;
    // Where SQLite runs without mutexes, it uses the address 8 for them all.
    [mutex, descriptors].iter().all(|pointer| pointer.is_multiple_of(8))
        && u64::from(locks as u32) < COUNTS
        && locks >> 32 < COUNTS
        && level as u8 <= 4
        && (1..COUNTS).contains(&u64::from(users as u32))
}
