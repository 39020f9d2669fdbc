//! Gives CRIU the `PAGEMAP_SCAN` request on kernels before 6.7.
//!
//! Without it CRIU reads an entry for every page that a process has reserved. A page in Chromium
//! reserves over a terabyte, so each snapshot took seconds and gigabytes. This answers the same
//! question from the same entries, but passes over the large mappings that hold nothing.

use core::ffi::{CStr, c_char, c_int, c_long};

use super::c::{__errno_location, IS_ARM, close, pread, read_lines, snprintf, sscanf, syscall};

const SYS_IOCTL: c_long = if IS_ARM { 29 } else { 16 };
pub const PAGEMAP_SCAN: u32 = 0xc060_6610;
const ENOTTY: c_int = 25;

// The request's kinds of page.
const IS_FILE: u64 = 1 << 2;
const IS_PRESENT: u64 = 1 << 3;
const IS_SWAPPED: u64 = 1 << 4;
const IS_ZERO: u64 = 1 << 5;
const IS_SOFT_DIRTY: u64 = 1 << 7;

// The bits of an entry in /proc/PID/pagemap.
const PRESENT: u64 = 1 << 63;
const SWAPPED: u64 = 1 << 62;
const FILE: u64 = 1 << 61;
const SOFT_DIRTY: u64 = 1 << 55;
const FRAME: u64 = SOFT_DIRTY - 1;

/// The entries of a smaller range are read sooner than the process's smaps.
const LARGE: u64 = 2 << 30;

unsafe extern "C" {
    fn getpagesize() -> c_int;
    fn open(path: *const c_char, flags: c_int, ...) -> c_int;
    fn readlink(path: *const c_char, into: *mut c_char, length: usize) -> isize;
}

/// The kernel's `struct pm_scan_arg`.
#[repr(C)]
#[derive(Default)]
pub struct Scan {
    size: u64,
    flags: u64,
    pub start: u64,
    pub end: u64,
    walk_end: u64,
    /// The address of room for so many [`Region`]s.
    pub regions: u64,
    room: u64,
    most_pages: u64,
    inverted: u64,
    all_of: u64,
    any_of: u64,
    returned: u64,
}

/// A start, an end, and the kinds of its pages.
pub type Region = [u64; 3];

impl Scan {
    /// Whether it is CRIU's question: which pages are the process's own, in memory or swapped out?
    pub fn is_for_own_pages(&self) -> bool {
        let others = IS_ZERO | IS_FILE;
        (self.flags, self.most_pages, self.inverted, self.all_of, self.any_of)
            == (0, 0, others, others, IS_PRESENT | IS_SWAPPED)
    }

    /// Gives the count of regions, or -1.
    #[cfg_attr(test, allow(dead_code))]
    pub unsafe fn run(&mut self, pagemap: c_int) -> c_int {
        // SAFETY: the caller vouches for the room for regions.
        unsafe {
            let request = c_long::from(PAGEMAP_SCAN);
            match syscall(SYS_IOCTL, c_long::from(pagemap), request, &raw mut *self) as c_int {
                -1 if *__errno_location() == ENOTTY => scan(pagemap, self).unwrap_or(-1),
                count => count,
            }
        }
    }
}

/// Answers only CRIU's question.
unsafe fn scan(pagemap: c_int, scan: &mut Scan) -> Option<c_int> {
    if !scan.is_for_own_pages() || scan.returned & !(IS_PRESENT | IS_SWAPPED | IS_SOFT_DIRTY) != 0 {
        return None;
    }
    scan.walk_end = scan.end;
    if scan.end - scan.start >= LARGE && is_untouched(pagemap, scan.start, scan.end) {
        return Some(0);
    }
    let (page, zero) = (1 << page_bits(), zero_frame());
    let (regions, mut count, mut at) = (scan.regions as *mut Region, 0, scan.start);
    let mut entries = [0; 2048];
    while at < scan.end {
        let read = read_entries(pagemap, at, (scan.end - at) >> page_bits(), &mut entries)?;
        for &entry in entries.iter().take(read) {
            let is_zero = entry & PRESENT != 0 && Some(entry & FRAME) == zero;
            if entry & (PRESENT | SWAPPED) != 0 && entry & FILE == 0 && !is_zero {
                let kinds = kinds_of(entry) & scan.returned;
                // SAFETY: the caller gave room for `scan.room` regions, and `count` are written.
                unsafe {
                    match (count > 0).then(|| &mut *regions.add(count - 1)) {
                        Some([_, end, same]) if *end == at && *same == kinds => *end += page,
                        _ if count as u64 == scan.room => {
                            scan.walk_end = at;
                            return Some(count as c_int);
                        }
                        _ => {
                            regions.add(count).write([at, at + page, kinds]);
                            count += 1;
                        }
                    }
                }
            }
            at += page;
        }
    }
    Some(count as c_int)
}

fn kinds_of(entry: u64) -> u64 {
    let kind = |bit: u64, kind: u64| if entry & bit == 0 { 0 } else { kind };
    kind(PRESENT, IS_PRESENT) | kind(SWAPPED, IS_SWAPPED) | kind(SOFT_DIRTY, IS_SOFT_DIRTY)
}

fn page_bits() -> u32 {
    // SAFETY: it only reads a constant.
    unsafe { getpagesize() }.trailing_zeros()
}

/// Gives how many were read, which is at least one.
fn read_entries(pagemap: c_int, address: u64, most: u64, into: &mut [u64]) -> Option<usize> {
    let (length, offset) = (into.len().min(most as usize) * 8, (address >> page_bits()) * 8);
    // SAFETY: `into` has at least `length` bytes.
    let read = unsafe { pread(pagemap, into.as_mut_ptr().cast(), length, offset as i64) };
    (read >= 8).then_some(read as usize / 8)
}

/// The frame that stands for all memory that was read but never written.
fn zero_frame() -> Option<u64> {
    /// Large enough to hold a page that it shares with nothing else.
    static mut NEVER_WRITTEN: [u8; 256 << 10] = [0; 256 << 10];
    let mut entry = [0];
    // SAFETY: the byte is in the array, to which nothing writes. The path is a C string.
    unsafe {
        let byte = (&raw const NEVER_WRITTEN).cast::<u8>().add(128 << 10);
        byte.read_volatile();
        let own = open(c"/proc/self/pagemap".as_ptr(), 0);
        read_entries(own, byte as u64, 1, &mut entry);
        close(own);
    }
    Some(entry[0] & FRAME).filter(|&frame| entry[0] & PRESENT != 0 && frame != 0)
}

/// The process whose `pagemap` this is.
pub fn process_of(pagemap: c_int) -> Option<c_int> {
    let (mut path, mut link, mut pid) = ([0; 64], [0; 64], 0);
    // SAFETY: each buffer ends in a zero byte, and each format matches its arguments.
    unsafe {
        snprintf(path.as_mut_ptr(), path.len(), c"/proc/self/fd/%d".as_ptr(), pagemap);
        readlink(path.as_ptr(), link.as_mut_ptr(), link.len() - 1);
        // CRIU may have opened it in a /proc of its own, which is mounted nowhere.
        let forms = [c"/proc/%d/pagemap", c"/%d/pagemap"];
        let is_read = forms.iter().any(|it| sscanf(link.as_ptr(), it.as_ptr(), &raw mut pid) == 1);
        is_read.then_some(pid)
    }
}

/// Whether the process's smaps say that it has no page of its own in this range. In doubt, no.
fn is_untouched(pagemap: c_int, start: u64, end: u64) -> bool {
    const OWN: [&CStr; 3] = [c"Anonymous: %lu", c"Swap: %lu", c"Private_Hugetlb: %lu"];
    let Some(pid) = process_of(pagemap) else { return false };
    let (mut from, mut to, mut kib): (u64, u64, u64) = (0, 0, 0);
    // SAFETY: each format matches its arguments.
    unsafe {
        let (mut covered, mut is_inside, mut is_touched) = (start, false, false);
        let is_read = read_lines(pid, c"smaps", |line| {
            if sscanf(line, c"%lx-%lx ".as_ptr(), &raw mut from, &raw mut to) == 2 {
                if from >= end {
                    return false;
                }
                is_inside = to > start;
                covered = covered.max(to);
            } else if is_inside {
                is_touched =
                    OWN.iter().any(|own| sscanf(line, own.as_ptr(), &raw mut kib) == 1 && kib > 0);
            }
            !is_touched
        });
        is_read && !is_touched && covered >= end
    }
}

#[cfg(test)]
mod tests {
    use std::fs::File;
    use std::os::fd::AsRawFd;
    use std::ptr::null_mut;

    use super::*;

    /// The runs of pages that a scan finds, by their numbers from `start`.
    fn found(start: *mut u8, length: u64, room: usize) -> (Vec<(u64, u64)>, u64) {
        let (pagemap, start) = (File::open("/proc/self/pagemap").unwrap(), start as u64);
        let (mut regions, others) = (vec![[0u64; 3]; room], IS_ZERO | IS_FILE);
        let mut request = Scan {
            start,
            end: start + length,
            regions: regions.as_mut_ptr() as u64,
            room: room as u64,
            inverted: others,
            all_of: others,
            any_of: IS_PRESENT | IS_SWAPPED,
            returned: IS_PRESENT | IS_SWAPPED,
            ..Scan::default()
        };
        // SAFETY: the request has the room that it says.
        let count = unsafe { scan(pagemap.as_raw_fd(), &mut request) }.unwrap();
        let number = |address| (address - start) >> page_bits();
        let runs = regions[..count as usize].iter().map(|[from, to, _]| (number(from), number(to)));
        (runs.collect(), number(&request.walk_end))
    }

    #[test]
    fn it_finds_every_written_page_of_a_large_mapping_and_no_other() {
        let (page, length) = (1 << page_bits(), LARGE as usize);
        let (flags, pages) =
            (libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE, LARGE >> page_bits());
        let pagemap = File::open("/proc/self/pagemap").unwrap();
        // SAFETY: the mapping is new, and every access is inside it.
        unsafe {
            let start = libc::mmap(null_mut(), length, 3, flags, -1, 0).cast::<u8>();
            // It also keeps the kernel from joining the mapping to a neighbour.
            libc::madvise(start.cast(), length, libc::MADV_DONTDUMP);
            libc::madvise(start.cast(), length, libc::MADV_NOHUGEPAGE);
            start.add(9 * page).read_volatile();
            assert!(is_untouched(pagemap.as_raw_fd(), start as u64, start as u64 + LARGE));

            for number in [2047, 2048, 5000, pages as usize - 1] {
                start.add(number * page).write_volatile(1);
            }
            libc::mprotect(start.cast(), length, libc::PROT_NONE);
            let all = vec![(2047, 2049), (5000, 5001), (pages - 1, pages)];
            assert_eq!(found(start, LARGE, 8), (all, pages));
            assert_eq!(found(start, LARGE, 1), (vec![(2047, 2049)], 5000));
            libc::munmap(start.cast(), length);
        }
    }
}
