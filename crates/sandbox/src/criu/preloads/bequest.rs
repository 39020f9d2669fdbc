//! Keeps a donor's memory from the children of CRIU's that have no use for it. Otherwise the kernel
//! would copy its page tables for each of them, only to take them down again.

use core::ffi::{c_int, c_long};

use super::c::{__errno_location, madvise};
use super::moves;

/// Each has its opposite at the next number.
const MADV_DONTFORK: c_int = 10;
const MADV_WIPEONFORK: c_int = 18;
const ROOM: usize = 256;

/// Where the donor's memory starts and ends.
static mut DONORS: [usize; 2] = [usize::MAX, 0];
/// Where this process has put its own share of that. What the list has no room for is inherited.
static mut MOVED: [[usize; 2]; ROOM] = [[0; 2]; ROOM];
static mut COUNT: usize = 0;

pub fn note_mapped(start: usize, length: usize) {
    // SAFETY: there is one thread.
    unsafe { DONORS = [DONORS[0].min(start), DONORS[1].max(start + length)] }
}

pub fn note_moved(start: usize, length: usize) {
    // SAFETY: there is one thread.
    unsafe {
        let moved = core::slice::from_raw_parts_mut((&raw mut MOVED).cast::<[usize; 2]>(), ROOM);
        if let Some([_, end]) = moved.get_mut(COUNT.wrapping_sub(1)).filter(|it| it[1] == start) {
            *end += length;
        } else if let Some(free) = moved.get_mut(COUNT) {
            (*free, COUNT) = ([start, start + length], COUNT + 1);
        }
    }
}

/// Calls `fork` for a process that is to be restored. It gets this one's share empty, and not as a
/// hole: CRIU later unmaps all of that place, with whatever has been put there.
pub fn to_heir(fork: impl FnOnce() -> c_long) -> c_long {
    moves::finish();
    // SAFETY: there is one thread, and no advice changes this process's memory.
    unsafe {
        let moved = core::slice::from_raw_parts((&raw const MOVED).cast::<[usize; 2]>(), COUNT);
        let advise = |advice| moved.iter().for_each(|&range| give(range, advice));
        advise(MADV_WIPEONFORK);
        let pid = fork();
        if pid == 0 {
            COUNT = 0;
        } else {
            advise(MADV_WIPEONFORK + 1);
        }
        pid
    }
}

/// Calls `fork` for a helper, which restores no memory.
pub fn to_helper(fork: impl FnOnce() -> c_long) -> c_long {
    moves::finish();
    // SAFETY: as above.
    unsafe {
        give(DONORS, MADV_DONTFORK);
        let pid = to_heir(fork);
        if pid == 0 {
            DONORS = [usize::MAX, 0];
        }
        give(DONORS, MADV_DONTFORK + 1);
        pid
    }
}

/// The kernel passes over holes. The error of the call before is kept.
unsafe fn give([start, end]: [usize; 2], advice: c_int) {
    // SAFETY: the caller vouches for the advice.
    unsafe {
        let error = *__errno_location();
        if start < end {
            madvise(start as *mut _, end - start, advice);
        }
        *__errno_location() = error;
    }
}
