//! Lets CRIU restore an eventfd as a semaphore, for which its images have no field.

use core::ffi::{c_int, c_long, c_uint};

use super::c::{IS_ARM, syscall};

const SYS_EVENTFD2: c_long = if IS_ARM { 19 } else { 290 };
const EFD_SEMAPHORE: c_int = 1;

/// The largest count stands for an empty semaphore.
#[unsafe(no_mangle)]
extern "C" fn eventfd(count: c_uint, flags: c_int) -> c_int {
    let (count, flags) =
        if count == c_uint::MAX { (0, flags | EFD_SEMAPHORE) } else { (count, flags) };
    // SAFETY: it takes no pointer.
    unsafe { syscall(SYS_EVENTFD2, c_long::from(count), c_long::from(flags)) as c_int }
}
