//! The ways into a container that stands still: /proc, its namespaces, and ptrace.

pub mod enter;
mod handles;
mod posix_timers;
mod processes;
pub mod sockopt;
mod tracer;

pub use self::handles::{OpenHandles, OpenSocket, count_watches, readiness};
pub use self::posix_timers::{PosixTimer, TimerSetting};
pub use self::processes::{FdSlot, Process, Processes};
pub use self::tracer::{Argument, LentThread, Tracer};
pub use crate::system::status::{field, hex_field, inner_id, read_text, unreadable};
