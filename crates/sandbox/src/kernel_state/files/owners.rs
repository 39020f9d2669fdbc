//! The owners and modes of pipes and sockets, which CRIU makes as root. They decide who may open
//! /dev/stdout, and who may share a port.

use std::collections::HashSet;
use std::fs::Permissions;
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};

use serde::{Deserialize, Serialize};

use crate::kernel_state::inspect::{FdSlot, OpenHandles, Processes};

#[derive(Clone, Serialize, Deserialize)]
pub struct Ownership {
    slot: FdSlot,
    owner: (u32, u32),
    mode: u32,
}

pub fn capture(handles: &OpenHandles) -> io::Result<Vec<Ownership>> {
    let (mut all, mut seen) = (Vec::new(), HashSet::new());
    for (start, usual_mode) in [("pipe:", 0o600), ("socket:", 0o777)] {
        for descriptor in handles.named(start).filter(|each| seen.insert(&each.link)) {
            let meta = handles.processes.open(descriptor.slot)?.metadata()?;
            let (owner, mode) = ((meta.uid(), meta.gid()), meta.mode() & 0o7777);
            if (owner, mode) != ((0, 0), usual_mode) {
                all.push(Ownership { slot: descriptor.slot, owner, mode });
            }
        }
    }
    Ok(all)
}

pub fn repair(all: &[Ownership], processes: &Processes) -> io::Result<()> {
    all.iter().try_for_each(|&Ownership { slot, owner: (user, group), mode }| {
        let file = processes.open(slot)?;
        fchown(&file, Some(user), Some(group))?;
        file.set_permissions(Permissions::from_mode(mode))
    })
}
