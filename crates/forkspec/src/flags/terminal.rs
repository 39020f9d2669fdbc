//! The flags that say what a run prints.

use forkspec_report::Showing;

#[derive(clap::Args)]
#[group(id = "terminal")]
pub struct Args {
    /// What to print
    #[arg(long, default_value = "tree")]
    reporter: Reporter,
    /// Print what passing tests wrote to their console too
    #[arg(long)]
    show_output: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Reporter {
    /// The progress, each test's result, the failures and the totals
    Tree,
    /// Only the failures and the totals
    Failures,
}

impl Args {
    pub fn showing(&self) -> Showing {
        Showing { only_failures: self.reporter == Reporter::Failures, console: self.show_output }
    }
}
