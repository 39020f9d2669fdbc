//! What CRIU loses of processes' and threads' own settings.

pub mod last_pid;
pub mod memory_locks;
pub mod personalities;
pub mod scheduling;
