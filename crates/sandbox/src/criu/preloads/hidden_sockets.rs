//! Shows CRIU the Unix sockets that lead to another container as if they were not connected. It
//! would refuse them, and the runner saves them itself.

use core::ffi::{c_int, c_long};
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::c::{IS_ARM, syscall};
use super::noted::{notes, pair};

const SYS_RECVMSG: c_long = if IS_ARM { 212 } else { 47 };
const SYS_GETSOCKOPT: c_long = if IS_ARM { 209 } else { 55 };
const MSG_PEEK: c_int = 2;
const SOCK_DIAG_BY_FAMILY: u16 = 20;
const AF_UNIX: u8 = 1;
const TCP_CLOSE: u8 = 7;

/// How many of them CRIU has been shown.
static SHOWN: AtomicU32 = AtomicU32::new(0);

/// The start of a `struct msghdr`.
#[repr(C)]
struct Header {
    name: [usize; 2],
    parts: *const [usize; 2],
}

/// A `struct nlmsghdr` with a `struct unix_diag_msg`, and room for how the socket is shut down.
#[repr(C)]
#[derive(Clone, Copy)]
struct Entry {
    length: u32,
    kind: u16,
    flags: u16,
    sender: [u32; 2],
    /// Its family, type and state.
    sort: [u8; 4],
    inode: u32,
    cookie: [u32; 2],
    attribute: [u16; 4],
}

/// Puts one made-up entry for each ahead of the kernel's list of Unix sockets, and takes the real
/// ones out of it.
#[cfg_attr(not(clippy), unsafe(no_mangle))]
#[cfg_attr(clippy, allow(dead_code))]
unsafe extern "C" fn recvmsg(fd: c_int, header: *mut Header, flags: c_int) -> isize {
    // SAFETY: CRIU reads such a list into one aligned buffer that holds many entries. No entry is
    // touched beyond the length that the kernel has given.
    unsafe {
        let receive = |flags| syscall(SYS_RECVMSG, c_long::from(fd), header, c_long::from(flags));
        let count = notes().pairs;
        if count == 0 || !lists_sockets(fd) {
            return receive(flags) as isize;
        }
        let (start, shown) = ((*(*header).parts)[0] as *mut u8, SHOWN.load(Relaxed));
        let is_unix =
            |entry: *mut Entry| (*entry).kind == SOCK_DIAG_BY_FAMILY && (*entry).sort[0] == AF_UNIX;
        let first = start.cast::<Entry>();
        if shown < count && receive(flags | MSG_PEEK) >= 32 && is_unix(first) {
            let ([inode, kind], length) = (pair(shown), size_of::<Entry>() as u32);
            let (sort, not_shut_down) = ([AF_UNIX, kind as u8, TCP_CLOSE, 0], [5, 6, 0, 0]);
            *first = Entry { length, sort, inode, attribute: not_shut_down, ..*first };
            SHOWN.store(shown + 1, Relaxed);
            return length as isize;
        }
        let (length, mut at) = (receive(flags) as isize, 0);
        while at + 32 <= length {
            let entry = start.offset(at).cast::<Entry>();
            if is_unix(entry) && (0..count).any(|index| pair(index)[0] == (*entry).inode) {
                // CRIU skips what doesn't answer its own request.
                (*entry).sender[0] = 0;
            }
            at += ((*entry).length.max(16) as isize + 3) & !3;
        }
        length
    }
}

fn lists_sockets(fd: c_int) -> bool {
    const SO_PROTOCOL: c_long = 38;
    const SO_DOMAIN: c_long = 39;
    let option = |name: c_long| {
        let (mut value, mut length, level): (c_int, u32, c_long) = (0, 4, 1);
        // SAFETY: `value` has `length` bytes.
        unsafe {
            syscall(SYS_GETSOCKOPT, c_long::from(fd), level, name, &raw mut value, &raw mut length)
        };
        value
    };
    // AF_NETLINK and NETLINK_SOCK_DIAG.
    option(SO_DOMAIN) == 16 && option(SO_PROTOCOL) == 4
}
