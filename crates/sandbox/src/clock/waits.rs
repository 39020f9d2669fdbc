//! What a move of the clock does to the call that a stopped thread was waiting in.
//!
//! The kernel doesn't say how much is left of most waits. So one that is no longer than the
//! advance ends, and a longer one is woken in a way that makes its program look at the clock.

use std::io;

use forkspec_agent::clock::number::{CLOCK_NANOSLEEP, FUTEX};

use super::calls::{Kind, deadline_of, read_time};
use super::shift::{Nanoseconds, Shift, join, split};
use crate::system::ptrace::{
    ERESTART_RESTARTBLOCK, ERESTARTNOHAND, Registers, read_words, write_words,
};

const POLL: i64 = 7;
const SELECT: i64 = 23;
const NANOSLEEP: i64 = 35;
const RT_SIGTIMEDWAIT: i64 = 128;
/// Stands for any call that has been interrupted before.
const RESTART_SYSCALL: i64 = 219;
const SEMTIMEDOP: i64 = 220;
const EPOLL_WAIT: i64 = 232;
const PSELECT6: i64 = 270;
const PPOLL: i64 = 271;
const EPOLL_PWAIT: i64 = 281;
const EPOLL_PWAIT2: i64 = 441;
/// Reads, writes and `accept` on a socket with a time limit, `semop` and `io_getevents`. A stop
/// ends them with `EINTR`, though they could start again.
const REPEATABLE: [i64; 12] = [0, 1, 19, 20, 43, 44, 45, 46, 47, 65, 208, 288];

const ERESTARTSYS: i64 = -512;
const INTERRUPTED: i64 = -libc::EINTR as i64;
const MILLISECOND: Nanoseconds = 1_000_000;

/// A move, as one thread is to see it.
pub struct Step {
    /// How long it is to have slept.
    pub slept: Nanoseconds,
    /// How far the wall clock is set, if that is all.
    pub set: Option<i64>,
    /// Only a program that handles signals expects `EINTR`.
    pub has_handlers: bool,
}

pub fn adjust(thread: i32, step: &Step, shift: &mut Shift) -> io::Result<()> {
    let mut registers = Registers::of(thread)?;
    let (result, arguments) = (registers.result(), registers.arguments());
    if result != INTERRUPTED && !(ERESTART_RESTARTBLOCK..=ERESTARTSYS).contains(&result) {
        return Ok(());
    }
    let number = match registers.number() {
        RESTART_SYSCALL => resumed_call(thread, arguments),
        number => number,
    };
    let new = if let Some((place, kind)) = deadline_of(number, arguments) {
        let deadline = read_time(thread, arguments[place]).filter(|_| kind == Kind::Wall);
        deadline.zip(step.set).into_iter().for_each(|(it, distance)| shift.keep(it, distance));
        (result == ERESTART_RESTARTBLOCK).then_some(ERESTARTNOHAND)
    } else if result == INTERRUPTED {
        after_interruption(thread, number, arguments, step.slept)
    } else if step.slept > 0 {
        shorten(thread, number, arguments, step)?
    } else {
        None
    };
    let Some(new) = new else { return Ok(()) };
    registers.set_number(number);
    registers.set_result(new);
    registers.put(thread)
}

/// For the calls that a stop has ended. Gives the result that they are to have instead.
fn after_interruption(
    thread: i32,
    number: i64,
    arguments: [u64; 6],
    slept: Nanoseconds,
) -> Option<i64> {
    let (limit, at_the_limit) = match number {
        EPOLL_WAIT | EPOLL_PWAIT => (milliseconds(arguments[3]), 0),
        EPOLL_PWAIT2 => (read_time(thread, arguments[3]), 0),
        RT_SIGTIMEDWAIT => (read_time(thread, arguments[2]), -libc::EAGAIN),
        SEMTIMEDOP => (read_time(thread, arguments[3]), -libc::EAGAIN),
        _ => return REPEATABLE.contains(&number).then_some(ERESTARTNOHAND),
    };
    limit.map_or(Some(ERESTARTNOHAND), |limit| (limit <= slept).then_some(at_the_limit.into()))
}

/// For the calls that would go on. Gives the result that they are to have, if another.
fn shorten(thread: i32, number: i64, given: [u64; 6], step: &Step) -> io::Result<Option<i64>> {
    let &Step { slept, has_handlers, .. } = step;
    // The kernel has stored what is left of these, and starts them again with that.
    let take_from = |at: u64, unit: i64| {
        let Ok([seconds, part]) = read_words(thread, at) else { return Ok(None) };
        let [seconds, part] = split((join([seconds, part * unit]) - slept).max(0));
        write_words(thread, at, &mut [seconds, part / unit]).map(|()| None)
    };
    let sleep = |asked: u64, left: u64| {
        Ok(match read_time(thread, if left == 0 { asked } else { left }) {
            Some(time) if time <= slept => Some(0),
            _ if left == 0 => None,
            _ if left == asked => take_from(left, 1)?.or(Some(ERESTARTNOHAND)),
            // A caller that asks for the rest in a second place goes on by itself.
            _ => take_from(left, 1)?.or(Some(INTERRUPTED)),
        })
    };
    match number {
        SELECT => take_from(given[4], 1000),
        PSELECT6 => take_from(given[4], 1),
        PPOLL => take_from(given[2], 1),
        NANOSLEEP => sleep(given[0], given[1]),
        CLOCK_NANOSLEEP if Kind::of(given[0]) != Kind::Other => sleep(given[2], given[3]),
        POLL => Ok(milliseconds(given[2]).and_then(|limit| match limit <= slept {
            true => Some(0),
            false => has_handlers.then_some(INTERRUPTED),
        })),
        // Any wait for a futex may end for no reason.
        FUTEX if given[1] as i32 & libc::FUTEX_CMD_MASK == libc::FUTEX_WAIT => {
            let end = |limit| if limit <= slept { -libc::ETIMEDOUT as i64 } else { 0 };
            Ok(read_time(thread, given[3]).map(end))
        }
        _ => Ok(None),
    }
}

/// Which of the four calls that the kernel resumes this is. Only its arguments are left to tell.
fn resumed_call(thread: i32, [first, second, third, fourth, _, sixth]: [u64; 6]) -> i64 {
    let is_time = |at: u64| read_time(thread, at).is_some();
    let is_futex = match second as i32 & libc::FUTEX_CMD_MASK {
        libc::FUTEX_WAIT => first != 0 && is_time(fourth),
        libc::FUTEX_WAIT_BITSET => is_time(fourth) && sixth as u32 == u32::MAX,
        _ => false,
    };
    // A `poll` of no descriptors has a zero in second place too, but then its limit.
    let has_limit = (1..=u32::MAX.into()).contains(&third) || third == u64::MAX;
    match second {
        _ if (first as u32) < 16 && second as u32 == 0 && is_time(third) => CLOCK_NANOSLEEP,
        1.. if is_time(first) && is_time(second) => NANOSLEEP,
        _ if is_futex => FUTEX,
        0 if is_time(first) && !has_limit => NANOSLEEP,
        _ => POLL,
    }
}

fn milliseconds(argument: u64) -> Option<Nanoseconds> {
    u32::try_from(argument as i32).ok().map(|count| Nanoseconds::from(count) * MILLISECOND)
}
