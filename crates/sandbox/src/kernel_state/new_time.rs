//! Gives a new time to the processes of a frozen container.

use std::io;
use std::sync::Mutex;
use std::time::Duration;

use forkspec_agent::clock::filter;

use super::inspect::{Argument, LentThread, OpenHandles, Process, TimerSetting, Tracer};
use super::obstacles::shares_parents_memory;
use super::timers::timerfds;
use crate::clock::waits::{self, Step};
use crate::clock::{Keeper, Nanoseconds, Shift, check_width, vdso};
use crate::system::status::{is_traced, status_of};

/// A move of the clock.
pub struct NewTime<'a> {
    pub slept: Duration,
    /// How far the wall clock is set, if that is all.
    pub set: Option<i64>,
    /// Whether the fork has had the host's clock so far.
    pub is_first: bool,
    /// Takes note of the deadlines that are waited for.
    pub shift: &'a Mutex<Shift>,
}

/// Why a container can't be given a new time now.
pub enum Hindrance {
    Passing(String),
    Lasting(String),
}

pub fn hindrance(handles: &OpenHandles, keeper: &Keeper) -> io::Result<Option<Hindrance>> {
    for process in handles.processes.iter() {
        let blame = |why: &str| keeper.blame(process.pid, why);
        if let Err(why) = check_width(process.pid) {
            return Ok(Some(match why.kind() {
                io::ErrorKind::NotFound => Hindrance::Passing(blame("its first thread has ended")),
                _ => Hindrance::Lasting(blame(&why.to_string())),
            }));
        }
        if shares_parents_memory(process) {
            return Ok(Some(Hindrance::Passing(blame("it stays between vfork and exec"))));
        }
        for thread in process.list("task")? {
            if is_traced(&status_of(thread)) {
                return Ok(Some(Hindrance::Lasting(blame("a debugger is attached to it"))));
            }
            if vdso::is_in_the_way(thread)? {
                return Ok(Some(Hindrance::Passing(blame("it is always reading the time"))));
            }
        }
    }
    Ok(None)
}

impl NewTime<'_> {
    /// The keeper's clock has the new time already.
    pub fn give(&self, handles: &OpenHandles, keeper: &Keeper) -> io::Result<()> {
        let (processes, slept) = (&handles.processes, self.slept.as_nanos() as Nanoseconds);
        Tracer::hold(processes, |tracer| {
            processes.iter().try_for_each(|process| {
                let given = self.give_to(process, handles, (keeper, tracer));
                given.map_err(|why| io::Error::other(keeper.blame(process.pid, why)))
            })
        })?;
        let sleeps = |id| processes.get(id).is_ok_and(|process| !keeper.is_steady(process.pid));
        if slept > 0 { timerfds::hasten(handles, slept, sleeps) } else { Ok(()) }
    }

    fn give_to(
        &self,
        process: &Process,
        handles: &OpenHandles,
        (keeper, tracer): (&Keeper, &Tracer),
    ) -> io::Result<()> {
        let slept = if keeper.is_steady(process.pid) { Duration::ZERO } else { self.slept };
        if self.is_first || !slept.is_zero() {
            let caller = tracer.caller(process.id)?;
            if self.is_first {
                add_filter(&caller)?;
            }
            if !slept.is_zero() {
                hasten_alarm(&caller, slept)?;
                // A negative clock counts processor time.
                let own = handles.timers.iter().filter(|it| it.process == process.id);
                for timer in own.filter(|timer| timer.clock >= 0) {
                    if let Some(setting) = sooner(timer.get(&caller)?, slept) {
                        setting.apply(&caller, timer.id, 0)?;
                    }
                }
            }
        }
        keeper.tell(process.pid)?;
        let (slept, has_handlers) = (slept.as_nanos() as Nanoseconds, process.has_handlers);
        let (step, mut shift) =
            (Step { slept, set: self.set, has_handlers }, self.shift.lock().unwrap());
        process.list("task")?.into_iter().try_for_each(|it| waits::adjust(it, &step, &mut shift))
    }
}

fn add_filter(caller: &LentThread) -> io::Result<()> {
    let filter = filter();
    let head =
        [filter.len() as u64, caller.place_of_bytes() + size_of::<libc::sock_fprog>() as u64];
    let word = |it: &libc::sock_filter| {
        u64::from(it.code) | u64::from(it.jt) << 16 | u64::from(it.jf) << 24 | u64::from(it.k) << 32
    };
    let words = head.into_iter().chain(filter.iter().map(word));
    let bytes = Vec::from_iter(words.flat_map(u64::to_le_bytes));
    // The kernel takes a filter only from a process that can't gain rights.
    let forgo = [libc::PR_SET_NO_NEW_PRIVS.into(), 1, 0, 0, 0].map(Argument::Number);
    caller.call(libc::SYS_prctl, &forgo)??;
    let [mode, flags] =
        [libc::SECCOMP_SET_MODE_FILTER.into(), libc::SECCOMP_FILTER_FLAG_TSYNC as i64]
            .map(Argument::Number);
    match caller.call(libc::SYS_seccomp, &[mode, flags, Argument::Bytes(&bytes)])?? {
        0 => Ok(()),
        _ => Err(io::Error::other("its threads have seccomp filters of their own")),
    }
}

/// That of `alarm` and `setitimer`.
fn hasten_alarm(caller: &LentThread, by: Duration) -> io::Result<()> {
    let real = Argument::Number(libc::ITIMER_REAL.into());
    let room = TimerSetting::default().in_microseconds();
    let bytes = caller.ask(libc::SYS_getitimer, &[real, Argument::Bytes(&room)])?;
    let Some(setting) = sooner(TimerSetting::from_microseconds(&bytes), by) else { return Ok(()) };
    let bytes = setting.in_microseconds();
    caller.ask(libc::SYS_setitimer, &[real, Argument::Bytes(&bytes), Argument::Number(0)]).map(drop)
}

/// None for a timer that is stopped. One that falls due fires at once, and only once.
fn sooner(TimerSetting { interval, value }: TimerSetting, by: Duration) -> Option<TimerSetting> {
    let left = value.saturating_sub(by).max(Duration::from_micros(1));
    (!value.is_zero()).then_some(TimerSetting { interval, value: left })
}
