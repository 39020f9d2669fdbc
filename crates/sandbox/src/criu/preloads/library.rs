//! The root of each library. The build script says which.
#![no_std]
#![allow(dead_code)]

mod c;
#[cfg(library = "donor")]
mod donor;
#[cfg(any(library = "donor", library = "restore"))]
mod eventfd;
mod order;
#[cfg(library = "dump")]
mod pagemap_scan;
#[cfg(library = "dump")]
mod ptrace;

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    // SAFETY: it has no requirements.
    unsafe { c::_exit(1) }
}
