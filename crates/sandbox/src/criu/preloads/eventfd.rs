//! A library that lets CRIU restore an eventfd as a semaphore, for which its images have no field.
#![cfg_attr(not(clippy), no_std)]

use core::ffi::{c_int, c_long, c_uint};

#[cfg(target_arch = "x86_64")]
const SYS_EVENTFD2: c_long = 290;
#[cfg(target_arch = "aarch64")]
const SYS_EVENTFD2: c_long = 19;
const EFD_SEMAPHORE: c_int = 1;

unsafe extern "C" {
    fn syscall(number: c_long, ...) -> c_long;
}

/// The largest count stands for an empty semaphore.
#[cfg_attr(not(clippy), unsafe(no_mangle))]
#[cfg_attr(clippy, allow(dead_code))]
extern "C" fn eventfd(count: c_uint, flags: c_int) -> c_int {
    let (count, flags) =
        if count == c_uint::MAX { (0, flags | EFD_SEMAPHORE) } else { (count, flags) };
    // SAFETY: it takes no pointer.
    unsafe { syscall(SYS_EVENTFD2, c_long::from(count), c_long::from(flags)) as c_int }
}

#[cfg(not(clippy))]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    loop {}
}
