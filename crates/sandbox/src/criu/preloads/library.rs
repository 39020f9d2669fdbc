//! The root of each library. The build script says which.
#![no_std]
#![allow(dead_code)]

#[cfg(any(library = "donor", library = "restore"))]
mod bequest;
mod c;
#[cfg(library = "dump")]
mod conntrack;
#[cfg(library = "donor")]
mod donor;
#[cfg(any(library = "donor", library = "restore"))]
mod eventfd;
#[cfg(library = "dump")]
mod hidden_sockets;
#[cfg(any(library = "donor", library = "restore"))]
mod lineage;
#[cfg(any(library = "donor", library = "restore"))]
mod moves;
#[cfg(library = "dump")]
mod namespace_check;
mod noted;
mod notes;
mod order;
#[cfg(library = "dump")]
mod pagemap_scan;
#[cfg(library = "dump")]
mod ptrace;
#[cfg(library = "dump")]
mod withheld;

#[cfg(library = "restore")]
#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = lineage::prepare;

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    // SAFETY: it has no requirements.
    unsafe { c::_exit(1) }
}
