//! `forkspec run`: forks for tests that another runner runs, on the host.
//!
//! A *client* is one of that runner's processes, with all that it starts. It has one fork at a time,
//! to which its connections to the environment lead. The `broker` holds the clients.

mod addresses;
mod api;
mod arguments;
mod broker;
mod client;
mod command;
mod connection;
mod each;
mod forking;
mod hooks;
mod inputs;
mod lease;
mod listing;
mod reading;
mod routing;
mod serve;
mod spares;
mod supply;
mod verdicts;

pub use command::run_command;
pub use each::{Each, run_each};
pub use serve::HostOptions;
