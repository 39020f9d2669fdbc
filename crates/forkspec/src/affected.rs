//! The flags that choose tests by what has changed.

use std::path::PathBuf;

use forkspec_runner::selection;

#[derive(clap::Args)]
#[group(id = "changes")]
pub struct Args {
    /// Only the tests that a change since their last pass can affect
    #[arg(long)]
    pub affected: bool,
    /// Only the tests whose own file or imported helpers differ from the branch's base
    #[arg(long, conflicts_with = "affected")]
    pub changed_only: bool,
    /// What each test's last pass depended on [default: .forkspec/index.sqlite]
    #[arg(long, value_name = "FILE")]
    index: Option<PathBuf>,
    /// Write the merged coverage of the tests that ran, as lcov
    #[arg(long, value_name = "DIR")]
    coverage: Option<PathBuf>,
}

impl Args {
    pub fn options(&self) -> selection::Options {
        selection::Options {
            affected: self.affected,
            changed_only: self.changed_only,
            index: self.index.clone(),
            coverage: self.coverage.clone(),
        }
    }
}
