//! POSIX timers that are set to a time of day. CRIU gives each the time that it had left, which
//! would make it late by the snapshot's age.
//!
//! No call tells them from timers that are set to a delay. But the kernel lists the times at which
//! all running timers are due, and only these are listed by the wall clock.

use std::io;
use std::time::Duration;

use rustix::time::{ClockId, DynamicClockId, clock_gettime_dynamic};
use serde::{Deserialize, Serialize};

use crate::kernel_state::inspect::{OpenHandles, PosixTimer, TimerSetting, Tracer, read_text};

#[derive(Clone, Serialize, Deserialize)]
pub struct WallTimer {
    process: i32,
    id: i32,
    due: Duration,
    interval: Duration,
}

impl WallTimer {
    pub fn delay(&mut self, nanoseconds: i128) {
        let due = self.due.as_nanos() as i128 + nanoseconds;
        self.due = Duration::from_nanos(due.clamp(1, i64::MAX.into()) as u64);
    }
}

/// The processes that have a timer which the kernel never lists.
pub fn silent_ones(handles: &OpenHandles) -> impl Iterator<Item = i32> {
    let silent = handles.timers.iter().filter(|timer| timer.signal == 0 && now(timer).is_some());
    silent.map(|timer| timer.process)
}

pub fn capture(handles: &OpenHandles) -> io::Result<Vec<WallTimer>> {
    let Some(start) = handles.timers.iter().filter_map(now).min() else { return Ok(Vec::new()) };
    let mut times = due_times(&read_text("/proc/timer_list")?);
    times.retain(|&time| time >= start);
    if times.is_empty() {
        return Ok(Vec::new());
    }
    Tracer::hold(&handles.processes, |tracer| {
        let mut all = Vec::new();
        for timer @ &PosixTimer { process, id, .. } in &handles.timers {
            let caller = tracer.caller(process)?;
            let (before, TimerSetting { interval, value }) = (now(timer), timer.get(&caller)?);
            let Some((before, after)) = before.zip(now(timer)) else { continue };
            let window = before + value..=after + value;
            let due = times.iter().find(|time| !value.is_zero() && window.contains(time));
            all.extend(due.map(|&due| WallTimer { process, id, due, interval }));
        }
        Ok(all)
    })
}

pub fn repair(all: &[WallTimer], tracer: &Tracer) -> io::Result<()> {
    for &WallTimer { process, id, due, interval } in all {
        let caller = tracer.caller(process)?;
        let restored = TimerSetting::default().apply(&caller, id, 0)?;
        // It may have fired since CRIU started it.
        if !(restored.value.is_zero() && interval.is_zero()) {
            TimerSetting { interval, value: due }.apply(&caller, id, libc::TIMER_ABSTIME)?;
        }
    }
    Ok(())
}

/// By a timer's clock, if that tells the time of day.
fn now(timer: &PosixTimer) -> Option<Duration> {
    let clock = match timer.clock {
        libc::CLOCK_REALTIME => DynamicClockId::Known(ClockId::Realtime),
        libc::CLOCK_TAI => DynamicClockId::Tai,
        _ => return None,
    };
    clock_gettime_dynamic(clock).ok()?.try_into().ok()
}

/// Those of the machine's POSIX timers, from /proc/timer_list.
fn due_times(list: &str) -> Vec<Duration> {
    let time = |rest: &str| rest.split_once("expires at ")?.1.split_once('-')?.0.parse().ok();
    list.split("posix_timer_fn").skip(1).filter_map(time).map(Duration::from_nanos).collect()
}
