//! Lets the forks of one snapshot share its memory, copy-on-write.
//!
//! Anonymous memory is shared only by `fork`, and a mapped file is no substitute: allocators count
//! on `MADV_DONTNEED` to give zeros. So a donor is a CRIU that stops before `main`, holds a
//! container's larger mappings, and forks for each restore. The restored processes descend from
//! it, and move those mappings into place where CRIU would have made and filled new ones.

mod images;
mod loading;
mod orders;
mod plan;
mod taking;

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, Once};

use forkspec_host::settings::CRIU_PLAIN;
use forkspec_model::Logged;

pub use self::images::Content;
use self::images::SaveImage;
use self::orders::Orders;
use self::plan::DonorPlan;
pub use self::taking::Withheld;
use super::images::{PAGE, PageRun};
use super::operation;
use super::pages::{DumpedMemory, PageHolder};
use super::preloads::order;
use crate::disk::subvolume;
use crate::system::{Cgroup, OwnedProcess, memory};

/// A container with less to share is restored as fast without.
const LEAST_BYTES: u64 = 8 << 20;

/// Forks and later donors outlive it: they keep the pages that they have.
pub struct Donor {
    orders: Mutex<Orders>,
    plan: DonorPlan,
    images: Images,
    /// How many donors it descends from.
    generation: u32,
    process: OwnedProcess,
}

/// Its own ask it for memory. Whole ones need no donor.
enum Images {
    Loaded {
        whole: PathBuf,
        own: PathBuf,
    },
    /// Its own are the snapshot's. Whole ones are written to `spare` if they are ever needed.
    Taken {
        own: PathBuf,
        unedited: images::Unedited,
        spare: PathBuf,
        is_whole: Mutex<bool>,
    },
}

/// Starts CRIU with a log and a socket.
pub trait Start: FnOnce(&File, BorrowedFd) -> io::Result<OwnedProcess> {}
impl<F: FnOnce(&File, BorrowedFd) -> io::Result<OwnedProcess>> Start for F {}

impl Donor {
    pub fn is_allowed() -> bool {
        static WARNING: Once = Once::new();
        // Some Arm kernels have larger pages, which the plan would misread.
        let has_usual_pages = memory::page_bytes() == PAGE;
        if !has_usual_pages {
            let why = "this kernel's pages are not of 4 KiB";
            WARNING.call_once(|| tracing::warn!("no memory is shared: {why}"));
        }
        has_usual_pages && !CRIU_PLAIN.is_set()
    }

    /// It has room for its memory, and whatever its parent has.
    fn start(
        plan: DonorPlan,
        images: Images,
        parent: Option<&Self>,
        start: impl Start,
    ) -> io::Result<Self> {
        let (socket, theirs) = operation::socket_pair()?;
        let process = match parent {
            Some(parent) => parent.spawn(order::BRANCH, &[theirs.as_fd()], &[])?,
            None => start(&File::options().write(true).open("/dev/null")?, theirs.as_fd())?,
        };
        drop(theirs);
        let mut orders = Orders::new(socket);
        // All are mapped before any is touched, so that the kernel makes one mapping of neighbours.
        plan.new_rooms().try_for_each(|(room, kind)| orders.give(order::MAP, room, kind))?;
        plan.dense_ranges().into_iter().try_for_each(|it| orders.give(order::COLLAPSE, it, 0))?;
        let generation = parent.map_or(0, |parent| parent.generation + 1);
        Ok(Self { orders: orders.into(), plan, images, generation, process })
    }

    /// Starts a CRIU in this thread's network namespace, with `root` made a mount point.
    pub fn fork(
        &self,
        notes: &File,
        log: &File,
        rpc: BorrowedFd,
        cgroup: &Cgroup,
        root: &Path,
    ) -> io::Result<OwnedProcess> {
        let (cgroup, network) = (cgroup.open()?, File::open("/proc/thread-self/ns/net")?);
        let path = [root.as_os_str().as_bytes(), b"\0"].concat();
        if path.len() > libc::PATH_MAX as usize {
            return Err(io::ErrorKind::InvalidFilename.into());
        }
        let fds = [notes.as_fd(), log.as_fd(), rpc, cgroup.as_fd(), network.as_fd()];
        self.spawn(order::FORK, &fds, &path)
    }

    fn spawn(&self, kind: u64, fds: &[BorrowedFd], path: &[u8]) -> io::Result<OwnedProcess> {
        OwnedProcess::adopt(self.orders.lock().unwrap().ask(kind, fds, path)?)
    }

    /// For the restores that descend from it.
    pub fn images(&self) -> &Path {
        let (Images::Loaded { own, .. } | Images::Taken { own, .. }) = &self.images;
        own
    }

    /// For a restore that doesn't.
    pub fn whole_images(&self) -> io::Result<&Path> {
        match &self.images {
            Images::Loaded { whole, .. } => Ok(whole),
            Images::Taken { own, spare, is_whole, .. } => {
                let mut is_whole = is_whole.lock().unwrap();
                if !*is_whole {
                    fs::create_dir_all(spare)?;
                    self.complete(|name: &Path, write: Content| {
                        write(&mut File::create(spare.join(name))?)
                    })?;
                    images::link_the_rest(own, spare)?;
                    *is_whole = true;
                }
                Ok(spare)
            }
        }
    }

    /// Gives `save` the images that a whole copy has in the place of the snapshot's.
    pub fn complete(&self, save: impl SaveImage) -> io::Result<()> {
        let Images::Taken { own, unedited, .. } = &self.images else { return Ok(()) };
        images::make_whole(&DumpedMemory { images: own, holder: Some(self) }, unedited, save)
    }

    /// How much it holds that the snapshot's images lack.
    pub fn bytes_taken(&self) -> u64 {
        if matches!(self.images, Images::Taken { .. }) { self.plan.bytes() } else { 0 }
    }
}

impl PageHolder for Donor {
    fn pages_of(&self, process: i32) -> io::Result<(File, Vec<PageRun>)> {
        let mappings = self.plan.processes.get(&process).into_iter().flatten();
        let runs = mappings.flat_map(|shared| {
            shared.runs.iter().map(|run| PageRun::new(run.clone(), shared.place(run.start)))
        });
        Ok((File::open(format!("/proc/{}/mem", self.process.pid))?, runs.collect()))
    }
}

impl Drop for Donor {
    fn drop(&mut self) {
        let (Images::Loaded { own: made, .. } | Images::Taken { spare: made, .. }) = &self.images;
        subvolume::remove_all(made).or_log("a donor's images stay until the run ends");
    }
}
