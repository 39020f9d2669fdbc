//! Keeps from a dump the pages that a donor is to take, and tells the runner where they are.

use core::ffi::{c_int, c_long, c_ulong, c_void};

use super::c::{IS_ARM, syscall, write};
use super::noted::{notes, withheld};
use super::notes::Span;
use super::pagemap_scan::{PAGEMAP_SCAN, Region, Scan, process_of};

const SYS_IOCTL: c_long = if IS_ARM { 29 } else { 16 };
/// Such a page has no content, and CRIU has to know of it.
const IS_GUARD: u64 = 1 << 8;

#[cfg_attr(not(clippy), unsafe(no_mangle))]
#[cfg_attr(clippy, allow(dead_code))]
unsafe extern "C" fn ioctl(fd: c_int, request: c_ulong, argument: *mut c_void) -> c_int {
    // SAFETY: it is the caller's own call, and that request's argument is a `Scan`.
    unsafe {
        if request as u32 != PAGEMAP_SCAN {
            return syscall(SYS_IOCTL, c_long::from(fd), request, argument) as c_int;
        }
        let scan = &mut *argument.cast::<Scan>();
        let pid = scan.is_for_own_pages().then(|| process_of(fd)).flatten();
        let Some([pid, start, end]) = pid.and_then(|pid| next_after(pid as u64, scan.start)) else {
            return scan.run(fd);
        };
        // CRIU asks again from wherever a scan has ended.
        let is_withheld = start <= scan.start;
        scan.end = scan.end.min(if is_withheld { end } else { start });
        match scan.run(fd) {
            count @ 1.. if is_withheld => withhold(pid, scan.regions as *mut Region, count),
            count => count,
        }
    }
}

/// The process's first withheld mapping that ends after `address`.
fn next_after(pid: u64, address: u64) -> Option<Span> {
    let notes = notes();
    let (mut low, mut high) = (0, notes.withheld);
    while low < high {
        let middle = low.midpoint(high);
        match withheld(&notes, middle) {
            [own, _, end] if (own, end) <= (pid, address) => low = middle + 1,
            _ => high = middle,
        }
    }
    (low < notes.withheld).then(|| withheld(&notes, low)).filter(|span| span[0] == pid)
}

/// Gives how many regions are left, or -1.
unsafe fn withhold(pid: u64, regions: *mut Region, count: c_int) -> c_int {
    let mut left = 0;
    // SAFETY: the scan has written so many. The notes are written at their end.
    unsafe {
        for index in 0..count as usize {
            let region @ [start, end, kinds] = regions.add(index).read();
            let span: Span = [pid, start, end];
            if kinds & IS_GUARD != 0 {
                regions.add(left).write(region);
                left += 1;
            } else if write(0, (&raw const span).cast(), size_of::<Span>()) as usize
                != size_of::<Span>()
            {
                return -1;
            }
        }
    }
    left as c_int
}
