//! Two ways to lock memory that CRIU forgets: page by page, and all that is mapped in future.

use std::io;

use serde::{Deserialize, Serialize};

use crate::kernel_state::inspect::{Argument, LentThread, Process, Processes, Tracer};
use crate::system::ProcMapping;

#[derive(Clone, Serialize, Deserialize)]
pub struct MemoryLocks {
    process: i32,
    /// The flags for `mlockall`, or 0.
    future: i32,
    on_fault: Vec<(u64, u64)>,
}

struct Locked {
    start: u64,
    end: u64,
    is_on_fault: bool,
}

pub fn capture(processes: &Processes) -> io::Result<Vec<MemoryLocks>> {
    let lockers = || processes.iter().filter(|process| process.has_locked_memory);
    if lockers().next().is_none() {
        return Ok(Vec::new());
    }
    Tracer::hold(processes, |tracer| {
        let mut all = Vec::new();
        for process in lockers() {
            let on_fault = locked(process)?.into_iter().filter(|range| range.is_on_fault);
            let on_fault: Vec<_> = on_fault.map(|range| (range.start, range.end)).collect();
            let future = future(process, &tracer.caller(process.id)?)?;
            if future != 0 || !on_fault.is_empty() {
                all.push(MemoryLocks { process: process.id, future, on_fault });
            }
        }
        Ok(all)
    })
}

pub fn repair(all: &[MemoryLocks], tracer: &Tracer) -> io::Result<()> {
    for locks in all {
        let caller = tracer.caller(locks.process)?;
        for &(start, end) in &locks.on_fault {
            let arguments = [start as i64, (end - start) as i64, libc::MLOCK_ONFAULT.into()];
            caller.call(libc::SYS_mlock2, &arguments.map(Argument::Number))??;
        }
        if locks.future != 0 {
            caller.call(libc::SYS_mlockall, &[Argument::Number(locks.future.into())])??;
        }
    }
    Ok(())
}

/// Only a new mapping shows it.
fn future(process: &Process, caller: &LentThread) -> io::Result<i32> {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
    let arguments = [0, 1, libc::PROT_NONE, flags, -1, 0].map(i64::from).map(Argument::Number);
    let place = caller.call(libc::SYS_mmap, &arguments)??;
    let locked = locked(process);
    caller.call(libc::SYS_munmap, &[place, 1].map(Argument::Number))??;
    Ok(match locked?.iter().find(|range| (range.start..range.end).contains(&(place as u64))) {
        Some(Locked { is_on_fault: true, .. }) => libc::MCL_FUTURE | libc::MCL_ONFAULT,
        Some(_) => libc::MCL_FUTURE,
        None => 0,
    })
}

fn locked(process: &Process) -> io::Result<Vec<Locked>> {
    let range = |(ProcMapping { start, end, .. }, _, flags): (_, _, &str)| {
        // Linux 6.1 has no name for the flag.
        let is_on_fault = flags.contains(" lf") || flags.contains(" ??");
        flags.contains(" lo").then_some(Locked { start, end, is_on_fault })
    };
    Ok(ProcMapping::in_detail(&process.read("smaps")?).filter_map(range).collect())
}
