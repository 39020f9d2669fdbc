//! What the libraries need of whichever C library CRIU has.

use core::ffi::{CStr, c_char, c_int, c_long, c_void};
use core::ptr::null_mut;

pub const IS_ARM: bool = cfg!(target_arch = "aarch64");

unsafe extern "C" {
    pub fn syscall(number: c_long, ...) -> c_long;
    pub fn __errno_location() -> *mut c_int;
    pub fn _exit(code: c_int) -> !;
    pub fn close(fd: c_int) -> c_int;
    pub fn madvise(address: *mut c_void, length: usize, advice: c_int) -> c_int;
    pub fn pread(fd: c_int, into: *mut c_void, length: usize, offset: i64) -> isize;
    pub fn write(fd: c_int, from: *const c_void, length: usize) -> isize;
    pub fn snprintf(into: *mut c_char, length: usize, format: *const c_char, ...) -> c_int;
    pub fn sscanf(text: *const c_char, format: *const c_char, ...) -> c_int;
    fn fopen(path: *const c_char, mode: *const c_char) -> *mut c_void;
    fn getline(line: *mut *mut c_char, room: *mut usize, file: *mut c_void) -> isize;
    fn feof(file: *mut c_void) -> c_int;
    fn fclose(file: *mut c_void) -> c_int;
    fn free(memory: *mut c_void);
}

/// Gives `goes_on` the lines of /proc/PID/NAME until it says no. False if they can't be read.
pub fn read_lines(pid: c_int, name: &CStr, mut goes_on: impl FnMut(*const c_char) -> bool) -> bool {
    let (mut path, mut line, mut room) = ([0; 64], null_mut(), 0);
    // SAFETY: each buffer ends in a zero byte, and the format matches its arguments.
    unsafe {
        snprintf(path.as_mut_ptr(), path.len(), c"/proc/%d/%s".as_ptr(), pid, name.as_ptr());
        let file = fopen(path.as_ptr(), c"re".as_ptr());
        if file.is_null() {
            return false;
        }
        let mut has_stopped = false;
        while !has_stopped && getline(&raw mut line, &raw mut room, file) > 0 {
            has_stopped = !goes_on(line);
        }
        let is_read = has_stopped || feof(file) != 0;
        free(line.cast());
        fclose(file);
        is_read
    }
}
