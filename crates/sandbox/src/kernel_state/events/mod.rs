//! What CRIU loses of `epoll`, `poll` and the descriptors that only wake them.

pub mod edges;
pub mod eventfds;
pub mod polls;
mod signalfds;
