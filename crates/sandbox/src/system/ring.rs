//! The reading end of a queue that eBPF programs write to.

use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

use rustix::event::{PollFd, PollFlags, poll};

use super::bpf::Map;

/// Before each record. It begins with the length, in which two bits are flags.
const HEADER: usize = 8;
const UNFINISHED: u32 = 1 << 31;
const DISCARDED: u32 = 1 << 30;

/// Its memory is never unmapped, so a process should make only one.
pub struct Ring {
    pub map: Map,
    /// How many bytes were ever read, and written.
    read: &'static AtomicU64,
    written: &'static AtomicU64,
    /// The address of the records. They are mapped twice in a row, so that none wraps around.
    records: usize,
    bytes: usize,
}

impl Ring {
    /// `bytes` must be a power of two.
    pub fn new(bytes: usize) -> io::Result<Self> {
        // SAFETY: it takes no pointer.
        let (map, page) = (Map::ring(bytes as u32)?, unsafe { libc::sysconf(libc::_SC_PAGESIZE) });
        let (fd, anywhere) = (map.as_fd().as_raw_fd(), std::ptr::null_mut());
        // SAFETY: the kernel chooses the address, so nothing is replaced.
        let mapped = |length, rights, offset| match unsafe {
            libc::mmap(anywhere, length, rights, libc::MAP_SHARED, fd, offset)
        } {
            libc::MAP_FAILED => Err(io::Error::last_os_error()),
            address => Ok(address),
        };
        let ours = mapped(page as usize, libc::PROT_READ | libc::PROT_WRITE, 0)?;
        let kernels = mapped(page as usize + 2 * bytes, libc::PROT_READ, page)?;
        // SAFETY: each mapping begins with a counter, and stays for good.
        let (read, written) = unsafe { (&*ours.cast(), &*kernels.cast()) };
        Ok(Self { map, read, written, records: kernels as usize + page as usize, bytes })
    }

    /// Returns when a record waits.
    pub fn wait(&self) {
        let _ = poll(&mut [PollFd::new(&self.map, PollFlags::IN)], None);
    }

    /// Gives all that were begun before the call.
    ///
    /// # Safety
    ///
    /// No other thread may be reading.
    pub unsafe fn read(&self, mut each: impl FnMut(&[u8])) {
        let (mut at, end) = (self.read.load(Acquire), self.written.load(Acquire));
        while at < end {
            let address = self.records + at as usize % self.bytes;
            // SAFETY: a header is there, and is aligned.
            let header = unsafe { &*(address as *const AtomicU32) }.load(Acquire);
            if header & UNFINISHED != 0 {
                std::thread::yield_now();
                continue;
            }
            let length = (header & !DISCARDED) as usize;
            if header & DISCARDED == 0 {
                // SAFETY: the kernel leaves the record alone until the counter has passed it.
                each(unsafe { std::slice::from_raw_parts((address + HEADER) as _, length) });
            }
            at += (HEADER + length).next_multiple_of(8) as u64;
            self.read.store(at, Release);
        }
    }
}
