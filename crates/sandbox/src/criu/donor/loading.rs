//! Makes a donor from a whole dump, such as a stored one.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use super::plan::{self, DonorPlan, SharedMapping, length};
use super::{Donor, Images, LEAST_BYTES, Start, images};
use crate::criu::images::{Pagemap, edit_mappings};
use crate::criu::preloads::order;
use crate::system::{join, memory};

impl Donor {
    /// Gives nothing if there is too little to share, or too little memory to hold it. Its own
    /// images go in `into`.
    pub fn load(whole: &Path, into: PathBuf, start: impl Start) -> io::Result<Option<Self>> {
        let mut processes = BTreeMap::new();
        for entry in fs::read_dir(whole)? {
            let name = entry?.file_name();
            let id = name.to_str().and_then(|name| name.strip_prefix("mm-")?.strip_suffix(".img"));
            if let Some(id) = id.and_then(|id| id.parse().ok()) {
                processes.insert(id, worth_sharing(whole, id)?);
            }
        }
        let plan = DonorPlan::new(processes, None);
        if plan.bytes() < LEAST_BYTES {
            return Ok(None);
        }
        if !memory::has_room_for(plan.bytes()) {
            tracing::warn!("memory is too short for a donor of {} MiB", plan.bytes() >> 20);
            return Ok(None);
        }
        let images = Images::Loaded { whole: whole.into(), own: into };
        let donor = Self::start(plan, images, None, start)?;
        std::thread::scope(|scope| {
            let written = scope.spawn(|| images::strip(&donor.plan, whole, donor.images()));
            donor.fill_from_files(whole)?;
            join(written)
        })?;
        Ok(Some(donor))
    }

    fn fill_from_files(&self, whole: &Path) -> io::Result<()> {
        let mut orders = self.orders.lock().unwrap();
        for (&id, mappings) in &self.plan.processes {
            let pagemap = Pagemap::read(whole, id)?;
            orders.open(File::open(whole.join(&pagemap.pages_file))?.as_fd(), 0)?;
            for shared in mappings {
                for run in pagemap.runs_within(shared.mapping.start..shared.mapping.end) {
                    let into = shared.place(run.address)..shared.place(run.end());
                    orders.read(order::READ, into, run.offset)?;
                }
            }
        }
        orders.ask(order::FINISH, &[], &[]).map(drop)
    }
}

fn worth_sharing(whole: &Path, id: i32) -> io::Result<Vec<SharedMapping>> {
    let (pagemap, mut mappings) = (Pagemap::read(whole, id)?, Vec::new());
    edit_mappings(&fs::read(images::mappings_file(whole, id))?, |mapping| {
        let runs = pagemap.runs_within(mapping.start..mapping.end);
        let runs: Vec<_> = runs.map(|run| run.address..run.end()).collect();
        if plan::can_share(&mapping) && runs.iter().map(length).sum::<u64>() >= plan::LEAST_BYTES {
            mappings.push(SharedMapping::new(mapping, runs));
        }
        None
    })?;
    Ok(mappings)
}
