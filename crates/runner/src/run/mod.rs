//! `forkspec test` and `forkspec list`.

mod list;
mod options;
mod reporter;
mod shard_files;
mod test;

pub use list::list;
pub use options::{Options, Selecting};
pub use reporter::finish_reporting;
pub use test::{test, test_on};
