//! Loads a suite, builds and boots its environment, and runs its tests on forks.
//!
//! Every entry point must be called in the worker of [`isolate`].

mod attempt;
mod blueprint;
mod boot;
pub mod cache;
mod dispatch;
pub mod doctor;
mod engine;
mod events;
mod harness;
mod link;
mod logs;
mod machine;
mod project;
mod ready;
mod run;
mod schedule;

pub use events::Events;
pub use forkspec_sandbox::{Host, Interrupt, Role, isolate};
pub use machine::sweep;
pub use project::Source;
pub use run::{Options, list, test};
