//! The system calls that tell or take a time. In a fork that has a clock of its own, a filter
//! stops them for the runner to translate.

use std::time::Duration;

use libc::{BPF_JMP, BPF_JSET, sock_filter};

use crate::bpf::{equals, give, jump, load, step};

/// As the sixth argument, it lets `clock_gettime` through to the kernel's own time.
pub const PASS: u32 = 0x666f_726b;

/// The numbers of x86-64, the only processor on which the clock can be moved.
pub mod number {
    pub const STAT: i64 = 4;
    pub const FSTAT: i64 = 5;
    pub const LSTAT: i64 = 6;
    pub const GETTIMEOFDAY: i64 = 96;
    pub const UTIME: i64 = 132;
    pub const TIME: i64 = 201;
    pub const FUTEX: i64 = 202;
    pub const TIMER_SETTIME: i64 = 223;
    pub const CLOCK_GETTIME: i64 = 228;
    pub const CLOCK_NANOSLEEP: i64 = 230;
    pub const UTIMES: i64 = 235;
    pub const MQ_TIMEDSEND: i64 = 242;
    pub const MQ_TIMEDRECEIVE: i64 = 243;
    pub const FUTIMESAT: i64 = 261;
    pub const NEWFSTATAT: i64 = 262;
    pub const UTIMENSAT: i64 = 280;
    pub const TIMERFD_SETTIME: i64 = 286;
    pub const STATX: i64 = 332;
    pub const FUTEX_WAITV: i64 = 449;
    pub const FUTEX_WAIT: i64 = 455;
}

/// The commands of `futex` whose fourth argument is a deadline.
pub const FUTEX_WITH_DEADLINE: [i32; 4] = [
    libc::FUTEX_WAIT_BITSET,
    libc::FUTEX_WAIT_REQUEUE_PI,
    libc::FUTEX_LOCK_PI,
    libc::FUTEX_LOCK_PI2,
];

const X86_64: u32 = 0xc000_003e;

/// The kernel's time, whatever the fork's is.
pub fn real(clock: libc::clockid_t) -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    #[allow(unsafe_code)]
    // SAFETY: `time` outlives the call, which ignores its last four arguments.
    unsafe {
        libc::syscall(libc::SYS_clock_gettime, clock, &mut time, 0usize, 0usize, 0usize, PASS)
    };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// While no tracer is there, the calls that it stops fail with `ENOSYS`.
pub fn filter() -> Vec<sock_filter> {
    use number::*;
    let half = |place: usize, half: usize| {
        load(std::mem::offset_of!(libc::seccomp_data, args) + 8 * place + 4 * half)
    };
    let [allow, stop] = [libc::SECCOMP_RET_ALLOW, libc::SECCOMP_RET_TRACE].map(give);

    let if_given =
        |place| vec![half(place, 0), equals(0, 0, 3), half(place, 1), equals(0, 0, 1), allow, stop];
    let if_absolute = vec![half(1, 0), jump(BPF_JMP | BPF_JSET, 1, 1, 0), allow, stop];
    let command = step(libc::BPF_ALU | libc::BPF_AND, libc::FUTEX_CMD_MASK as u32);
    let commands = FUTEX_WITH_DEADLINE.iter().zip((1..=FUTEX_WITH_DEADLINE.len()).rev());
    let commands = commands.map(|(&command, skipped)| equals(command as u32, skipped, 0));
    let futex = [half(1, 0), command].into_iter().chain(commands).chain([allow]).chain(if_given(3));
    let mut rules = vec![
        (CLOCK_GETTIME, vec![half(5, 0), equals(PASS, 0, 1), allow, stop]),
        (FUTEX, futex.collect()),
        (FUTEX_WAITV, if_given(3)),
    ];
    rules.extend([FUTEX_WAIT, MQ_TIMEDSEND, MQ_TIMEDRECEIVE].map(|call| (call, if_given(4))));
    rules.extend([UTIME, UTIMES].map(|call| (call, if_given(1))));
    rules.extend([FUTIMESAT, UTIMENSAT].map(|call| (call, if_given(2))));
    let timers = [CLOCK_NANOSLEEP, TIMER_SETTIME, TIMERFD_SETTIME];
    rules.extend(timers.map(|call| (call, if_absolute.clone())));
    let readers = [GETTIMEOFDAY, TIME, STAT, FSTAT, LSTAT, NEWFSTATAT, STATX];
    rules.extend(readers.map(|call| (call, vec![stop])));

    let mut filter = vec![
        load(std::mem::offset_of!(libc::seccomp_data, arch)),
        equals(X86_64, 1, 0),
        allow,
        load(std::mem::offset_of!(libc::seccomp_data, nr)),
    ];
    for (call, rule) in rules {
        filter.push(equals(call as u32, 0, rule.len()));
        filter.extend(rule);
    }
    filter.push(allow);
    filter
}
