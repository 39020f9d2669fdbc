//! Which of a project's files a build or a volume gets, and their hashes.
//!
//! A run works from one frozen copy of the project, so what is hashed is what is read. That copy
//! has every name, but only the content that something reads.

mod any_name;
mod build;
mod file_set;
mod filler;
mod frozen;
mod held;
pub mod ignore;
mod journal;
mod late;
mod pattern;
mod project;
mod provisional;
mod reach;
mod read;
mod tree;
mod update;
mod withheld;

pub use build::{BuildContext, DockerfileText};
pub use file_set::{FileSet, ListedFile, Listing};
pub use filler::Filler;
pub use pattern::{Pattern, clean};
pub use project::Project;
pub use reach::{Reached, Rule};
pub use read::Read;
