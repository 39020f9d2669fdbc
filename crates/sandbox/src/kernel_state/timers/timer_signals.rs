//! CRIU reads a process's pending signals long before its timers, so an alarm that goes off in
//! between is in neither. A dump during which one does has to be made again.

use std::io;
use std::time::Instant;

use crate::kernel_state::inspect::{OpenHandles, PosixTimer, Process, Tracer, hex_field};

/// Notices the timers of a frozen container that fire. It notices each once at most.
pub struct TimerWatch<'a> {
    handles: &'a OpenHandles,
    pending: Vec<Vec<u64>>,
    /// When those are due whose signal is pending already, so that /proc won't show another.
    hidden: Vec<Instant>,
}

impl<'a> TimerWatch<'a> {
    pub fn start(handles: &'a OpenHandles) -> io::Result<Self> {
        let (pending, mut hidden) = (pending(handles)?, Vec::new());
        // Of those that share a signal, one may hide another later on.
        let may_hide = |timer: &&PosixTimer| {
            let place = handles.processes.iter().position(|own| own.id == timer.process);
            let is_pending =
                place.is_some_and(|place| pending[place].iter().any(|set| set & timer.signal != 0));
            is_pending || is_shared(timer, handles)
        };
        // A negative clock counts processor time, which stands still.
        let timers = handles.timers.iter().filter(|timer| timer.clock >= 0);
        let timers: Vec<_> = timers.filter(may_hide).collect();
        if !timers.is_empty() {
            Tracer::hold(&handles.processes, |tracer| {
                for timer in timers {
                    let caller = tracer.caller(timer.process)?;
                    let (now, setting) = (Instant::now(), timer.get(&caller)?);
                    // The ticks of one timer make one signal, however many they are.
                    let counts = setting.interval.is_zero() || is_shared(timer, handles);
                    if counts && !setting.value.is_zero() {
                        hidden.extend(now.checked_add(setting.value));
                    }
                }
                Ok(())
            })?;
        }
        Ok(Self { handles, pending, hidden })
    }

    /// Since the start, or since it was last asked.
    pub fn has_fired(&mut self) -> io::Result<bool> {
        let (now, count) = (Instant::now(), self.hidden.len());
        self.hidden.retain(|&due| due > now);
        let before = std::mem::replace(&mut self.pending, pending(self.handles)?);
        Ok(self.hidden.len() < count || self.pending != before)
    }
}

/// The set of those that a process's alarm and its timers may send.
pub fn signals_of<'a>(timers: impl IntoIterator<Item = &'a PosixTimer>) -> u64 {
    timers.into_iter().fold(1 << (libc::SIGALRM - 1), |set, timer| set | timer.signal)
}

fn is_shared(timer: &PosixTimer, handles: &OpenHandles) -> bool {
    let is_alike =
        |own: &&PosixTimer| own.process == timer.process && own.signal & timer.signal != 0;
    handles.timers.iter().filter(is_alike).count() > 1
}

/// For each process, the signals of timers that wait for it and for its threads.
fn pending(handles: &OpenHandles) -> io::Result<Vec<Vec<u64>>> {
    let sets = |process: &Process| {
        let timers = || handles.timers.iter().filter(|timer| timer.process == process.id);
        let set = signals_of(timers());
        let read = |file: &str, name| io::Result::Ok(hex_field(&process.read(file)?, name)? & set);
        let mut sets = vec![read("status", "ShdPnd")?];
        if timers().any(|timer| timer.is_for_a_thread) {
            for thread in process.list("task")? {
                sets.push(read(&format!("task/{thread}/status"), "SigPnd")?);
            }
        }
        Ok(sets)
    };
    handles.processes.iter().map(sets).collect()
}
