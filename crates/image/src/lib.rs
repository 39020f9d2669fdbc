//! The toolbox, and the images that services start from: built in, built, or pulled.
//!
//! Everything here runs as root, and is safe when several processes or threads share one home.

mod bootstrap;
mod criu;
mod disk;
mod enclosure;
mod host;
mod mirror;
mod process;
mod toolbox;

pub use toolbox::Toolbox;

/// Gets one line of output at a time.
pub type Progress<'a> = &'a (dyn Fn(&str) + Sync);
