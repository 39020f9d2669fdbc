//! CRIU ends a `poll` with `EINTR`, in the live process too. Linux does that only to run a signal's
//! handler, so a program that has none may take it for a failure, as `tail -f` does. Such a
//! program is set to make the call again.

use std::io;
use std::os::unix::fs::FileExt;

use crate::kernel_state::inspect::{Process, Processes, Tracer};

/// In milliseconds. The wait starts afresh, which would make a longer one too late.
const LONGEST: i32 = 1000;
/// Under the stack's pointer, and past what a small function keeps there.
const SPARE_STACK: u64 = 128 + size_of::<libc::timespec>() as u64;

/// A thread's call, from /proc/PID/syscall.
struct Poll {
    number: i64,
    arguments: [u64; 3],
    stack: u64,
    next_instruction: u64,
}

pub fn prolong(processes: &Processes) -> io::Result<()> {
    let mut polls = Vec::new();
    for process in processes.iter().filter(|process| !process.has_handlers) {
        for thread in process.list("task")? {
            let call = process.read(&format!("task/{thread}/syscall"))?;
            polls.extend(Poll::parse(&call).map(|poll| (process, thread, poll)));
        }
    }
    if polls.is_empty() {
        return Ok(());
    }
    Tracer::hold(processes, |tracer| {
        polls.iter().try_for_each(|(process, thread, poll)| poll.repeat(process, *thread, tracer))
    })
}

impl Poll {
    /// A call that has been interrupted before shows as `restart_syscall`, so it goes by the
    /// arguments. Of the calls that the kernel resumes, no sleep and no futex has ones like these.
    fn parse(line: &str) -> Option<Self> {
        let (number, rest) = line.trim().split_once(' ')?;
        let word = |text: &str| u64::from_str_radix(text.strip_prefix("0x")?, 16).ok();
        let words: Vec<_> = rest.split(' ').map(word).collect::<Option<_>>()?;
        let [list, count, limit, _, _, _, stack, next_instruction] = words[..] else { return None };
        let number = number.parse().ok()?;
        let is_poll = ![libc::SYS_ppoll, libc::SYS_futex].contains(&number)
            && list > u16::MAX.into()
            && (1..libc::FUTEX_PRIVATE_FLAG as u64).contains(&count)
            && (number != libc::SYS_restart_syscall || count != libc::FUTEX_WAIT_BITSET as u64);
        let poll = Self { number, arguments: [list, count, limit], stack, next_instruction };
        (is_poll && limit as i32 <= LONGEST).then_some(poll)
    }

    fn repeat(&self, process: &Process, thread: i32, tracer: &Tracer) -> io::Result<()> {
        if !tracer.awaits_resumption(thread)? {
            return Ok(());
        }
        if self.number != libc::SYS_restart_syscall {
            return tracer.redirect(thread, self.next_instruction, self.number, &self.arguments);
        }
        // The call's own number is lost, and `ppoll` does the same.
        let [list, count, limit] = self.arguments;
        let mut time = 0;
        if let Ok(limit) = u64::try_from(limit as i32) {
            time = self.stack - SPARE_STACK;
            let words = [limit / 1000, limit % 1000 * 1_000_000].map(u64::to_ne_bytes);
            process.memory()?.write_all_at(words.as_flattened(), time)?;
        }
        tracer.redirect(thread, self.next_instruction, libc::SYS_ppoll, &[list, count, time, 0])
    }
}
