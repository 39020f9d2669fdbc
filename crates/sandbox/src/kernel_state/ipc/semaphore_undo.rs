//! What the kernel adds to a System V semaphore when a process ends, because of `SEM_UNDO`.
//!
//! Nothing shows that amount. But the kernel refuses a list of operations that would take it past
//! 32767, and a list whose last operation fails changes nothing. So the process is made to try.

use std::io;

use serde::{Deserialize, Serialize};

use super::system_v::{Objects, semaphore_value};
use crate::kernel_state::inspect::{Argument, LentThread, Processes, Tracer, enter};

const MOST: i32 = 32767;

#[derive(Clone, Serialize, Deserialize)]
pub struct Undo {
    process: i32,
    semaphore: Semaphore,
    amount: i32,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Semaphore {
    set: i32,
    number: u16,
    value: i32,
}

pub fn capture(objects: &Objects, processes: &Processes) -> io::Result<Vec<Undo>> {
    if objects.used_sets.is_empty() {
        return Ok(Vec::new());
    }
    let semaphores: Vec<_> = enter::namespace(processes, "ipc", || {
        let all =
            objects.used_sets.iter().flat_map(|&(set, size)| (0..size).map(move |n| (set, n)));
        all.map(|(set, number)| Ok(Semaphore { set, number, value: semaphore_value(set, number)? }))
            .collect()
    })?;
    Tracer::hold(processes, |tracer| {
        let mut all = Vec::new();
        for process in processes.iter().skip(1) {
            let caller = tracer.caller(process.id)?;
            for &semaphore in &semaphores {
                match semaphore.amount_of(&caller)? {
                    0 => {}
                    amount => all.push(Undo { process: process.id, semaphore, amount }),
                }
            }
        }
        Ok(all)
    })
}

pub fn repair(all: &[Undo], tracer: &Tracer) -> io::Result<()> {
    all.iter().try_for_each(|&Undo { process, semaphore, amount }| {
        semaphore.operate(&tracer.caller(process)?, &semaphore.steps(amount))?
    })
}

impl Semaphore {
    fn amount_of(self, caller: &LentThread) -> io::Result<i32> {
        let overflows = |added: i32| {
            let steps = [self.steps(added), vec![(i16::MIN, 0)]].concat();
            let refusal =
                self.operate(caller, &steps)?.err().and_then(|error| error.raw_os_error());
            io::Result::Ok(refusal == Some(libc::ERANGE))
        };
        // A process that may not change the semaphore is refused for that, whatever it adds.
        let (mut fits, mut too_much) = match overflows(MOST)? {
            true => (0, MOST),
            false if overflows(MOST + 1)? || !overflows(2 * MOST + 2)? => return Ok(0),
            false => (MOST + 1, 2 * MOST + 2),
        };
        while too_much - fits > 1 {
            let middle = fits.midpoint(too_much);
            *(if overflows(middle)? { &mut too_much } else { &mut fits }) = middle;
        }
        Ok(MOST - fits)
    }

    /// Operations and their flags, which add to the amount and leave the value as it is.
    fn steps(self, mut added: i32) -> Vec<(i16, i32)> {
        let mut steps = Vec::new();
        while added != 0 {
            // The value has room for half the range, in one direction or the other.
            let part = added.clamp(-MOST / 2, MOST / 2);
            let mut pair = [(-part as i16, libc::SEM_UNDO), (part as i16, 0)];
            if !(0..=MOST).contains(&(self.value - part)) {
                pair.reverse();
            }
            steps.extend(pair);
            added -= part;
        }
        steps
    }

    fn operate(self, caller: &LentThread, steps: &[(i16, i32)]) -> io::Result<io::Result<()>> {
        let sembuf = |&(change, flags): &(i16, i32)| {
            [self.number, change as u16, (flags | libc::IPC_NOWAIT) as u16].map(u16::to_ne_bytes)
        };
        let list: Vec<_> = steps.iter().flat_map(sembuf).flatten().collect();
        let count = Argument::Number(steps.len() as i64);
        let arguments = [Argument::Number(self.set.into()), Argument::Bytes(&list), count];
        Ok(caller.call(libc::SYS_semop, &arguments)?.map(drop))
    }
}
