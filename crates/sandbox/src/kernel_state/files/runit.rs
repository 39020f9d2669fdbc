//! A fork's files are on another device than its parent's, and runit's `runsvdir` knows a service
//! by the device and inode of its folder. Within seconds it would take each for gone, stop it and
//! start it anew. So the two numbers are changed where it keeps them.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};

use serde::{Deserialize, Serialize};

use crate::criu::DumpedMemory;
use crate::kernel_state::inspect::{Process, Processes};

/// An entry in the table of a `runsvdir`, which starts with the device and the inode.
#[derive(Clone, Serialize, Deserialize)]
pub struct Supervised {
    scanner: i32,
    /// The child that runs in the service's folder.
    supervisor: i32,
    address: u64,
}

pub fn capture(processes: &Processes, dumped: &DumpedMemory) -> io::Result<Vec<Supervised>> {
    let mut records = Vec::new();
    for scanner in processes.iter().filter(|process| process.name == "runsvdir") {
        let mut folders = BTreeMap::new();
        for child in processes.iter().filter(|it| it.parent == scanner.pid && it.name == "runsv") {
            folders.insert(folder_of(child)?, child.id);
        }
        let memory = scanner.memory()?;
        let devices: BTreeSet<_> = folders.keys().map(|[device, _]| *device as u32).collect();
        for address in dumped.find_words(scanner.id, &Vec::from_iter(devices))? {
            let mut words = [[0; 8]; 2];
            if address.is_multiple_of(8)
                && memory.read_exact_at(words.as_flattened_mut(), address).is_ok()
                && let Some(&supervisor) = folders.get(&words.map(u64::from_ne_bytes))
            {
                records.push(Supervised { scanner: scanner.id, supervisor, address });
            }
        }
    }
    Ok(records)
}

pub fn repair(records: &[Supervised], processes: &Processes) -> io::Result<()> {
    records.iter().try_for_each(|&Supervised { scanner, supervisor, address }| {
        let words = folder_of(processes.get(supervisor)?)?.map(u64::to_ne_bytes);
        processes.get(scanner)?.memory()?.write_all_at(words.as_flattened(), address)
    })
}

fn folder_of(process: &Process) -> io::Result<[u64; 2]> {
    process.path("cwd").metadata().map(|meta| [meta.dev(), meta.ino()])
}
