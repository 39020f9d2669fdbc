//! What no process in a container may do.

use std::io;

use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W, sock_filter, sock_fprog};
use rustix::thread::{CapabilitySet, remove_capability_from_bounding_set};

/// Docker's default capabilities.
const KEPT: [CapabilitySet; 14] = [
    CapabilitySet::AUDIT_WRITE,
    CapabilitySet::CHOWN,
    CapabilitySet::DAC_OVERRIDE,
    CapabilitySet::FOWNER,
    CapabilitySet::FSETID,
    CapabilitySet::KILL,
    CapabilitySet::MKNOD,
    CapabilitySet::NET_BIND_SERVICE,
    CapabilitySet::NET_RAW,
    CapabilitySet::SETFCAP,
    CapabilitySet::SETGID,
    CapabilitySet::SETPCAP,
    CapabilitySet::SETUID,
    CapabilitySet::SYS_CHROOT,
];

/// Calls whose state a snapshot can't hold. Told that the kernel lacks them, programs do without.
/// A protection key is the worst: the fork restores, then crashes at V8's next compile.
const ABSENT: [libc::c_long; 12] = [
    libc::SYS_io_uring_setup,
    libc::SYS_pkey_alloc,
    libc::SYS_add_key,
    libc::SYS_keyctl,
    libc::SYS_request_key,
    libc::SYS_bpf,
    libc::SYS_perf_event_open,
    libc::SYS_userfaultfd,
    libc::SYS_fanotify_init,
    libc::SYS_landlock_create_ruleset,
    libc::SYS_memfd_secret,
    SYS_MSEAL,
];
const SYS_MSEAL: libc::c_long = 462;

/// The same for single commands of a call: the call, the place of the argument, and its value.
const UNKNOWN: [(libc::c_long, usize, u32); 3] = [
    (libc::SYS_fcntl, 1, F_NOTIFY),
    (libc::SYS_prctl, 0, PR_SET_SYSCALL_USER_DISPATCH),
    (libc::SYS_prctl, 0, PR_SET_MDWE),
];
const F_NOTIFY: u32 = 1026;
const PR_SET_SYSCALL_USER_DISPATCH: u32 = 59;
const PR_SET_MDWE: u32 = 65;

#[cfg(target_arch = "x86_64")]
const AUDIT_ARCH: u32 = 0xc000_003e;
#[cfg(target_arch = "aarch64")]
const AUDIT_ARCH: u32 = 0xc000_00b7;

/// The capabilities are lost at the next `exec`.
pub fn confine() -> io::Result<()> {
    hide_system_calls()?;
    for capability in (0..64).map(|bit| CapabilitySet::from_bits_retain(1 << bit)) {
        if !KEPT.contains(&capability) {
            match remove_capability_from_bounding_set(capability) {
                // Past the last one that this kernel knows.
                Err(rustix::io::Errno::INVAL) => break,
                result => result?,
            }
        }
    }
    Ok(())
}

fn hide_system_calls() -> io::Result<()> {
    let op = |code: u32, k: u32, jt: usize, jf: usize| sock_filter {
        code: code as u16,
        jt: jt as u8,
        jf: jf as u8,
        k,
    };
    let load = |offset: usize| op(BPF_LD | BPF_W | BPF_ABS, offset as u32, 0, 0);
    let unless = |value: u32, skipped: usize| op(BPF_JMP | BPF_JEQ | BPF_K, value, 0, skipped);
    let fail = |error: i32| op(BPF_RET | BPF_K, libc::SECCOMP_RET_ERRNO | error as u32, 0, 0);
    let number = load(std::mem::offset_of!(libc::seccomp_data, nr));
    let mut rules = vec![number];
    for call in ABSENT {
        rules.extend([unless(call as u32, 1), fail(libc::ENOSYS)]);
    }
    for (call, place, value) in UNKNOWN {
        let argument = load(std::mem::offset_of!(libc::seccomp_data, args) + 8 * place);
        rules.extend([
            number,
            unless(call as u32, 3),
            argument,
            unless(value, 1),
            fail(libc::EINVAL),
        ]);
    }
    let machine = load(std::mem::offset_of!(libc::seccomp_data, arch));
    let mut filter = vec![machine, unless(AUDIT_ARCH, rules.len())];
    filter.extend(rules);
    filter.push(op(BPF_RET | BPF_K, libc::SECCOMP_RET_ALLOW, 0, 0));
    let program = sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
    // SAFETY: `program` describes `filter`, and both outlive the call, which copies them.
    match unsafe { libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &program) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}
