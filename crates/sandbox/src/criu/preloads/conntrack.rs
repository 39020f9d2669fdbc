//! Spares each dump two walks through the whole host's table of tracked connections, during which no
//! other dump gets on. A container that is snapshotted has no firewall rules, and so no entries.

use core::ffi::{c_int, c_long};

use super::c::{IS_ARM, syscall};

const SYS_SENDMSG: c_long = if IS_ARM { 211 } else { 46 };
const AF_NETLINK: u16 = 16;
/// The requests for the two tables. The second is small.
const LIST_CONNECTIONS: u16 = 0x101;
const LIST_EXPECTATIONS: u16 = 0x201;
/// A `struct nlmsghdr` and a `struct nfgenmsg`.
type Request = [u16; 10];

/// The start of a `struct msghdr`.
#[repr(C)]
struct Header {
    address: *const u16,
    address_length: u32,
    parts: *const [usize; 2],
    count: usize,
}

#[cfg_attr(not(clippy), unsafe(no_mangle))]
#[cfg_attr(clippy, allow(dead_code))]
unsafe extern "C" fn sendmsg(fd: c_int, header: *const Header, flags: c_int) -> isize {
    // SAFETY: the header says how long the address and each part is. The request is CRIU's local.
    unsafe {
        let Header { address, address_length, parts, count } = *header;
        if !address.is_null() && address_length >= 2 && *address == AF_NETLINK && count == 1 {
            let [start, length] = *parts;
            let request = start as *mut Request;
            if length == size_of::<Request>() && (*request)[2] == LIST_CONNECTIONS {
                (*request)[2] = LIST_EXPECTATIONS;
            }
        }
        syscall(SYS_SENDMSG, c_long::from(fd), header, c_long::from(flags)) as isize
    }
}
