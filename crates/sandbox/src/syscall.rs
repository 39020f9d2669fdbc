//! The result of a system call that has no safe wrapper.

use std::io;

/// Only a negative number is a failure. What a success gives differs between kernels: on 6.1 and
/// 6.12, `BTRFS_IOC_GET_SUBVOL_INFO` gives 1.
pub fn checked(result: libc::c_int) -> io::Result<libc::c_int> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}
