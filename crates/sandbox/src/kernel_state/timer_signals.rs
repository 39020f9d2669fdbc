//! CRIU reads a process's pending signals long before its timers, so an alarm that goes off in
//! between is in neither. A dump during which these signals change has to be made again.

use std::io;

use super::processes::{Processes, field, unreadable};

/// The signals of timers that wait for each process and thread.
pub fn pending(processes: &Processes) -> io::Result<Vec<u64>> {
    let mut sets = Vec::new();
    for process in processes.iter() {
        let timers = process.read("timers")?;
        let signals = signals_of(&timers);
        let mut read = |file: &str, name| {
            let status = process.read(file)?;
            let set = field(&status, name).and_then(|set| u64::from_str_radix(set, 16).ok());
            set.map(|set| sets.push(set & signals)).ok_or_else(unreadable)
        };
        read("status", "ShdPnd")?;
        if timers.contains("/tid.") {
            for thread in process.list("task")? {
                read(&format!("task/{thread}/status"), "SigPnd")?;
            }
        }
    }
    Ok(sets)
}

/// The set of those that a process's alarm, and the timers in its /proc/PID/timers, may send.
pub fn signals_of(timers: &str) -> u64 {
    let signal = |line: &str| line.strip_prefix("signal: ")?.split_once('/')?.0.parse().ok();
    let signals = timers.lines().filter_map(signal).chain([libc::SIGALRM]);
    signals
        .filter(|signal| (1..=64).contains(signal))
        .fold(0, |set, signal| set | 1 << (signal - 1))
}
