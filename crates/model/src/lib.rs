//! The data that every other part of forkspec agrees on. Nothing here does I/O.

pub mod addressing;
pub mod api;
pub mod changes;
pub mod check;
pub mod container;
pub mod coverage;
pub mod debug;
pub mod environment;
pub mod event;
pub mod exit_code;
pub mod fake;
pub mod golden;
pub mod journal;
pub mod lifecycle;
mod log;
mod names;
pub mod network;
pub mod problem;
pub mod run;
pub mod shared;
pub mod suite;
pub mod traffic;
pub mod tree;
mod validate;
pub mod wire;

#[cfg(test)]
mod typescript;

pub use log::Logged;
pub use problem::{Annotate, Context, Location, Problem, ProblemKind, Result};
