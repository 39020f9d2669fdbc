//! What `setarch` sets, such as that a thread's programs get no random addresses. CRIU reads it,
//! but doesn't restore it.

use std::io;

use serde::{Deserialize, Serialize};

use super::scheduling::id_of;
use crate::kernel_state::inspect::{Argument, Processes, Tracer, unreadable};

#[derive(Clone, Serialize, Deserialize)]
pub struct Personality {
    process: i32,
    thread: i32,
    flags: u32,
}

/// It looks at the other threads only if a process's first has one.
pub fn capture(processes: &Processes) -> io::Result<Vec<Personality>> {
    let parse = |text: String| u32::from_str_radix(text.trim(), 16).map_err(|_| unreadable());
    let (usual, mut all) = (parse(processes.agent()?.read("personality")?)?, Vec::new());
    for process in processes.iter().skip(1) {
        if parse(process.read("personality")?)? != usual {
            for thread in process.list("task")? {
                let flags = parse(process.read(&format!("task/{thread}/personality"))?)?;
                all.push(Personality { process: process.id, thread: id_of(thread)?, flags });
            }
        }
    }
    Ok(all)
}

pub fn repair(all: &[Personality], tracer: &Tracer) -> io::Result<()> {
    for threads in all.chunk_by(|a, b| a.process == b.process) {
        let process = tracer.processes.get(threads[0].process)?;
        for thread in process.list("task")? {
            let id = id_of(thread)?;
            if let Some(own) = threads.iter().find(|own| own.thread == id) {
                let caller = tracer.caller(process.id)?.on_thread(thread);
                caller.call(libc::SYS_personality, &[Argument::Number(own.flags.into())])??;
            }
        }
    }
    Ok(())
}
