//! A project's `.forkspec/`: the records of its runs, what failed in them, and the files of `up`.

mod create;
pub mod fingerprint;
pub mod history;
mod private;
pub mod runs;
pub mod up;
