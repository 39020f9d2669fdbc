//! Makes a donor of CRIU.

use core::ffi::{c_char, c_int, c_long, c_void};
use core::ptr::null;

use super::c::{_exit, IS_ARM, close, madvise, pread, syscall, write};
use super::{bequest, lineage, moves, order};

const SYS_MMAP: c_long = if IS_ARM { 222 } else { 9 };
const SYS_CLONE3: c_long = 435;
const MAP_FIXED_NOREPLACE: c_int = 0x10_0000;
const MADV_DONTNEED: c_int = 4;
const MADV_COLLAPSE: c_int = 25;
const MS_BIND: u64 = 0x1000;
const CLONE_PARENT: u64 = 0x8000;
const CLONE_NEWNS: u64 = 0x2_0000;
const CLONE_INTO_CGROUP: u64 = 1 << 33;
const PAGE: usize = 4096;
/// Small enough to stay in a core's cache.
const BUFFER: usize = 16 * PAGE;

unsafe extern "C" {
    fn dlsym(handle: isize, name: *const c_char) -> Option<unsafe extern "C" fn() -> c_int>;
    fn recvmsg(fd: c_int, header: *mut Header, flags: c_int) -> isize;
    fn mount(
        from: *const c_char,
        to: *const c_char,
        kind: *const c_char,
        flags: u64,
        data: *const c_void,
    ) -> c_int;
    fn setns(fd: c_int, kind: c_int) -> c_int;
    fn dup2(from: c_int, to: c_int) -> c_int;
    fn setsid() -> c_int;
    fn process_vm_readv(
        pid: c_int,
        to: *const [u64; 2],
        to_count: usize,
        from: *const [u64; 2],
        from_count: usize,
        flags: usize,
    ) -> isize;
    fn memcmp(a: *const c_void, b: *const c_void, length: usize) -> c_int;
}

/// `struct msghdr`.
#[repr(C)]
struct Header {
    name: [usize; 2],
    parts: *mut [usize; 2],
    count: usize,
    control: *mut Rights,
    control_length: usize,
    flags: c_int,
}

/// `struct cmsghdr`, with the descriptors that follow it.
#[repr(C)]
struct Rights {
    header: [usize; 2],
    fds: [c_int; 5],
}

type Message = [[u64; 4]; order::MOST];

#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: unsafe extern "C" fn(c_int, *const *mut c_char, *const *mut c_char) = serve;

/// Returns only in a child, which goes on into CRIU's `main`.
unsafe extern "C" fn serve(_: c_int, _: *const *mut c_char, environment: *const *mut c_char) {
    // SAFETY: this is the only thread. The runner makes LD_PRELOAD the first variable, maps memory
    // before it names it in another order, and ends a path with a zero byte. Every other pointer
    // is to a local.
    unsafe {
        // The programs that CRIU starts are not to be donors.
        **environment = b'_' as c_char;
        let (mut source, mut message) = ([-1; 2], [[0; 4]; order::MOST]);
        loop {
            let (count, fds) = receive(&mut message);
            if message[0][0] == order::FORK {
                if start_criu(fds, message[1..].as_ptr().cast()) {
                    return lineage::prepare();
                }
                continue;
            }
            message.iter().take(count).for_each(|&order| obey(order, fds[0], &mut source));
        }
    }
}

/// `source` has the open file, and the id that came with it.
unsafe fn obey([kind, address, length, detail]: [u64; 4], brought: c_int, source: &mut [c_int; 2]) {
    let [file, process] = source;
    let (start, size) = (address as *mut c_void, length as usize);
    // SAFETY: the runner names only memory that it has had mapped.
    unsafe {
        match kind {
            order::MAP => {
                let flags = (detail >> 32) as c_int | MAP_FIXED_NOREPLACE;
                require(mmap(start, size, detail as c_int, flags, -1, 0) == start);
                bequest::note_mapped(start as usize, size);
            }
            order::COLLAPSE => {
                // The kernel collapses nothing that is wholly untouched.
                for block in 0..size / order::HUGE_PAGE as usize {
                    start.cast::<u8>().add(block * order::HUGE_PAGE as usize).write_volatile(0);
                }
                madvise(start, size, MADV_COLLAPSE);
            }
            order::OPEN => {
                close(core::mem::replace(file, brought));
                *process = detail as c_int;
            }
            order::PULL => {
                let (to, from) = ([address, length], [detail, length]);
                require(process_vm_readv(*process, &to, 1, &from, 1, 0) == size as isize);
            }
            order::READ => require(pread(*file, start, size, detail as i64) == size as isize),
            order::UPDATE => update(*file, start, size, detail as i64),
            order::DISCARD => require(madvise(start, size, MADV_DONTNEED) == 0),
            order::FINISH => {
                close(core::mem::replace(file, -1));
                answer(0);
            }
            order::BRANCH => {
                match clone(0, 0) {
                    0 => require(dup2(brought, order::SOCKET) >= 0),
                    pid => answer(pid),
                }
                close(brought);
            }
            _ => _exit(1),
        }
    }
}

unsafe fn update(file: c_int, start: *mut c_void, size: usize, offset: i64) {
    static mut READ: [u8; BUFFER] = [0; BUFFER];
    let (buffer, mut done) = ((&raw mut READ).cast::<c_void>(), 0);
    // SAFETY: the caller vouches for its whole pages, and no part is larger than the buffer.
    unsafe {
        while done < size {
            let part = BUFFER.min(size - done);
            require(pread(file, buffer, part, offset + done as i64) == part as isize);
            for at in (0..part / PAGE).map(|page| page * PAGE) {
                let (from, to) = (buffer.add(at), start.add(done + at));
                if memcmp(from, to, PAGE) != 0 {
                    to.cast::<[u8; PAGE]>().copy_from_nonoverlapping(from.cast(), 1);
                }
            }
            done += part;
        }
    }
}

/// Gives the count of its orders, and the descriptors that came with it.
fn receive(message: &mut Message) -> (usize, [c_int; 5]) {
    let mut part = [(&raw mut *message) as usize, size_of::<Message>()];
    let mut rights = Rights { header: [0; 2], fds: [-1; 5] };
    let mut header = Header {
        name: [0; 2],
        parts: &mut part,
        count: 1,
        control: &mut rights,
        control_length: size_of::<Rights>(),
        flags: 0,
    };
    // SAFETY: the header gives the true size of both buffers.
    let count = unsafe { recvmsg(order::SOCKET, &mut header, 0) } / size_of::<[u64; 4]>() as isize;
    require(count > 0 && header.flags == 0);
    (count as usize, rights.fds)
}

fn answer(pid: c_int) {
    // SAFETY: the pointer is to a local.
    unsafe { write(order::SOCKET, (&raw const pid).cast(), size_of_val(&pid)) };
}

/// Forks. The child is the runner's.
fn clone(flags: u64, cgroup: c_int) -> c_int {
    // The kernel's `struct clone_args`.
    let mut args = [0u64; 11];
    (args[0], args[10]) = (CLONE_PARENT | flags, cgroup as u64);
    // SAFETY: without CLONE_VM this is a fork, of a process with one thread.
    let pid = unsafe { syscall(SYS_CLONE3, &raw const args, size_of_val(&args)) } as c_int;
    require(pid >= 0);
    pid
}

/// Says whether this is the child, which starts as any other CRIU does.
unsafe fn start_criu(fds: [c_int; 5], root: *const c_char) -> bool {
    let [notes, log, rpc, cgroup, network] = fds;
    let pid = clone(CLONE_NEWNS | CLONE_INTO_CGROUP, cgroup);
    // SAFETY: `root` is a C string.
    unsafe {
        if pid == 0 {
            require(setsid() >= 0 && setns(network, 0) == 0);
            require(mount(root, root, null(), MS_BIND, null()) == 0);
            require(dup2(notes, 0) >= 0);
            require(dup2(log, 1) >= 0 && dup2(log, 2) >= 0 && dup2(rpc, order::SOCKET) >= 0);
        } else {
            answer(pid);
        }
        for fd in fds {
            close(fd);
        }
        pid == 0
    }
}

/// CRIU makes its helpers through this, and no process that it restores.
#[cfg_attr(not(clippy), unsafe(no_mangle))]
#[cfg_attr(clippy, allow(dead_code))]
unsafe extern "C" fn fork() -> c_int {
    const NEXT_LIBRARY: isize = -1;
    // SAFETY: it is the caller's own call.
    bequest::to_helper(|| unsafe {
        dlsym(NEXT_LIBRARY, c"fork".as_ptr()).map_or(-1, |it| it()).into()
    }) as c_int
}

/// Moves the donor's memory into place where the images ask for it, and else is the usual call.
#[unsafe(no_mangle)]
unsafe extern "C" fn mmap(
    at: *mut c_void,
    length: usize,
    protection: c_int,
    flags: c_int,
    fd: c_int,
    offset: u64,
) -> *mut c_void {
    // SAFETY: the caller gives up what is at `at`. Nothing in CRIU refers to the donor's memory.
    unsafe {
        if fd == -1 && offset % 4096 == order::MARK && !at.is_null() {
            bequest::note_moved(at as usize, length);
            moves::begin((offset - order::MARK) as usize, at as usize, length);
            return at;
        }
        moves::finish();
        let [protection, flags, fd] = [protection, flags, fd].map(c_long::from);
        syscall(SYS_MMAP, at, length, protection, flags, fd, offset) as *mut c_void
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mmap64(
    at: *mut c_void,
    length: usize,
    protection: c_int,
    flags: c_int,
    fd: c_int,
    offset: u64,
) -> *mut c_void {
    // SAFETY: it is the same call.
    unsafe { mmap(at, length, protection, flags, fd, offset) }
}

fn require(condition: bool) {
    if !condition {
        // SAFETY: it has no requirements.
        unsafe { _exit(1) }
    }
}
