//! Timers behind a descriptor. CRIU stops a periodic one whose last tick is unread, starts an
//! absolute one that was stopped, and moves the others.

use std::io;
use std::os::fd::AsRawFd;
use std::time::Duration;

use rustix::time::{Itimerspec, TimerfdTimerFlags, Timespec, timerfd_gettime, timerfd_settime};
use serde::{Deserialize, Serialize};

use super::uptime;
use crate::clock::{SECOND, host_now};
use crate::kernel_state::inspect::{FdSlot, OpenHandles, Processes, field, unreadable};
use crate::system::call;

const SET_TICKS: usize = 0x4008_5400;
/// A timer that is due looks like a stopped one until the kernel gets to it.
const LATENCY: Duration = Duration::from_micros(200);

/// Its times are in nanoseconds.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Timer {
    slot: FdSlot,
    clock: i32,
    flags: u32,
    ticks: u64,
    /// By the container's clock.
    due: Option<i128>,
    interval: i128,
}

pub fn capture(handles: &OpenHandles) -> io::Result<Vec<Timer>> {
    let read = |slot| Timer::read(&handles.processes, slot);
    let timers = handles.slots("anon_inode:[timerfd]").map(read).collect::<io::Result<Vec<_>>>()?;
    let is_stopped = |timer: &Timer| timer.due.is_none() && timer.ticks == 0;
    if timers.iter().any(is_stopped) {
        std::thread::sleep(LATENCY);
    }
    let settled = |timer: Timer| if is_stopped(&timer) { read(timer.slot) } else { Ok(timer) };
    timers.into_iter().map(settled).collect()
}

pub fn repair(timers: &[Timer], processes: &Processes) -> io::Result<()> {
    for timer in timers {
        let (ours, theirs) = timer.now(processes)?;
        let (ticks, left) = timer.at(theirs);
        let flags = TimerfdTimerFlags::from_bits_retain(timer.flags);
        let from = if flags.contains(TimerfdTimerFlags::ABSTIME) { ours } else { 0 };
        let it_value = timespec(left.map_or(0, |left| from + left));
        let (file, it_interval) = (processes.open(timer.slot)?, timespec(timer.interval));
        timerfd_settime(&file, flags, &Itimerspec { it_interval, it_value })?;
        if ticks > 0 {
            let arguments = [file.as_raw_fd() as usize, SET_TICKS, &raw const ticks as usize];
            // SAFETY: the request reads a count of 64 bits.
            unsafe { call(libc::SYS_ioctl, arguments) }?;
        }
    }
    Ok(())
}

/// Makes the timers of the chosen processes fire sooner. Each that falls due counts one tick.
pub fn hasten(handles: &OpenHandles, by: i128, is_chosen: impl Fn(i32) -> bool) -> io::Result<()> {
    let mut timers = capture(handles)?;
    timers.retain(|timer| timer.due.is_some() && is_chosen(timer.slot.process));
    for timer in &mut timers {
        let (_, now) = timer.now(&handles.processes)?;
        timer.due = timer.due.map(|due| (due - by).max(now));
    }
    repair(&timers, &handles.processes)
}

impl Timer {
    /// Changes only one that is set to a time of day.
    pub fn delay(&mut self, by: i128) {
        self.due = self.due.map(|due| if self.is_set_to_a_time() { due + by } else { due });
    }

    fn is_set_to_a_time(&self) -> bool {
        self.clock == libc::CLOCK_REALTIME && self.flags & TimerfdTimerFlags::ABSTIME.bits() != 0
    }

    fn read(processes: &Processes, slot: FdSlot) -> io::Result<Self> {
        // This counts the ticks since one that is unread, and starts the timer again.
        timerfd_gettime(processes.open(slot)?)?;
        let (mut timer, left) =
            Self::parse(slot, &processes.fdinfo(slot)?).ok_or_else(unreadable)?;
        let left = if left == 0 && timer.ticks > 0 { timer.interval } else { left };
        timer.due = (left > 0).then_some(timer.now(processes)?.1 + left);
        Ok(timer)
    }

    /// Also gives the time that is left.
    fn parse(slot: FdSlot, fdinfo: &str) -> Option<(Self, i128)> {
        let time = |name| {
            let (seconds, rest) = field(fdinfo, name)?.trim_matches(['(', ')']).split_once(", ")?;
            Some(seconds.parse::<i128>().ok()? * SECOND + rest.parse::<i128>().ok()?)
        };
        let timer = Self {
            slot,
            clock: field(fdinfo, "clockid")?.parse().ok()?,
            flags: u32::from_str_radix(field(fdinfo, "settime flags")?, 8).ok()?,
            ticks: field(fdinfo, "ticks")?.parse().ok()?,
            due: None,
            interval: time("it_interval")?,
        };
        Some((timer, time("it_value")?))
    }

    /// Its unread ticks, and the time until its next.
    fn at(&self, now: i128) -> (u64, Option<i128>) {
        match self.due.map(|due| due - now) {
            Some(..=0) if self.interval == 0 => (self.ticks + 1, None),
            Some(left @ ..=0) => {
                let passed = 1 - left / self.interval;
                (self.ticks + passed as u64, Some(left + passed * self.interval))
            }
            left => (self.ticks, left),
        }
    }

    /// The time by the clock that it follows, for the runner and for the container.
    fn now(&self, processes: &Processes) -> io::Result<(i128, i128)> {
        if self.is_set_to_a_time() {
            return Ok([host_now(); 2].into());
        }
        uptime::now(processes, self.clock == libc::CLOCK_BOOTTIME)
    }
}

fn timespec(nanoseconds: i128) -> Timespec {
    Timespec { tv_sec: (nanoseconds / SECOND) as _, tv_nsec: (nanoseconds % SECOND) as _ }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_timer_keeps_its_phase_and_counts_the_ticks_that_it_missed() {
        let slot = FdSlot { process: 1, fd: 3 };
        let periodic = Timer { slot, clock: 1, flags: 0, ticks: 2, due: Some(100), interval: 10 };
        let seen = [99, 100, 109, 110, 135].map(|now| periodic.at(now));
        assert_eq!(
            seen,
            [(2, 1), (3, 10), (3, 1), (4, 10), (6, 5)].map(|(n, left)| (n, Some(left)))
        );
        let once = Timer { ticks: 0, interval: 0, ..periodic };
        assert_eq!([once.at(99), once.at(100)], [(0, Some(1)), (1, None)]);
        assert_eq!(Timer { due: None, ..periodic }.at(500), (2, None));
    }
}
