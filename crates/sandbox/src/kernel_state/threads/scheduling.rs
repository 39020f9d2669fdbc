//! The settings of threads that CRIU forgets: their processors, the priority of their I/O, and how
//! late their timers may be.

use std::fs;
use std::io;

use serde::{Deserialize, Serialize};

use crate::kernel_state::inspect::{Processes, inner_id, read_text, unreadable};
use crate::system::call;

const IOPRIO_WHO_THREAD: usize = 1;

#[derive(Clone, Serialize, Deserialize)]
pub struct Thread {
    process: i32,
    id: i32,
    /// Only what differs from the agent's. The rest is inherited from the runner.
    processors: Option<Vec<u8>>,
    io_priority: Option<usize>,
    timer_slack: Option<String>,
}

pub fn capture(processes: &Processes) -> io::Result<Vec<Thread>> {
    fn unusual<T: PartialEq>(own: T, usual: &T) -> Option<T> {
        (own != *usual).then_some(own)
    }
    let (usual, mut all) = (settings(processes.agent()?.pid)?, Vec::new());
    for process in processes.iter() {
        for thread in process.list("task")? {
            let own = settings(thread)?;
            if own != usual {
                all.push(Thread {
                    process: process.id,
                    id: id_of(thread)?,
                    processors: unusual(own.0, &usual.0),
                    io_priority: unusual(own.1, &usual.1),
                    timer_slack: unusual(own.2, &usual.2),
                });
            }
        }
    }
    Ok(all)
}

pub fn repair(all: &[Thread], processes: &Processes) -> io::Result<()> {
    for threads in all.chunk_by(|a, b| a.process == b.process) {
        for thread in processes.get(threads[0].process)?.list("task")? {
            let id = id_of(thread)?;
            let Some(own) = threads.iter().find(|own| own.id == id) else { continue };
            if let Some(set) = &own.processors {
                let arguments = [thread as usize, set.len(), set.as_ptr() as usize];
                // SAFETY: the length is that of the set.
                unsafe { call(libc::SYS_sched_setaffinity, arguments) }?;
            }
            if let Some(priority) = own.io_priority {
                let arguments = [IOPRIO_WHO_THREAD, thread as usize, priority];
                // SAFETY: it takes no pointer.
                unsafe { call(libc::SYS_ioprio_set, arguments) }?;
            }
            if let Some(slack) = &own.timer_slack {
                fs::write(format!("/proc/{thread}/timerslack_ns"), slack)?;
            }
        }
    }
    Ok(())
}

pub fn settings(thread: i32) -> io::Result<(Vec<u8>, usize, String)> {
    let mut set = vec![0u8; 1024];
    let arguments = [thread as usize, set.len(), set.as_mut_ptr() as usize];
    // SAFETY: the length is that of the set.
    set.truncate(unsafe { call(libc::SYS_sched_getaffinity, arguments) }?);
    // SAFETY: it takes no pointer.
    let priority = unsafe { call(libc::SYS_ioprio_get, [IOPRIO_WHO_THREAD, thread as usize]) }?;
    Ok((set, priority, read_text(format!("/proc/{thread}/timerslack_ns"))?))
}

pub fn id_of(thread: i32) -> io::Result<i32> {
    inner_id(&read_text(format!("/proc/{thread}/status"))?).ok_or_else(unreadable)
}
