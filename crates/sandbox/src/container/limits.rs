//! Ends a container that runs away, before it takes the machine with it.
//!
//! It looks rather than sets a cgroup's limits: version 2 gives no controller to a cgroup beneath
//! one that holds the caller's processes, and the caller's is not ours to change.

use std::fs;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use forkspec_agent::protocol::Exit;
use forkspec_host::settings::{MEMORY_LIMIT, PROCESS_LIMIT};
use forkspec_model::container::ContainerSettings;
use forkspec_model::{Context, Logged, Result, problem};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open, pidfd_send_signal};

use super::Container;
use crate::system::{available_memory, memory, size};

const DEFAULT_PROCESSES: u64 = 4096;
/// For a container with limits of its own.
const PERIOD: Duration = Duration::from_millis(25);
/// The others get one look in so many periods.
const PERIODS: u32 = 8;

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
            let mut rounds = (0..PERIODS).cycle();
            while weak.upgrade().map(|limits| limits.look(rounds.next() == Some(0))).is_some() {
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

    fn look(self: Arc<Self>, at_all: bool) {
        let watched = std::mem::take(&mut *self.watched.lock().unwrap());
        for weak in watched {
            let Some(container) = weak.upgrade() else { continue };
            let ContainerSettings { memory_bytes, pids_limit, .. } = container.info.settings;
            let is_due = at_all || memory_bytes.or(pids_limit).is_some();
            let Some(exit) = is_due.then(|| self.breach(&container)).flatten() else {
                self.watched.lock().unwrap().push(weak);
                continue;
            };
            let limits = self.clone();
            // The agent may be frozen, and the others are to be watched meanwhile.
            std::thread::spawn(move || {
                punish(&container, exit).or_log("could not end a container that is over its limit");
                limits.watched.lock().unwrap().push(weak);
            });
        }
    }

    fn breach(&self, container: &Container) -> Option<Exit> {
        let read = |name| container.cgroup.read(name).unwrap_or_default();
        let (own, threads) =
            (&container.info.settings, read("cgroup.threads").lines().count() as u64);
        // The agent is not the service's.
        if let Some(limit) = own.pids_limit.filter(|limit| threads > limit + 1) {
            return Some(Exit::OverPidsLimit(limit));
        }
        if self.processes > 0 && threads > self.processes {
            return Some(Exit::TooManyProcesses(self.processes));
        }
        let pids = read("cgroup.procs");
        let total = |bytes: fn(&str) -> Option<u64>| pids.lines().filter_map(bytes).sum::<u64>();
        let most = total(anonymous_bytes);
        let is_over = |&limit: &u64| limit > 0 && most > limit && total(own_share) > limit;
        let own = own.memory_bytes.filter(is_over).map(Exit::OverMemoryLimit);
        own.or_else(|| is_over(&self.bytes).then_some(Exit::TooMuchMemory(self.bytes)))
    }
}

/// Past its own memory limit it loses only its largest process, as to the kernel's OOM killer.
fn punish(container: &Container, exit: Exit) -> Result<()> {
    // This waits until a snapshot is over.
    container.agent.status()?;
    if !matches!(exit, Exit::OverMemoryLimit(_)) {
        return container.agent.kill_all(exit);
    }
    let pids = container.cgroup.read("cgroup.procs").context("could not list its processes")?;
    let size = |pid: &&str| anonymous_bytes(pid);
    let Some(pid) = pids.lines().max_by_key(size).and_then(|pid| pid.parse().ok()) else {
        return Ok(());
    };
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
    let field = |name| status.lines().find_map(|line| line.strip_prefix(name)).map(str::trim);
    let (name, init) = (field("Name:").unwrap_or_default(), container.pid());
    let is_behind_init = container.info.settings.init && field("PPid:") == Some(&init.to_string());
    if pid == init || is_behind_init {
        return container.agent.kill_all(exit);
    }
    let victim = Pid::from_raw(pid).and_then(|pid| pidfd_open(pid, PidfdFlags::empty()).ok());
    let Some(victim) = victim else { return Ok(()) };
    // First, since the service may end with it.
    container.agent.note(format!("forkspec: process {name:?} {exit}"))?;
    pidfd_send_signal(&victim, Signal::KILL).context("could not kill its largest process")?;
    // Its memory counts until it has ended.
    let _ = poll(&mut [PollFd::new(&victim, PollFlags::IN)], None);
    Ok(())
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
