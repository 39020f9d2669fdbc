//! Watches which paths a container's processes look up, found or not, and which folders they list.
//!
//! One pair of eBPF programs serves all containers. It belongs to this process's descriptors, so
//! it ends with the process, and no snapshot has any of it.

mod calls;
mod program;
mod record;

use std::collections::HashMap;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::sync::{Mutex, MutexGuard, OnceLock};
use std::time::{Duration, Instant};

use rustix::fs::{AtFlags, CWD, StatxFlags, statx};

pub use self::calls::Purpose;
pub use self::record::Lookup;
use crate::container::Container;
use crate::system::bpf::{Map, Tracer};
use crate::system::ring::Ring;

const RING_BYTES: usize = 16 << 20;
/// Of one container, between two takes.
const MOST_PATHS: usize = 500_000;
/// Each record wakes a reader that has caught up, so a pause saves work.
const PAUSE: Duration = Duration::from_millis(5);

struct Watcher {
    /// By the cgroup's id: its [`program::LOST`] and [`program::FOREIGN`].
    watched: Map,
    ring: Ring,
    tracers: [Tracer; 2],
    /// By the cgroup's id: its records, and how often each came.
    inboxes: Mutex<Inboxes>,
}

type Inboxes = HashMap<u64, HashMap<Box<[u8]>, u32>>;

/// Of one container. Dropping it ends the watch.
pub(crate) struct LookupWatch {
    watcher: &'static Watcher,
    cgroup: u64,
    root_mount: u32,
    /// As at the last take.
    gaps: Gaps,
}

#[derive(Clone, Copy)]
struct Gaps {
    lost: u64,
    foreign: u64,
}

/// Whether this kernel lets look-ups be watched.
pub fn check() -> io::Result<()> {
    Watcher::shared().map(drop)
}

impl Watcher {
    fn shared() -> io::Result<&'static Self> {
        static SHARED: OnceLock<io::Result<&Watcher>> = OnceLock::new();
        let refused = |why| io::Error::other(format!("the kernel won't tell of look-ups: {why}"));
        SHARED.get_or_init(Self::start).as_ref().copied().map_err(refused)
    }

    fn start() -> io::Result<&'static Self> {
        let (start, watched, ring) = (Instant::now(), Map::new(8, 8)?, Ring::new(RING_BYTES)?);
        let tracers = program::attach(&watched, &ring.map)?;
        let watcher = Self { watched, ring, tracers, inboxes: Mutex::default() };
        let watcher = &*Box::leak(Box::new(watcher));
        std::thread::spawn(|| {
            loop {
                watcher.ring.wait();
                drop(watcher.deliver());
                std::thread::sleep(PAUSE);
            }
        });
        tracing::info!("began to watch look-ups in {} ms", start.elapsed().as_millis());
        Ok(watcher)
    }

    /// Gives the inboxes, with all that has been written so far.
    fn deliver(&self) -> MutexGuard<'_, Inboxes> {
        let mut inboxes = self.inboxes.lock().unwrap();
        let keep = |record: &[u8]| {
            let inbox = record::cgroup(record).and_then(|cgroup| inboxes.get_mut(&cgroup));
            let Some(inbox) = inbox.filter(|it| it.len() <= MOST_PATHS) else { return };
            match inbox.get_mut(record) {
                Some(times) => *times = times.saturating_add(1),
                None => _ = inbox.insert(record.into(), 1),
            }
        };
        // SAFETY: only the holder of the lock reads.
        unsafe { self.ring.read(keep) };
        inboxes
    }

    /// Nothing tells for whom a program was skipped, so that counts for all.
    fn gaps(&self, cgroup: u64) -> io::Result<Gaps> {
        // SAFETY: these are the lengths that the map was made with.
        let counters = unsafe { self.watched.get::<8>(&cgroup.to_le_bytes()) };
        let counters = u64::from_le_bytes(counters.ok_or(io::ErrorKind::NotFound)?);
        let counter = |at: i16| u64::from((counters >> (8 * at)) as u32);
        let misses = self.tracers.iter().map(Tracer::misses).sum::<io::Result<u64>>()?;
        Ok(Gaps { lost: counter(program::LOST) + misses, foreign: counter(program::FOREIGN) })
    }
}

impl LookupWatch {
    pub fn start(container: &Container) -> io::Result<Self> {
        let (watcher, cgroup) = (Watcher::shared()?, container.cgroup.path.metadata()?.ino());
        let root = statx(CWD, container.root(), AtFlags::empty(), StatxFlags::MNT_ID)?;
        watcher.inboxes.lock().unwrap().insert(cgroup, HashMap::new());
        // SAFETY: these are the lengths that the map was made with.
        unsafe { watcher.watched.set(&cgroup.to_le_bytes(), &[0; 8]) }?;
        let gaps = watcher.gaps(cgroup)?;
        Ok(Self { watcher, cgroup, root_mount: root.stx_mnt_id as u32, gaps })
    }

    /// The paths that have been opened since the last take, and how often. The next take tells if some
    /// are lost.
    pub fn count_opens(&self) -> Vec<(Vec<u8>, u32)> {
        let inboxes = self.watcher.deliver();
        let opens =
            inboxes.get(&self.cgroup).into_iter().flatten().filter_map(|(record, times)| {
                let lookup = record::decode(record, self.root_mount)?;
                (lookup.purpose == Purpose::Open).then_some((lookup.path, *times))
            });
        opens.collect()
    }

    /// Those since the last call, each once. An error means that some are lost.
    pub fn take(&mut self) -> io::Result<Vec<Lookup>> {
        let records = self.watcher.deliver().insert(self.cgroup, HashMap::new());
        let (records, now) = (records.unwrap_or_default(), self.watcher.gaps(self.cgroup)?);
        let before = std::mem::replace(&mut self.gaps, now);
        if now.foreign != before.foreign {
            return Err(io::Error::other("a 32-bit program ran"));
        } else if records.len() > MOST_PATHS {
            return Err(io::Error::other(format!("more than {MOST_PATHS} were looked up")));
        }
        let lookups = records.keys().map(|record| record::decode(record, self.root_mount));
        let lookups = lookups.collect::<Option<_>>().filter(|_| now.lost == before.lost);
        lookups.ok_or_else(|| io::Error::other("the kernel lost some look-ups"))
    }
}

impl Drop for LookupWatch {
    fn drop(&mut self) {
        // SAFETY: these are the lengths that the map was made with.
        unsafe { self.watcher.watched.remove::<8>(&self.cgroup.to_le_bytes()) };
        self.watcher.inboxes.lock().unwrap().remove(&self.cgroup);
    }
}
