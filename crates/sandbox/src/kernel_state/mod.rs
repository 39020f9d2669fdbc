//! The state in the kernel that CRIU drops or changes. It is read at a dump, and put back after
//! each restore while no process has run yet. docs/forks.md has the table.

pub mod compare;
mod events;
mod files;
mod inspect;
mod ipc;
pub mod new_time;
pub mod obstacles;
mod sockets;
mod threads;
mod timers;

use std::io;

use forkspec_model::{Context, Result};
use serde::{Deserialize, Serialize};

pub use self::compare::Description;
use self::events::{edges, eventfds, polls};
pub use self::files::mapped_locks::{MappedLock, find as find_mapped_locks};
use self::files::{locks, mapped_locks, owners, runit, sqlite, terminals, watchers};
use self::inspect::Tracer;
pub use self::inspect::{OpenHandles, Process, Processes};
use self::ipc::{message_queues, semaphore_undo, system_v};
pub use self::sockets::crossings::{Crossings, Survey};
use self::sockets::{datagrams, listeners, socket_files, socket_options};
use self::threads::{last_pid, memory_locks, personalities, scheduling};
pub use self::timers::timer_signals::TimerWatch;
pub use self::timers::uptime::Uptime;
use self::timers::{timerfds, wall_timers};
use crate::criu::{DumpedMemory, FilesImage};

/// That of one container.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct KernelState {
    datagrams: Vec<datagrams::DatagramQueue>,
    eventfds: Vec<eventfds::Eventfd>,
    last_pid: i32,
    listeners: Vec<listeners::Listener>,
    locks: Vec<locks::PosixLock>,
    mapped_locks: Vec<MappedLock>,
    memory_locks: Vec<memory_locks::MemoryLocks>,
    message_queues: Vec<message_queues::MessageQueue>,
    owners: Vec<owners::Ownership>,
    personalities: Vec<personalities::Personality>,
    pollers: Vec<edges::Poller>,
    runit: Vec<runit::Supervised>,
    semaphore_undo: Vec<semaphore_undo::Undo>,
    socket_files: Vec<socket_files::SocketFile>,
    socket_options: Vec<socket_options::SocketOption>,
    sqlite: Vec<sqlite::InodeInfo>,
    system_v: system_v::Objects,
    terminals: Vec<terminals::TerminalBytes>,
    threads: Vec<scheduling::Thread>,
    timers: Vec<timerfds::Timer>,
    wall_timers: Vec<wall_timers::WallTimer>,
    watchers: Vec<watchers::Watcher>,
}

impl KernelState {
    /// Reads a frozen container, before its dump.
    pub fn capture(handles: &OpenHandles, mapped_locks: &[MappedLock]) -> Result<Self> {
        let processes = &handles.processes;
        saved("waits", polls::prolong(processes))?;
        let system_v = saved("System V objects", system_v::capture(processes))?;
        let undo = semaphore_undo::capture(&system_v, processes);
        let pollers = saved("epoll events", edges::capture(handles))?;
        let (eventfds, has_written) = saved("eventfds", eventfds::capture(handles))?;
        if has_written {
            saved("epoll events", edges::repair(&pollers, processes))?;
        }
        Ok(Self {
            datagrams: saved("datagrams", datagrams::capture(handles))?,
            eventfds,
            last_pid: saved("last process id", last_pid::capture(processes))?,
            locks: saved("locks", locks::capture(handles))?,
            mapped_locks: mapped_locks.into(),
            memory_locks: saved("locked memory", memory_locks::capture(processes))?,
            message_queues: saved("message queues", message_queues::capture(processes))?,
            owners: saved("pipes and sockets", owners::capture(handles))?,
            personalities: saved("threads' settings", personalities::capture(processes))?,
            pollers,
            semaphore_undo: saved("semaphores", undo)?,
            socket_options: saved("sockets' options", socket_options::capture(handles))?,
            system_v,
            terminals: saved("terminals", terminals::take(handles))?,
            threads: saved("threads' settings", scheduling::capture(processes))?,
            timers: saved("timers", timerfds::capture(handles))?,
            ..Self::default()
        })
    }

    /// Comes before each try at a dump, since a timer may have fired during the last.
    pub fn capture_wall_timers(&mut self, handles: &OpenHandles) -> Result<()> {
        self.wall_timers = saved("timers", wall_timers::capture(handles))?;
        Ok(())
    }

    /// Reads and edits its dump, while the container still stands as it was dumped.
    pub fn complete(&mut self, handles: &OpenHandles, dumped: &DumpedMemory) -> Result<()> {
        let mut image = saved("open files", FilesImage::read(dumped.images))?;
        saved("eventfds", eventfds::mark(&self.eventfds, &mut image))?;
        self.listeners = saved("listeners", listeners::capture(handles, &image))?;
        self.socket_files = saved("sockets' files", socket_files::capture(handles, &mut image))?;
        self.runit = saved("runit's services", runit::capture(&handles.processes, dumped))?;
        self.sqlite = saved("SQLite databases", sqlite::capture(handles, dumped))?;
        self.watchers = saved("file watches", watchers::capture(handles, &image))?;
        saved("open files", image.save())
    }

    /// For a restore after which the same time of day comes so many nanoseconds later.
    pub fn delayed(&self, by: i128) -> Self {
        let mut state = self.clone();
        state.timers.iter_mut().for_each(|timer| timer.delay(by));
        state.wall_timers.iter_mut().for_each(|timer| timer.delay(by));
        state
    }

    /// Whether [`KernelState::repair`] may ask for the container to be frozen.
    pub fn may_need_freezing(&self) -> bool {
        !self.locks.is_empty() || self.always_needs_freezing()
    }

    fn always_needs_freezing(&self) -> bool {
        !(self.listeners.is_empty()
            && self.mapped_locks.is_empty()
            && self.memory_locks.is_empty()
            && self.personalities.is_empty()
            && self.semaphore_undo.is_empty()
            && self.wall_timers.is_empty())
    }

    /// Puts it into a restored container that CRIU still holds. Some things only a process can do
    /// for itself. For those, `freeze` has to freeze the container and have CRIU let go.
    pub fn repair(&self, processes: &Processes, freeze: impl FnOnce() -> Result<()>) -> Result<()> {
        restored("sockets' options", socket_options::repair(&self.socket_options, processes))?;
        restored("datagrams", datagrams::repair(&self.datagrams, processes))?;
        restored("eventfds", eventfds::repair(&self.eventfds, processes))?;
        restored("last process id", last_pid::repair(self.last_pid, processes))?;
        restored("message queues", message_queues::repair(&self.message_queues, processes))?;
        restored("pipes and sockets", owners::repair(&self.owners, processes))?;
        restored("runit's services", runit::repair(&self.runit, processes))?;
        restored("sockets' files", socket_files::repair(&self.socket_files, processes))?;
        restored("SQLite databases", sqlite::repair(&self.sqlite, processes))?;
        restored("System V objects", system_v::repair(&self.system_v, processes))?;
        restored("threads' settings", scheduling::repair(&self.threads, processes))?;
        restored("timers", timerfds::repair(&self.timers, processes))?;
        restored("epoll events", edges::repair(&self.pollers, processes))?;

        let missing_locks = || restored("locks", locks::missing(&self.locks, processes));
        if !self.always_needs_freezing() && missing_locks()?.is_empty() {
            return Ok(());
        }
        freeze()?;
        let repair = |tracer: &Tracer| {
            // In this order, since to close a file drops its POSIX locks.
            restored("locks", mapped_locks::repair(&self.mapped_locks, tracer))?;
            restored("locks", locks::repair(&missing_locks()?, tracer))?;
            restored("listeners", listeners::repair(&self.listeners, tracer))?;
            restored("locked memory", memory_locks::repair(&self.memory_locks, tracer))?;
            restored("timers", wall_timers::repair(&self.wall_timers, tracer))?;
            restored("threads' settings", personalities::repair(&self.personalities, tracer))?;
            restored("semaphores", semaphore_undo::repair(&self.semaphore_undo, tracer))
        };
        Tracer::hold(processes, |tracer| Ok(repair(tracer)))
            .context("could not hold its processes")?
    }

    /// The last step, after a dump as after a restore. Nothing touches the fork's files after it.
    pub fn settle(&self, processes: &Processes) -> Result<()> {
        restored("terminals", terminals::put_back(&self.terminals, processes))?;
        restored("file watches", watchers::repair(&self.watchers, processes))
    }
}

fn saved<T>(what: &str, outcome: io::Result<T>) -> Result<T> {
    outcome.with_context(|| format!("could not save its {what}"))
}

fn restored<T>(what: &str, outcome: io::Result<T>) -> Result<T> {
    outcome.with_context(|| format!("could not put back its {what}"))
}
