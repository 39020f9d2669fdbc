//! CRIU reads a process's pending signals long before its timers, so an alarm that goes off in
//! between is in neither. A dump during which one does has to be made again.

use std::io;
use std::time::Instant;

use super::holdings::Holdings;
use super::posix_timers::PosixTimer;
use super::processes::{Process, field, unreadable};
use super::tracer::Tracer;
use crate::cgroup::Cgroup;

/// Notices the timers of a frozen container that fire. It notices each once at most.
pub struct TimerWatch<'a> {
    holdings: &'a Holdings,
    pending: Vec<Vec<u64>>,
    /// When those are due whose signal is pending already, so that /proc won't show another.
    hidden: Vec<Instant>,
}

impl<'a> TimerWatch<'a> {
    pub fn start(holdings: &'a Holdings, cgroup: &Cgroup) -> io::Result<Self> {
        let (pending, mut hidden) = (pending(holdings)?, Vec::new());
        // Of those that share a signal, one may hide another later on.
        let may_hide = |timer: &&PosixTimer| {
            let place = holdings.processes.iter().position(|own| own.id == timer.process);
            let is_pending =
                place.is_some_and(|place| pending[place].iter().any(|set| set & timer.signal != 0));
            is_pending || is_shared(timer, holdings)
        };
        // A negative clock counts processor time, which stands still.
        let timers = holdings.timers.iter().filter(|timer| timer.clock >= 0);
        let timers: Vec<_> = timers.filter(may_hide).collect();
        if !timers.is_empty() {
            Tracer::hold(cgroup, |tracer| {
                for timer in timers {
                    let caller = tracer.caller(holdings.processes.get(timer.process)?)?;
                    let (now, setting) = (Instant::now(), timer.get(&caller)?);
                    // The ticks of one timer make one signal, however many they are.
                    let counts = setting.interval.is_zero() || is_shared(timer, holdings);
                    if counts && !setting.value.is_zero() {
                        hidden.extend(now.checked_add(setting.value));
                    }
                }
                Ok(())
            })?;
        }
        Ok(Self { holdings, pending, hidden })
    }

    /// Since the start, or since it was last asked.
    pub fn has_fired(&mut self) -> io::Result<bool> {
        let (now, count) = (Instant::now(), self.hidden.len());
        self.hidden.retain(|&due| due > now);
        let before = std::mem::replace(&mut self.pending, pending(self.holdings)?);
        Ok(self.hidden.len() < count || self.pending != before)
    }
}

/// The set of those that a process's alarm and its timers may send.
pub fn signals_of<'a>(timers: impl IntoIterator<Item = &'a PosixTimer>) -> u64 {
    timers.into_iter().fold(1 << (libc::SIGALRM - 1), |set, timer| set | timer.signal)
}

fn is_shared(timer: &PosixTimer, holdings: &Holdings) -> bool {
    let is_alike =
        |own: &&PosixTimer| own.process == timer.process && own.signal & timer.signal != 0;
    holdings.timers.iter().filter(is_alike).count() > 1
}

/// For each process, the signals of timers that wait for it and for its threads.
fn pending(holdings: &Holdings) -> io::Result<Vec<Vec<u64>>> {
    let sets = |process: &Process| {
        let timers = || holdings.timers.iter().filter(|timer| timer.process == process.id);
        let read = |file: &str, name| {
            let status = process.read(file)?;
            let set = field(&status, name).and_then(|set| u64::from_str_radix(set, 16).ok());
            set.map(|set| set & signals_of(timers())).ok_or_else(unreadable)
        };
        let mut sets = vec![read("status", "ShdPnd")?];
        if timers().any(|timer| timer.is_for_a_thread) {
            for thread in process.list("task")? {
                sets.push(read(&format!("task/{thread}/status"), "SigPnd")?);
            }
        }
        Ok(sets)
    };
    holdings.processes.iter().map(sets).collect()
}
