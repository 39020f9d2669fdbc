//! Gives restored processes what CRIU's images have no place for: descriptors from the runner,
//! another container's namespaces, a cgroup namespace, and an agent that `wait` doesn't see.

use core::arch::asm;
use core::ffi::{c_char, c_int, c_long};

use super::bequest;
use super::c::{__errno_location, _exit, IS_ARM, close};
use super::noted::{notes, pair};
use super::notes::Notes;

const SYS_DUP3: c_long = if IS_ARM { 24 } else { 292 };
const SYS_OPENAT: c_long = if IS_ARM { 56 } else { 257 };
const SYS_PIPE2: c_long = if IS_ARM { 59 } else { 293 };
const SYS_PWRITE: c_long = if IS_ARM { 68 } else { 18 };
const SYS_READ: c_long = if IS_ARM { 63 } else { 0 };
const SYS_SETNS: c_long = if IS_ARM { 268 } else { 308 };
const SYS_UNSHARE: c_long = if IS_ARM { 97 } else { 272 };
const SYS_WRITE: c_long = if IS_ARM { 64 } else { 1 };
const SYS_PIDFD_OPEN: c_long = 434;
const SYS_CLONE3: c_long = 435;
const SYS_PIDFD_GETFD: c_long = 438;
const CLONE_PARENT: u64 = 0x8000;
const CLONE_NEWCGROUP: c_long = 0x0200_0000;
const CLONE_NEWUSER: u64 = 0x1000_0000;
const CLONE_NEWNET: c_int = 0x4000_0000;

/// The start of the kernel's `struct clone_args`.
#[repr(C)]
struct CloneArgs {
    flags: u64,
    pointers: [u64; 3],
    exit_signal: u64,
    memory: [u64; 3],
    ids: *const c_int,
    id_count: u64,
}

// SAFETY: it holds only numbers.
static mut NOTES: Notes = unsafe { core::mem::zeroed() };

/// Comes before CRIU's `main`.
pub extern "C" fn prepare() {
    // SAFETY: this is the only thread, and no call takes a pointer.
    unsafe {
        let own @ Notes { runner, pairs, .. } = notes();
        NOTES = own;
        if pairs == 0 {
            return;
        }
        let runner = call(SYS_PIDFD_OPEN, runner.into(), 0, 0);
        for [theirs, ours] in (0..pairs).map(pair) {
            let fd = call(SYS_PIDFD_GETFD, runner, theirs.into(), 0);
            if call(SYS_DUP3, fd, ours.into(), 0) < 0 {
                _exit(1);
            }
            close(fd as c_int);
        }
        close(runner as c_int);
    }
}

/// CRIU makes each process through this.
#[cfg_attr(not(clippy), unsafe(no_mangle))]
#[cfg_attr(clippy, allow(dead_code))]
unsafe extern "C" fn syscall(
    number: c_long,
    a: c_long,
    b: c_long,
    c: c_long,
    d: c_long,
    e: c_long,
    f: c_long,
) -> c_long {
    // SAFETY: the caller vouches for the arguments. Those of `clone3` are CRIU's own local.
    unsafe {
        if number != SYS_CLONE3 || NOTES.agent == 0 || b < size_of::<CloneArgs>() as c_long {
            return raw(number, [a, b, c, d, e, f]);
        }
        let args = a as *mut CloneArgs;
        if (*args).flags & CLONE_NEWUSER == 0 {
            if (*args).id_count == 1 && *(*args).ids == NOTES.agent {
                (*args).exit_signal = 0;
            }
            return bequest::to_heir(|| call(number, a, b, 0));
        }
        let pid = if NOTES.user_namespace == 0 { call(number, a, b, 0) } else { share(args, b) };
        if pid == 0
            && NOTES.has_cgroup_namespace != 0
            && call(SYS_UNSHARE, CLONE_NEWCGROUP, 0, 0) < 0
        {
            _exit(1);
        }
        pid
    }
}

/// Makes the first process in the other container's user namespace, without whose rights it could
/// not repair a connection in that network. CRIU has to stay outside, so a helper goes in.
unsafe fn share(args: *mut CloneArgs, size: c_long) -> c_long {
    // SAFETY: each clone is a fork, of a process with one thread. The other pointers are to locals.
    unsafe {
        let (mut ends, mut pid): ([c_int; 2], c_long) = ([0; 2], -1);
        let sibling = CloneArgs { flags: CLONE_PARENT, ..core::mem::zeroed() };
        if call(SYS_PIPE2, &raw mut ends as c_long, 0, 0) < 0 {
            return -1;
        }
        let helper = call(SYS_CLONE3, &raw const sibling as c_long, 80, 0) as c_int;
        if helper == 0 {
            (*args).flags &= !CLONE_NEWUSER;
            if call(SYS_SETNS, NOTES.user_namespace.into(), 0, 0) == 0 {
                pid = call(SYS_CLONE3, args as c_long, size, 0);
            }
            if pid != 0 {
                call(SYS_WRITE, ends[1].into(), &raw const pid as c_long, 8);
                _exit(0);
            }
        }
        close(ends[1]);
        if helper > 0 {
            raw(SYS_PWRITE, [0, &raw const helper as c_long, 4, 0, 0, 0]);
            call(SYS_READ, ends[0].into(), &raw mut pid as c_long, 8);
        }
        close(ends[0]);
        pid
    }
}

#[cfg_attr(not(clippy), unsafe(no_mangle))]
#[cfg_attr(clippy, allow(dead_code))]
unsafe extern "C" fn unshare(flags: c_int) -> c_int {
    // SAFETY: neither call takes a pointer.
    unsafe {
        match NOTES.net_namespace {
            shared if shared != 0 && flags == CLONE_NEWNET => {
                call(SYS_SETNS, shared.into(), 0, 0) as c_int
            }
            _ => call(SYS_UNSHARE, flags.into(), 0, 0) as c_int,
        }
    }
}

/// A user namespace that is shared has its ids mapped already.
#[cfg_attr(not(clippy), unsafe(no_mangle))]
#[cfg_attr(clippy, allow(dead_code))]
unsafe extern "C" fn openat64(at: c_int, path: *const c_char, flags: c_int, mode: u32) -> c_int {
    // SAFETY: `path` is a C string, which is read no further than its first difference.
    unsafe {
        let is = |name: &[u8]| name.iter().zip(0..).all(|(&byte, n)| *path.add(n) as u8 == byte);
        let is_mapped = NOTES.user_namespace != 0 && (is(b"uid_map\0") || is(b"gid_map\0"));
        let path = if is_mapped { c"/dev/null".as_ptr() } else { path };
        raw(SYS_OPENAT, [at.into(), path as c_long, flags.into(), mode.into(), 0, 0]) as c_int
    }
}

unsafe fn call(number: c_long, a: c_long, b: c_long, c: c_long) -> c_long {
    // SAFETY: the caller vouches for the arguments.
    unsafe { raw(number, [a, b, c, 0, 0, 0]) }
}

/// What the C library's `syscall` does, which can't be reached from here.
unsafe fn raw(number: c_long, [a, b, c, d, e, f]: [c_long; 6]) -> c_long {
    let result: c_long;
    // SAFETY: the caller vouches for the arguments.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        asm!(
            "syscall", inlateout("rax") number => result, in("rdi") a, in("rsi") b, in("rdx") c,
            in("r10") d, in("r8") e, in("r9") f, lateout("rcx") _, lateout("r11") _,
        );
        #[cfg(target_arch = "aarch64")]
        asm!(
            "svc 0", in("x8") number, inlateout("x0") a => result, in("x1") b, in("x2") c,
            in("x3") d, in("x4") e, in("x5") f,
        );
        if (-4095..0).contains(&result) {
            *__errno_location() = -result as c_int;
            return -1;
        }
    }
    result
}
