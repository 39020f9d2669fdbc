//! The result of a system call that has no safe wrapper.

use std::io;

/// Only a negative number is a failure. What a success gives differs between kernels: on 6.1 and
/// 6.12, `BTRFS_IOC_GET_SUBVOL_INFO` gives 1.
pub fn checked(result: libc::c_int) -> io::Result<libc::c_int> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

/// Makes a system call by its number. The arguments that aren't given are 0.
///
/// # Safety
///
/// They must be what the call takes, and each address must be good for what it does there.
pub unsafe fn call<const N: usize>(number: libc::c_long, given: [usize; N]) -> io::Result<usize> {
    let [a, b, c, d, e] = std::array::from_fn(|place| given.get(place).copied().unwrap_or(0));
    // SAFETY: the caller vouches for the arguments.
    usize::try_from(unsafe { libc::syscall(number, a, b, c, d, e) })
        .map_err(|_| io::Error::last_os_error())
}
