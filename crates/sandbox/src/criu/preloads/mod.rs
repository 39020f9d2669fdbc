//! Libraries that change what CRIU does. The build script compiles each from `library.rs`, linked
//! against nothing, so that it loads beside any C library. So nothing in them may panic.

#[cfg(clippy)]
mod bequest;
#[cfg(any(test, clippy))]
#[cfg_attr(test, allow(dead_code))]
mod c;
#[cfg(clippy)]
mod conntrack;
#[cfg(clippy)]
mod donor;
#[cfg(clippy)]
mod eventfd;
#[cfg(clippy)]
mod hidden_sockets;
#[cfg(clippy)]
mod lineage;
#[cfg(clippy)]
mod moves;
#[cfg(clippy)]
mod namespace_check;
#[cfg(clippy)]
mod noted;
pub mod notes;
pub mod order;
#[cfg(any(test, clippy))]
mod pagemap_scan;
#[cfg(clippy)]
mod ptrace;
#[cfg(clippy)]
mod withheld;

use std::ffi::CStr;

/// By their names in CRIU's /run, whose path has no space or colon for the loader to split it at.
pub const LIBRARIES: [(&str, &[u8]); 3] = [
    ("donor.so", include_bytes!(concat!(env!("OUT_DIR"), "/donor.so"))),
    ("dump.so", include_bytes!(concat!(env!("OUT_DIR"), "/dump.so"))),
    ("restore.so", include_bytes!(concat!(env!("OUT_DIR"), "/restore.so"))),
];

/// Also for the probe, which tells dumps what the kernel can do.
pub const FOR_DUMP: &CStr = c"LD_PRELOAD=/run/dump.so";
pub const FOR_RESTORE: &CStr = c"LD_PRELOAD=/run/restore.so";
pub const FOR_DONOR: &CStr = c"LD_PRELOAD=/run/donor.so";
