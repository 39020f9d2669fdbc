//! What the agent, forkspec's process in every container, shares with the runner.

pub mod bpf;
pub mod clock;
pub mod copy;
pub mod dns;
pub mod names;
pub mod options;
pub mod protocol;

use std::{fmt, io};

/// Says what failed: `could not <what>: <error>`.
pub fn doing<E: Into<io::Error>>(what: impl fmt::Display) -> impl FnOnce(E) -> io::Error {
    move |error| io::Error::other(format!("could not {what}: {}", error.into()))
}
