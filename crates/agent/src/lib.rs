//! What the agent, PID 1 of every container, shares with the runner.

pub mod copy;
pub mod names;
pub mod protocol;
