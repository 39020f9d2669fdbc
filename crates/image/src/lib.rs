//! The toolbox, and the images that services start from: built in, built, or pulled.
//!
//! Everything here runs as root, and is safe when several processes or threads share one home.

mod archive;
mod build;
mod buildah;
mod builtin;
mod credentials;
mod disk;
mod dockerfile;
mod enclosure;
mod history;
mod host;
mod images;
mod layers;
mod packages;
mod plan;
mod platform;
mod process;
mod prune;
mod records;
mod reference;
mod registry;
mod secrets;
mod toolbox;
mod words;

pub use images::{Images, Inputs, Made};
pub use layers::{Layer, Written, WrittenFile};
pub use records::{Image, ImageConfig};
pub use toolbox::Toolbox;

/// Gets one line of output at a time.
pub type Progress<'a> = &'a (dyn Fn(&str) + Sync);
