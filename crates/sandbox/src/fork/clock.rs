//! Moves a fork's clock, for all its processes at one moment.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use forkspec_model::{Context, Problem, Result};

use super::Fork;
use super::freeze::UNREADABLE;
use crate::clock::{ClockMove, check_machine};
use crate::container::Container;
use crate::kernel_state::OpenHandles;
use crate::kernel_state::new_time::{Hindrance, NewTime, hindrance};
use crate::system::parallel;

const PATIENCE: Duration = Duration::from_secs(5);

impl Fork {
    /// After an error, either nothing has changed or [`Fork::clock_fault`] says what has.
    pub fn move_clock(&self, step: ClockMove) -> Result<()> {
        check_machine()?;
        let _alone = (self.stillness.write().unwrap(), self.topology.lock().unwrap());
        let containers = self.containers();
        let _no_starts = Vec::from_iter(containers.iter().map(|it| it.agent.lifecycle.change()));
        let moved = freeze(&containers).and_then(|all| self.move_frozen(&containers, &all, step));
        moved.and(thaw(&containers))
    }

    /// In nanoseconds, how far its wall clock is ahead of the host's. None if it has the host's.
    pub fn clock_offset(&self) -> Option<i64> {
        self.clock.state().offset()
    }

    /// Why its processes can't be trusted to agree on the time.
    pub fn clock_fault(&self) -> Option<Problem> {
        self.clock.fault()
    }

    fn move_frozen(
        &self,
        containers: &[Arc<Container>],
        handles: &[OpenHandles],
        step: ClockMove,
    ) -> Result<()> {
        let old = self.clock.state().shift.clone();
        let (is_first, old) = (old.is_none(), old.unwrap_or_default());
        let new = old.moved(step)?;
        let (slept, set) = match step {
            ClockMove::Advance(time) => (time, None),
            ClockMove::Set(_) => (Duration::ZERO, Some(new.wall() - old.wall())),
        };
        self.clock.state().turn(new.clone());
        let shift = Mutex::new(new);
        let time = NewTime { slept, set, is_first, shift: &shift };
        let given = parallel(containers.iter().zip(handles), |(container, handles)| {
            time.give(handles, container.keeper()).map_err(|why| Problem::new(why.to_string()))
        });
        let mut state = self.clock.state();
        state.shift = Some(shift.into_inner().unwrap());
        given.map(drop).inspect_err(|why| state.fault = Some(why.message.clone()))
    }
}

/// At a moment when every process can be given a new time.
fn freeze(containers: &[Arc<Container>]) -> Result<Vec<OpenHandles>> {
    let start = Instant::now();
    for tries in 0u32.. {
        Container::freeze(containers).context("could not freeze the fork")?;
        let looked = parallel(containers, |container| {
            let handles = OpenHandles::of(&container.cgroup).context(UNREADABLE)?;
            Ok((hindrance(&handles, container.keeper()).context(UNREADABLE)?, handles))
        });
        // A process that is ending may vanish from /proc meanwhile.
        let why = match looked.map(|all| all.into_iter().unzip::<_, _, Vec<_>, Vec<_>>()) {
            Ok((found, handles)) => match found.into_iter().flatten().next() {
                None => return Ok(handles),
                Some(Hindrance::Lasting(why)) => return Err(Problem::new(why)),
                Some(Hindrance::Passing(why)) => Problem::new(why),
            },
            Err(problem) => problem,
        };
        if start.elapsed() > PATIENCE {
            return Err(why);
        }
        thaw(containers)?;
        std::thread::sleep(Duration::from_millis(1 << (tries % 6)));
    }
    unreachable!("the patience ends first")
}

/// Thaws all that it can.
fn thaw(containers: &[Arc<Container>]) -> Result<()> {
    let thawed = Vec::from_iter(containers.iter().map(|container| container.thaw()));
    thawed.into_iter().collect::<std::io::Result<()>>().context("could not thaw a container")
}
