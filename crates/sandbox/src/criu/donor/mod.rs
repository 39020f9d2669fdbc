//! Lets the forks of one snapshot share its memory, copy-on-write.
//!
//! Anonymous memory is shared only by `fork`, and a mapped file is no substitute: allocators count
//! on `MADV_DONTNEED` to give zeros. So a donor is a CRIU that stops before `main`, loads a
//! container's larger mappings once, and forks for each restore. The restored processes descend from
//! it, and move those mappings into place where CRIU would have made and filled new ones.

mod plan;

use std::fs::File;
use std::io::{self, IoSlice};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use forkspec_model::Logged;
use rustix::net::{self, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags};

use self::plan::DonorPlan;
use super::preloads::order;
use super::{images, operation};
use crate::disk::subvolume;
use crate::system::{Cgroup, OwnedProcess, join, memory};

/// A container with less to share is restored as fast without.
const LEAST_BYTES: u64 = 8 << 20;
/// One read gives no more than 2 GiB.
const LONGEST_READ: u64 = 1 << 30;

/// Forks outlive it: they keep the pages that they have.
pub struct Donor {
    socket: Mutex<OwnedFd>,
    /// To be restored in place of the snapshot's own.
    pub images: PathBuf,
    _process: OwnedProcess,
}

impl Donor {
    /// Gives nothing if there is too little to share, or too little memory to hold it. Its own
    /// images go in `into`. `start` starts CRIU with a log and a socket.
    pub fn load(
        images: &Path,
        into: PathBuf,
        start: impl FnOnce(&File, BorrowedFd) -> io::Result<OwnedProcess>,
    ) -> io::Result<Option<Self>> {
        // Some Arm kernels have larger pages, which the plan would misread.
        if memory::page_bytes() != images::PAGE {
            tracing::warn!("no memory is shared: this kernel's pages are not of 4 KiB");
            return Ok(None);
        }
        let plan = DonorPlan::read(images)?;
        if plan.bytes() < LEAST_BYTES {
            return Ok(None);
        }
        if !memory::has_room_for(plan.bytes()) {
            tracing::warn!("memory is too short for a donor of {} MiB", plan.bytes() >> 20);
            return Ok(None);
        }
        let (socket, theirs) = operation::socket_pair()?;
        let _process = start(&File::options().write(true).open("/dev/null")?, theirs.as_fd())?;
        let donor = Self { socket: socket.into(), images: into, _process };
        drop(theirs);
        std::thread::scope(|scope| {
            let written = scope.spawn(|| plan.write(images, &donor.images));
            fill(donor.socket.lock().unwrap().as_fd(), &plan, images)?;
            join(written)
        })?;
        Ok(Some(donor))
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
        if path.len() > order::LONGEST_PATH {
            return Err(io::ErrorKind::InvalidFilename.into());
        }
        let (socket, mut pid) = (self.socket.lock().unwrap(), [0; 4]);
        let fds = [notes.as_fd(), log.as_fd(), rpc, cgroup.as_fd(), network.as_fd()];
        send(socket.as_fd(), [order::FORK, 0, 0, 0], &fds, &path)?;
        match rustix::io::retry_on_intr(|| net::recv(&*socket, &mut pid, RecvFlags::empty()))? {
            (4, 4) => OwnedProcess::adopt(i32::from_ne_bytes(pid)),
            _ => Err(io::Error::other("the donor of its memory has ended")),
        }
    }
}

impl Drop for Donor {
    fn drop(&mut self) {
        subvolume::remove_all(&self.images).or_log("a donor's images stay until the run ends");
    }
}

fn fill(socket: BorrowedFd, plan: &DonorPlan, images: &Path) -> io::Result<()> {
    // All are mapped before any is touched, so that the kernel makes one mapping of neighbours.
    for shared in plan.mappings() {
        let kind = u64::from(shared.mapping.flags) << 32 | u64::from(shared.mapping.protection);
        send(socket, [order::MAP, shared.place, shared.length(), kind], &[], &[])?;
    }
    for block in plan.dense_blocks() {
        send(socket, [order::COLLAPSE, block, 0, 0], &[], &[])?;
    }
    for process in &plan.processes {
        let pages = File::open(images.join(&process.pagemap.pages_file))?;
        send(socket, [order::OPEN, 0, 0, 0], &[pages.as_fd()], &[])?;
        for run in process.given() {
            for at in (0..run.length).step_by(LONGEST_READ as usize) {
                let length = LONGEST_READ.min(run.length - at);
                send(socket, [order::READ, run.address + at, length, run.offset + at], &[], &[])?;
            }
        }
    }
    Ok(())
}

fn send(socket: BorrowedFd, order: [u64; 4], fds: &[BorrowedFd], path: &[u8]) -> io::Result<()> {
    let words = order.map(u64::to_ne_bytes);
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(5))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    if !fds.is_empty() {
        control.push(SendAncillaryMessage::ScmRights(fds));
    }
    let parts = [IoSlice::new(words.as_flattened()), IoSlice::new(path)];
    rustix::io::retry_on_intr(|| net::sendmsg(socket, &parts, &mut control, SendFlags::NOSIGNAL))?;
    Ok(())
}
