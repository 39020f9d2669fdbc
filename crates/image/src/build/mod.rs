//! All that knows of BuildKit and of the daemon that it lives in: how that builds, pulls and loads
//! an image, and how it stores layers.

pub mod archive;
pub mod builtin;
pub mod daemon;
mod inspect;
pub mod layers;
pub mod plan;
pub mod pull;
pub mod secrets;
mod step_network;
pub mod steps;
pub mod storage;
mod transcript;
