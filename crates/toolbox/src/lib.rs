//! One Debian root with the programs that forkspec runs, which makes the host's own irrelevant.
//!
//! Everything here runs as root, and is safe when several processes or threads share one home.

mod archive;
mod bootstrap;
pub mod disk;
mod enclosure;
mod mirror;
pub mod network;
pub mod parts;
pub mod platform;
mod process;
mod toolbox;

pub use enclosure::Enclosure;
pub use process::{ProgramExit, visible};
pub use toolbox::Toolbox;
