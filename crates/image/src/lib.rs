//! The images that services start from: built in, built, or pulled.
//!
//! Everything here runs as root, and is safe when several processes or threads share one home.

mod build;
mod dockerfile;
mod history;
mod image;
mod images;
mod local;
mod packages;
mod patch;
mod prune;
mod registry;
mod store;

pub use build::layers::{Layer, WrittenFile, WrittenFiles};
pub use image::{Image, ImageConfig};
pub use images::{ImageInputs, Images, MadeImage};
pub use packages::PACKAGE_FILES;
