//! All that knows of buildah: how it builds, pulls and loads an image, and how it stores layers.

pub mod archive;
pub mod buildah;
pub mod builtin;
mod inspect;
pub mod layers;
pub mod plan;
pub mod pull;
pub mod secrets;
pub mod steps;
