//! What CRIU loses of timers.

pub mod timer_signals;
pub mod timerfds;
pub mod uptime;
pub mod wall_timers;
