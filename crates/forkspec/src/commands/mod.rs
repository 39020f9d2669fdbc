//! One module for each subcommand. Each `run` gives the exit code.

pub mod cache;
pub mod doctor;
pub mod list;
pub mod test;
