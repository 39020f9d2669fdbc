//! Ends a container that runs away, before it takes the machine with it.
//!
//! It looks rather than sets a cgroup's limits: version 2 gives no controller to a cgroup beneath
//! one that holds the caller's processes, and the caller's is not ours to change.

use std::fs;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use forkspec_agent::protocol::Exit;
use forkspec_host::settings::{MEMORY_LIMIT, PROCESS_LIMIT};
use forkspec_model::{Logged, Result, problem};

use super::Container;
use crate::system::{available_memory, memory, size};

const DEFAULT_PROCESSES: u64 = 4096;
const PERIOD: Duration = Duration::from_millis(200);

/// For each container. 0 is no limit.
pub struct Limits {
    bytes: u64,
    /// Threads count too, as they do for the kernel.
    processes: u64,
    watched: Mutex<Vec<Weak<Container>>>,
}

impl Limits {
    /// They hold until the last copy is dropped.
    pub fn enforce() -> Result<Arc<Self>> {
        let bytes = size::from_setting(MEMORY_LIMIT)?;
        let bytes = bytes.unwrap_or_else(|| (available_memory() / 4 * 3).max(1 << 30));
        let limits =
            Arc::new(Self { bytes, processes: process_limit()?, watched: Mutex::default() });
        let weak = Arc::downgrade(&limits);
        std::thread::spawn(move || {
            while weak.upgrade().map(|limits| limits.look()).is_some() {
                std::thread::sleep(PERIOD);
            }
        });
        Ok(limits)
    }

    pub fn watch(&self, container: Container) -> Arc<Container> {
        let container = Arc::new(container);
        self.watched.lock().unwrap().push(Arc::downgrade(&container));
        container
    }

    fn look(self: Arc<Self>) {
        let watched = std::mem::take(&mut *self.watched.lock().unwrap());
        for weak in watched {
            let Some(container) = weak.upgrade() else { continue };
            let Some(exit) = self.breach(&container) else {
                self.watched.lock().unwrap().push(weak);
                continue;
            };
            let (agent, limits) = (container.agent.clone(), self.clone());
            // The agent may be frozen, and the others are to be watched meanwhile.
            std::thread::spawn(move || {
                agent.kill_all(exit).or_log("could not end a container that is over its limit");
                limits.watched.lock().unwrap().push(weak);
            });
        }
    }

    fn breach(&self, container: &Container) -> Option<Exit> {
        let read = |name| container.cgroup.read(name).unwrap_or_default();
        if self.processes > 0 && read("cgroup.threads").lines().count() as u64 > self.processes {
            return Some(Exit::TooManyProcesses(self.processes));
        }
        let pids = read("cgroup.procs");
        let is_over = |bytes: fn(&str) -> Option<u64>| {
            pids.lines().filter_map(bytes).sum::<u64>() > self.bytes
        };
        (self.bytes > 0 && is_over(anonymous_bytes) && is_over(own_share))
            .then_some(Exit::TooMuchMemory(self.bytes))
    }
}

/// Quick, but it counts in full what forked workers share.
fn anonymous_bytes(pid: &str) -> Option<u64> {
    let status = fs::read_to_string(format!("/proc/{pid}/statm")).ok()?;
    let mut pages = status.split(' ').skip(1).map(|count| count.parse::<u64>().ok());
    let (resident, backed) = (pages.next()??, pages.next()??);
    Some(resident.saturating_sub(backed) * memory::page_bytes())
}

fn own_share(pid: &str) -> Option<u64> {
    let totals = fs::read_to_string(format!("/proc/{pid}/smaps_rollup")).ok()?;
    memory::field(&totals, "Pss_Anon:").map(|kib| kib << 10)
}

fn process_limit() -> Result<u64> {
    let Some(text) = PROCESS_LIMIT.get() else {
        return Ok(DEFAULT_PROCESSES);
    };
    text.to_str().and_then(|text| text.parse().ok()).ok_or_else(|| {
        problem!("{PROCESS_LIMIT} is {text:?}, which is not a count")
            .help("give a whole number, or 0 for no limit")
    })
}
