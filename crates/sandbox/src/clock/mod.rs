//! A fork's own clock. The kernel has one wall clock for all, so each process is told another:
//! `vdso` answers when it asks for the time, and a `keeper` has `calls` translate the times that
//! it exchanges with the kernel. docs/clock.md has the rules.

mod calls;
mod handover;
mod keeper;
mod programs;
mod shift;
pub mod vdso;
pub mod waits;

use std::sync::{Mutex, MutexGuard};
use std::time::SystemTime;

use forkspec_model::{Problem, Result};
use serde::{Deserialize, Serialize};

pub use self::keeper::Keeper;
pub use self::programs::check_width;
pub use self::shift::{ClockMove, Nanoseconds, SECOND, Shift, host_now, since_1970};
use crate::system::status::read_text;

/// What a new fork is told.
#[derive(Clone, Default)]
pub struct ClockPlan {
    /// Without one, it has the host's clock until that is moved.
    pub start: Option<SystemTime>,
    /// The command of the harness's process, whose time limits and durations stay real.
    pub steady: Vec<String>,
}

/// It changes only while all of the fork stands still.
#[derive(Default)]
pub struct Clock(Mutex<ClockState>);

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ClockState {
    steady: Vec<String>,
    /// None while the fork has the host's clock.
    pub shift: Option<Shift>,
    pub has_moved: bool,
    /// Whether processes were given the filter as they ran.
    is_late: bool,
    /// Why some process disagrees with the others.
    pub fault: Option<String>,
}

impl ClockState {
    pub fn turn(&mut self, shift: Shift) {
        self.is_late |= self.shift.replace(shift).is_none();
        self.has_moved = true;
    }

    /// In nanoseconds, how far the wall clock is ahead of the host's.
    pub fn offset(&self) -> Option<i64> {
        self.shift.as_ref().map(Shift::wall)
    }
}

impl Clock {
    pub fn state(&self) -> MutexGuard<'_, ClockState> {
        self.0.lock().unwrap()
    }

    pub fn is_own(&self) -> bool {
        self.state().shift.is_some()
    }

    /// For a fork that boots. Its parts, which were snapshotted at these times, have run a while.
    pub fn begin(&self, plan: &ClockPlan, parts: &[(&ClockState, SystemTime)]) -> Result<()> {
        let parts = parts.iter().filter_map(|(it, made)| Some((it.shift.as_ref()?, *made)));
        let begin = |start| check_machine().and_then(|()| Shift::begin(start, parts));
        let shift = plan.start.map(begin).transpose()?;
        *self.state() = ClockState { steady: plan.steady.clone(), shift, ..ClockState::default() };
        Ok(())
    }

    /// For a fork that is restored.
    pub fn go_on(&self, snapshot: &ClockState, made: SystemTime) {
        let mut state = snapshot.clone();
        state.shift.iter_mut().for_each(|shift| shift.go_on_from(made));
        *self.state() = state;
    }

    pub fn fault(&self) -> Option<Problem> {
        self.state().fault.clone().map(Problem::new)
    }

    /// Whether a thread of the harness's container keeps the kernel's monotonic clock.
    fn is_steady(&self, thread: i32) -> bool {
        let command = read_text(format!("/proc/{thread}/cmdline")).unwrap_or_default();
        let steady = &self.state().steady;
        !steady.is_empty() && command.split_terminator('\0').eq(steady)
    }
}

pub fn check_machine() -> Result<()> {
    if !cfg!(target_arch = "x86_64") {
        return Err(Problem::new("a fork can have a clock of its own only on x86-64"));
    }
    vdso::check()
}
