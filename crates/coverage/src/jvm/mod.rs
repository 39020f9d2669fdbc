//! Classes and jars, and what forkspec's Java agent reports of them.

mod artifact;
mod class;
pub mod report;
mod sources;

pub use artifact::{ARCHIVES, artifact};
pub use sources::{LANGUAGES, Sources};
