//! What no process in a container may do.

use std::io;

use forkspec_agent::bpf::{equals, give, load};
use forkspec_agent::options::{DEFAULT_CAPABILITIES, Rights};
use libc::{sock_filter, sock_fprog};
use rustix::thread::{
    CapabilitySet, CpuSet, remove_capability_from_bounding_set, sched_setaffinity, set_no_new_privs,
};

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

/// The agent needs the default capabilities to start others, whatever those are to have.
pub fn confine(rights: &Rights) -> io::Result<()> {
    hide_system_calls()?;
    keep_capabilities(DEFAULT_CAPABILITIES | rights.capabilities())
}

/// For a process that is about to change its user and run a program.
pub fn apply(rights: &Rights) -> io::Result<()> {
    for &(resource, soft, hard) in &rights.ulimits {
        let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: `limit` outlives both calls.
        unsafe {
            libc::getrlimit(resource.into(), &mut limit);
            // The runner has raised this one as far as the host lets it.
            limit.rlim_max = limit.rlim_max.min(hard);
            limit.rlim_cur = limit.rlim_max.min(soft);
            if libc::setrlimit(resource.into(), &limit) < 0 {
                return Err(io::Error::last_os_error());
            }
        }
    }
    let mut cpus = CpuSet::new();
    let numbers = rights.cpuset.iter().map(|&cpu| cpu as usize);
    numbers.filter(|&cpu| cpu < CpuSet::MAX_CPU).for_each(|cpu| cpus.set(cpu));
    // With none of these processors on the machine, it runs on all.
    let _ = sched_setaffinity(None, &cpus);
    if let Some(score) = rights.oom_score_adj {
        // Only the host's root may lower it.
        let _ = std::fs::write("/proc/self/oom_score_adj", score.to_string());
    }
    if rights.no_new_privileges {
        set_no_new_privs(true)?;
    }
    rights.capabilities.map_or(Ok(()), |_| keep_capabilities(rights.capabilities()))
}

/// The others are lost at the next `exec`.
fn keep_capabilities(kept: u64) -> io::Result<()> {
    for bit in (0..64).map(|number| 1 << number).filter(|bit| kept & bit == 0) {
        match remove_capability_from_bounding_set(CapabilitySet::from_bits_retain(bit)) {
            // Past the last one that this kernel knows.
            Err(rustix::io::Errno::INVAL) => break,
            result => result?,
        }
    }
    Ok(())
}

fn hide_system_calls() -> io::Result<()> {
    let unless = |value: u32, skipped: usize| equals(value, 0, skipped);
    let fail = |error: i32| give(libc::SECCOMP_RET_ERRNO | error as u32);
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
    filter.push(give(libc::SECCOMP_RET_ALLOW));
    add_filter(&mut filter)
}

pub fn add_filter(filter: &mut [sock_filter]) -> io::Result<()> {
    let program = sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
    // SAFETY: `program` describes `filter`, and both outlive the call, which copies them.
    match unsafe { libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &program) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}
