//! Translates the times in a system call that the filter has stopped. The program's own memory
//! stays as it was: the kernel is pointed to a copy, until the call returns.

use std::io;

use forkspec_agent::clock::FUTEX_WITH_DEADLINE;
use forkspec_agent::clock::number::*;

use super::shift::{Nanoseconds, SECOND, Shift, host_now, join, split, stored};
use crate::system::ptrace::{
    ERESTART_RESTARTBLOCK, ERESTARTNOHAND, Registers, read_words, write_words,
};
use crate::system::status::{field, read_text};

/// Sets of clocks' ids: `REALTIME`, with its coarse and alarm forms, and `TAI`.
pub const WALL_CLOCKS: u32 = 1 | 1 << 5 | 1 << 8 | 1 << 11;
/// `MONOTONIC`, with its raw and coarse forms, and `BOOTTIME` with its alarm form.
pub const MONOTONIC_CLOCKS: u32 = 1 << 1 | 1 << 4 | 1 << 6 | 1 << 7 | 1 << 9;
/// Under the stack's pointer, and past what a small function keeps there.
const SPARE_STACK: u64 = 128 + 32;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    Wall,
    Monotonic,
    /// One that counts processor time, and is never moved.
    Other,
}

/// What is left to do when a call returns.
pub enum Rest {
    PutBack {
        place: usize,
        value: u64,
    },
    /// At this address, with so many nanoseconds to a unit of the second word.
    Time {
        at: u64,
        unit: i64,
        ahead: i64,
    },
    Seconds {
        at: u64,
    },
    FileTimes {
        at: u64,
        is_statx: bool,
    },
}

/// The thread that makes a call, and its fork's clock.
pub struct Caller<'a> {
    pub thread: i32,
    pub shift: &'a mut Shift,
    /// How far its monotonic clocks are ahead.
    pub slept: i64,
}

impl Kind {
    pub fn of(clock: u64) -> Self {
        match 1u32.checked_shl(clock as u32).unwrap_or(0) {
            bit if bit & WALL_CLOCKS != 0 => Self::Wall,
            bit if bit & MONOTONIC_CLOCKS != 0 => Self::Monotonic,
            _ => Self::Other,
        }
    }
}

/// If a call waits until a deadline: the place of that argument, and its clock.
pub fn deadline_of(number: i64, arguments: [u64; 6]) -> Option<(usize, Kind)> {
    let operation = arguments[1] as i32;
    let command = operation & libc::FUTEX_CMD_MASK;
    let (place, kind) = match number {
        FUTEX if FUTEX_WITH_DEADLINE.contains(&command) => {
            let is_wall =
                operation & libc::FUTEX_CLOCK_REALTIME != 0 || command == libc::FUTEX_LOCK_PI;
            (3, if is_wall { Kind::Wall } else { Kind::Monotonic })
        }
        FUTEX_WAITV => (3, Kind::of(arguments[4])),
        FUTEX_WAIT => (4, Kind::of(arguments[5])),
        MQ_TIMEDSEND | MQ_TIMEDRECEIVE => (4, Kind::Wall),
        CLOCK_NANOSLEEP if operation & libc::TIMER_ABSTIME != 0 => (2, Kind::of(arguments[0])),
        _ => return None,
    };
    (arguments[place] != 0).then_some((place, kind))
}

/// None if the kernel would refuse it.
pub fn read_time(thread: i32, at: u64) -> Option<Nanoseconds> {
    read_words(thread, at).ok().and_then(valid)
}

fn valid(time @ [seconds, rest]: [i64; 2]) -> Option<Nanoseconds> {
    (seconds >= 0 && (0..SECOND as i64).contains(&rest)).then(|| join(time))
}

impl Caller<'_> {
    pub fn enter(&mut self) -> io::Result<Option<Rest>> {
        let (thread, registers) = (self.thread, Registers::of(self.thread)?);
        let (number, arguments @ [first, second, third, ..]) =
            (registers.number(), registers.arguments());
        if let Some((place, kind)) = deadline_of(number, arguments) {
            let is_moved = self.ahead(kind) != 0 || kind == Kind::Wall;
            let deadline = is_moved.then(|| read_time(thread, arguments[place])).flatten();
            let Some(deadline) = deadline else { return Ok(None) };
            let due = match kind {
                Kind::Wall => self.shift.for_kernel(deadline, host_now()),
                _ => deadline - Nanoseconds::from(self.slept),
            };
            return substitute(thread, registers, place, &mut split(due.max(0)));
        }
        Ok(match number {
            CLOCK_GETTIME => {
                Some(Rest::Time { at: second, unit: 1, ahead: self.ahead(Kind::of(first)) })
            }
            GETTIMEOFDAY if first != 0 => {
                Some(Rest::Time { at: first, unit: 1000, ahead: self.shift.wall() })
            }
            TIME => Some(Rest::Seconds { at: first }),
            STAT | FSTAT | LSTAT => Some(Rest::FileTimes { at: second, is_statx: false }),
            NEWFSTATAT => Some(Rest::FileTimes { at: third, is_statx: false }),
            STATX => Some(Rest::FileTimes { at: arguments[4], is_statx: true }),
            TIMER_SETTIME | TIMERFD_SETTIME => return self.set_timer(registers),
            UTIME => return self.set_file_times::<2>(registers, 1),
            UTIMES => return self.set_file_times::<4>(registers, 1),
            FUTIMESAT | UTIMENSAT => return self.set_file_times::<4>(registers, 2),
            _ => None,
        })
    }

    pub fn leave(&self, rest: Rest) -> io::Result<()> {
        let (thread, mut registers) = (self.thread, Registers::of(self.thread)?);
        match rest {
            Rest::PutBack { place, value } => {
                registers.set_argument(place, value);
                // The kernel's notes would hold the deadline as it was translated this time.
                if registers.result() == ERESTART_RESTARTBLOCK {
                    registers.set_result(ERESTARTNOHAND);
                }
                registers.put(thread)
            }
            _ if registers.result() < 0 => Ok(()),
            Rest::Time { at, unit, ahead } => {
                let [seconds, part] = read_words(thread, at)?;
                let [seconds, part] =
                    split(join([seconds, part * unit]) + Nanoseconds::from(ahead));
                write_words(thread, at, &mut [seconds, part / unit])
            }
            Rest::Seconds { at } => {
                let [seconds, _] = split(host_now() + Nanoseconds::from(self.shift.wall()));
                registers.set_result(seconds);
                registers.put(thread)?;
                if at == 0 { Ok(()) } else { write_words(thread, at, &mut [seconds]) }
            }
            // The nanoseconds of `statx` have 32 bits, and then zeros.
            Rest::FileTimes { at, is_statx: true } => self.show_file_times::<8>(at + 64),
            Rest::FileTimes { at, is_statx: false } => self.show_file_times::<6>(at + 72),
        }
    }

    fn ahead(&self, kind: Kind) -> i64 {
        match kind {
            Kind::Wall => self.shift.wall(),
            Kind::Monotonic => self.slept,
            Kind::Other => 0,
        }
    }

    fn set_timer(&self, registers: Registers) -> io::Result<Option<Rest>> {
        let (thread, [timer, _, at, ..]) = (self.thread, registers.arguments());
        let clock = clock_of(thread, registers.number(), timer as i32);
        let (Some(clock), Ok(mut setting @ [_, _, seconds, rest])) =
            (clock, read_words(thread, at))
        else {
            return Ok(None);
        };
        // Zero stops a timer.
        let Some(due @ 1..) = valid([seconds, rest]) else { return Ok(None) };
        let due = due - Nanoseconds::from(self.ahead(Kind::of(clock as u64)));
        setting[2..].copy_from_slice(&split(due.max(1)));
        substitute(thread, registers, 2, &mut setting)
    }

    /// The argument leads to two times, each of which begins with its seconds.
    fn set_file_times<const WORDS: usize>(
        &self,
        registers: Registers,
        place: usize,
    ) -> io::Result<Option<Rest>> {
        let Ok(mut times) = read_words::<WORDS>(self.thread, registers.arguments()[place]) else {
            return Ok(None);
        };
        times.iter_mut().step_by(WORDS / 2).for_each(|it| *it = stored(*it));
        substitute(self.thread, registers, place, &mut times)
    }

    fn show_file_times<const WORDS: usize>(&self, at: u64) -> io::Result<()> {
        let given = read_words::<WORDS>(self.thread, at)?;
        let (mut shown, now) = (given, host_now());
        shown.as_chunks_mut().0.iter_mut().for_each(|time| *time = self.shift.shown(*time, now));
        if shown == given { Ok(()) } else { write_words(self.thread, at, &mut shown) }
    }
}

fn substitute(
    thread: i32,
    mut registers: Registers,
    place: usize,
    words: &mut [i64],
) -> io::Result<Option<Rest>> {
    let (value, copy) = (registers.arguments()[place], (registers.stack() - SPARE_STACK) & !7);
    write_words(thread, copy, words)?;
    registers.set_argument(place, copy);
    registers.put(thread).map(|()| Some(Rest::PutBack { place, value }))
}

fn clock_of(thread: i32, number: i64, timer: i32) -> Option<i32> {
    if number == TIMERFD_SETTIME {
        let details = read_text(format!("/proc/{thread}/fdinfo/{timer}")).ok()?;
        return field(&details, "clockid")?.parse().ok();
    }
    let all = format!("\n{}", read_text(format!("/proc/{thread}/timers")).ok()?);
    field(all.split_once(&format!("\nID: {timer}\n"))?.1, "ClockID")?.parse().ok()
}
