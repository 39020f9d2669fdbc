//! Before a dump, CRIU enters the container's user namespace to see whether that owns the others,
//! which it opens through PID 1. But a restored process has its memory from outside that namespace,
//! so nobody inside may look at one that has dropped root, as memcached and mosquitto do. The
//! runner has made the namespaces and knows their owner, so the check is made from outside.

use core::ffi::{c_int, c_long};

use super::c::{IS_ARM, syscall};

const SYS_SETNS: c_long = if IS_ARM { 268 } else { 308 };
const SYS_PRCTL: c_long = if IS_ARM { 167 } else { 157 };
const PR_GET_KEEPCAPS: c_long = 7;
const CLONE_NEWUSER: c_int = 0x1000_0000;

/// Of CRIU's children, only the one that checks has asked to keep its capabilities.
#[cfg_attr(not(clippy), unsafe(no_mangle))]
#[cfg_attr(clippy, allow(dead_code))]
extern "C" fn setns(fd: c_int, kind: c_int) -> c_int {
    // SAFETY: neither takes a pointer.
    unsafe {
        if kind == CLONE_NEWUSER && syscall(SYS_PRCTL, PR_GET_KEEPCAPS) == 1 {
            return 0;
        }
        syscall(SYS_SETNS, c_long::from(fd), c_long::from(kind)) as c_int
    }
}
