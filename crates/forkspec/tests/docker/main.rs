//! The same inputs, given to real Docker, BuildKit and Compose and to forkspec.

#[path = "../project/mod.rs"]
mod project;

mod builds;
mod compose;
mod daemon;
