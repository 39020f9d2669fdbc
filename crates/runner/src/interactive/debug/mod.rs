//! `forkspec debug`: one test, in a fork that its user can stop, see and attach debuggers to. Nothing
//! snapshots that fork once it is open, and the test's result goes nowhere but to the caller.

mod admission;
mod board;
mod control;
mod node;
mod prepare;
mod raw_port;
mod relay;
mod server;
mod session;

pub use prepare::{DebugOptions, ServicePort, prepare};
pub use server::PageFiles;
pub use session::DebugSession;
