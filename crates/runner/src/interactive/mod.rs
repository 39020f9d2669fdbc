//! `shell`, `eval` and `up`: the executor runs a test's path, and hands its fork over.

mod forward;
mod hold;
mod reach;
mod visit;

pub use forward::ForwardedPort;
pub use hold::{Held, Recorded, hold};
pub use visit::{Visit, visit};
