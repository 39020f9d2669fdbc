//! Libraries that change what CRIU does. The build script compiles each on its own, linked against
//! nothing, so that it loads beside any C library.

#[cfg(clippy)]
mod eventfd;
#[cfg(any(test, clippy))]
mod pagemap_scan;
#[cfg(clippy)]
mod ptrace;

use std::ffi::CStr;

macro_rules! library {
    ($name:literal) => {
        ($name, include_bytes!(concat!(env!("OUT_DIR"), "/", $name)))
    };
}

/// By their names in CRIU's /run, whose path has no space or colon for the loader to split it at.
pub const LIBRARIES: [(&str, &[u8]); 4] = [
    library!("donor.so"),
    library!("eventfd.so"),
    library!("pagemap_scan.so"),
    library!("ptrace.so"),
];

/// Also for the probe, which tells dumps what the kernel can do.
pub const FOR_DUMP: &CStr = c"LD_PRELOAD=/run/pagemap_scan.so:/run/ptrace.so";
pub const FOR_RESTORE: &CStr = c"LD_PRELOAD=/run/eventfd.so";
pub const FOR_DONOR: &CStr = c"LD_PRELOAD=/run/donor.so:/run/eventfd.so";
