//! One module for each subcommand. Each `run` gives the exit code, or a problem for `main` to show.

pub mod cache;
pub mod check;
pub mod completions;
pub mod debug;
pub mod diff;
pub mod docs;
pub mod doctor;
pub mod down;
pub mod eval;
pub mod init;
pub mod list;
pub mod mcp;
pub mod merge;
pub mod report;
pub mod rewind;
pub mod run;
pub mod shell;
pub mod snapshot;
pub mod test;
pub mod toolbox;
pub mod up;
