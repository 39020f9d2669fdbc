//! Makes a donor during a dump, straight from the frozen processes. CRIU writes none of the pages
//! that it takes, and it copies only those that the donor of the fork's last snapshot doesn't have.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use super::orders::Orders;
use super::plan::{self, DonorPlan, SharedMapping, length, split};
use super::{Donor, Images, LEAST_BYTES, Start, images};
use crate::criu::images::{PAGE, edit_mappings};
use crate::criu::preloads::notes::Span;
use crate::criu::preloads::order;
use crate::system::ProcMapping;

/// The kernel's work on a mapping grows with the number of donors that it has come through.
const MOST_GENERATIONS: u32 = 8;
/// A stack that grows, locked memory, hugetlb, memory that may be dropped, and a shadow stack.
const UNFIT: [&str; 5] = ["gd", "lo", "ht", "dp", "ss"];
/// In an entry of /proc/PID/pagemap.
const PRESENT: u64 = 1 << 63;
const FRAME: u64 = (1 << 55) - 1;
const WINDOW: u64 = 8 << 20;

/// The mappings of a frozen container that a donor is to take.
#[derive(Default)]
pub struct Withheld {
    /// In order.
    pub mappings: Vec<Span>,
    /// The processes' ids in the container, by the runner's.
    ids: BTreeMap<u64, i32>,
}

impl Withheld {
    /// Each process comes as the runner's id and the container's.
    pub fn choose(processes: impl Iterator<Item = (i32, i32)>) -> io::Result<Self> {
        let ids: BTreeMap<_, _> = processes.map(|(pid, id)| (pid as u64, id)).collect();
        let (mut mappings, mut bytes) = (Vec::new(), 0);
        for &pid in ids.keys() {
            let smaps = fs::read(format!("/proc/{pid}/smaps"))?;
            for (mapping, own, flags) in ProcMapping::in_detail(&String::from_utf8_lossy(&smaps)) {
                let ProcMapping { start, end, rights, name, .. } = mapping;
                let is_plain = matches!(rights, "rw-p" | "rwxp")
                    && (matches!(name, "" | "[heap]") || name.starts_with("[anon:"))
                    && !flags.split(' ').any(|flag| UNFIT.contains(&flag));
                if is_plain && own >= plan::LEAST_BYTES {
                    mappings.push([pid, start, end]);
                    bytes += own;
                }
            }
        }
        Ok(if bytes < LEAST_BYTES { Self::default() } else { Self { mappings, ids } })
    }

    /// Sorts the runs that the dump lacks into its mappings.
    fn sort(&self, runs: Vec<Span>, dump: &Path) -> io::Result<BTreeMap<i32, Vec<SharedMapping>>> {
        let mut processes = BTreeMap::new();
        for (pid, runs) in join_runs(runs) {
            let (id, mut mappings, mut found) = (self.ids[&pid], Vec::new(), 0);
            edit_mappings(&fs::read(images::mappings_file(dump, id))?, |mapping| {
                let pieces = split(mapping.start..mapping.end, &runs).into_iter();
                let own: Vec<_> = pieces.filter_map(|(run, is_in)| is_in.then_some(run)).collect();
                if plan::can_share(&mapping) && !own.is_empty() {
                    found += own.iter().map(length).sum::<u64>();
                    mappings.push(SharedMapping::new(mapping, own));
                }
                None
            })?;
            if found != runs.iter().map(length).sum::<u64>() {
                return Err(io::Error::other("a withheld mapping can't be shared"));
            }
            processes.insert(id, mappings);
        }
        Ok(processes)
    }
}

/// Those of each process, in order.
fn join_runs(mut spans: Vec<Span>) -> BTreeMap<u64, Vec<Range<u64>>> {
    spans.sort_unstable();
    let mut all = BTreeMap::<_, Vec<Range<u64>>>::new();
    for [pid, start, end] in spans {
        let runs = all.entry(pid).or_default();
        match runs.last_mut() {
            Some(last) if start <= last.end => last.end = last.end.max(end),
            _ => runs.push(start..end),
        }
    }
    all
}

impl Donor {
    /// Takes the `runs` that the images in `dump` lack, and makes those ask for them. It gives
    /// nothing if they lack none. After a failure they are of no use.
    pub fn take(
        (withheld, runs): (&Withheld, Vec<Span>),
        (dump, spare): (&Path, PathBuf),
        parent: Option<&Self>,
        start: impl Start,
    ) -> io::Result<Option<Self>> {
        if runs.is_empty() {
            return Ok(None);
        }
        let parent = parent.filter(|parent| parent.generation < MOST_GENERATIONS);
        let plan = DonorPlan::new(withheld.sort(runs, dump)?, parent.map(|parent| &parent.plan));
        let unedited = images::ask_donor(&plan, dump, dump)?;
        let images = Images::Taken { own: dump.into(), unedited, spare, is_whole: false.into() };
        let donor = Self::start(plan, images, parent, start)?;
        donor.fill_from_processes(withheld, parent)?;
        let (bytes, generation) = (donor.plan.bytes(), donor.generation);
        tracing::info!(bytes, generation, "a donor took a container's memory");
        Ok(Some(donor))
    }

    fn fill_from_processes(&self, withheld: &Withheld, parent: Option<&Self>) -> io::Result<()> {
        let mut orders = self.orders.lock().unwrap();
        let (old, new) = (parent.map(|it| it.plan.held()).unwrap_or_default(), self.plan.held());
        for (gone, _) in old.iter().flat_map(|run| split(run.clone(), &new)).filter(|it| !it.1) {
            orders.give(order::DISCARD, gone, 0)?;
        }
        let frames = |pid| File::open(format!("/proc/{pid}/pagemap"));
        let parents = parent.map(|parent| frames(parent.process.pid as u64)).transpose()?;
        for (&pid, id) in &withheld.ids {
            let Some(mappings) = self.plan.processes.get(id) else { continue };
            orders.open(File::open(format!("/proc/{pid}/mem"))?.as_fd(), pid)?;
            let own = frames(pid)?;
            for shared in mappings {
                let same = parents.as_ref().filter(|_| !self.plan.is_new(shared));
                let same = same.map(|parents| same_pages(shared, &own, parents)).transpose()?;
                copy(&mut orders, shared, &same.unwrap_or_default(), &old)?;
            }
        }
        orders.ask(order::FINISH, &[], &[]).map(drop)
    }
}

/// `same` and `old` are at the donor's addresses: what it is known to have, and where it has anything.
fn copy(
    orders: &mut Orders,
    shared: &SharedMapping,
    same: &[Range<u64>],
    old: &[Range<u64>],
) -> io::Result<()> {
    let (start, place) = (shared.mapping.start, shared.place(shared.mapping.start));
    for (piece, has_old) in shared.held().flat_map(|run| split(run, old)) {
        let fill = if old.is_empty() { order::PULL } else { order::READ };
        let kind = if has_old { order::UPDATE } else { fill };
        let same = if has_old { same } else { &[] };
        for (into, _) in split(piece, same).into_iter().filter(|(_, is_same)| !is_same) {
            orders.read(kind, into.clone(), start + (into.start - place))?;
        }
    }
    Ok(())
}

/// Where the process has the very pages of the parent donor, at that one's addresses. The files are
/// the `pagemap` of each.
fn same_pages(shared: &SharedMapping, own: &File, parents: &File) -> io::Result<Vec<Range<u64>>> {
    let mut same = Vec::<Range<u64>>::new();
    for runs in shared.runs.chunk_by(|a, b| b.start - a.end < WINDOW / 8) {
        let end = runs[runs.len() - 1].end;
        for start in (runs[0].start..end).step_by(WINDOW as usize) {
            let (count, place) = (WINDOW.min(end - start) / PAGE, shared.place(start));
            // Twice, or a page that the kernel moves meanwhile could pass for another.
            let before = frames(own, start, count)?;
            let (theirs, after) = (frames(parents, place, count)?, frames(own, start, count)?);
            for (index, page) in (place..).step_by(PAGE as usize).take(before.len()).enumerate() {
                if before[index] != 0 && [theirs[index], after[index]] == [before[index]; 2] {
                    match same.last_mut() {
                        Some(last) if last.end == page => last.end += PAGE,
                        _ => same.push(page..page + PAGE),
                    }
                }
            }
        }
    }
    Ok(same)
}

/// Each is 0 if its page isn't in memory, or the kernel doesn't tell.
fn frames(pagemap: &File, address: u64, count: u64) -> io::Result<Vec<u64>> {
    let mut entries = vec![[0; 8]; count as usize];
    pagemap.read_exact_at(entries.as_flattened_mut(), address / PAGE * 8)?;
    let frame = |entry: u64| if entry & PRESENT == 0 { 0 } else { entry & FRAME };
    Ok(entries.into_iter().map(u64::from_ne_bytes).map(frame).collect())
}
