//! `forkspec list`

use std::path::PathBuf;

use forkspec_model::{Result, exit_code};
use forkspec_report::{list_json, print_list};
use forkspec_runner::Selecting;

use crate::flags::suite;
use crate::output;
use crate::privilege::worker;

const PROVISIONAL: &str =
    "This is provisional: nothing was built, and a build that changes more selects more.\n";

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    suite: suite::Args,
    #[command(flatten)]
    selection: suite::Selection,
    /// Only the tests that a change since their last pass can affect, each with its reason
    #[arg(long)]
    affected: bool,
    /// Only the tests whose own file or imported helpers differ from the branch's base
    #[arg(long, conflicts_with = "affected")]
    changed_only: bool,
    /// What each test's last pass depended on [default: .forkspec/index.sqlite]
    #[arg(long, value_name = "FILE", requires = "affected")]
    index: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Result<u8> {
    let (source, host) = (args.suite.source()?, worker::enter()?);
    let Args { affected, changed_only, .. } = *args;
    let (filter, index) = (args.selection.filter(), args.index.clone());
    let options = Selecting { filter, affected, changed_only, index };
    let list = move |events: &_| forkspec_runner::list(&host, &source, &options, events);
    let (environment, tests) = output::masked(output::with_progress(list)?);
    match args.json {
        true => output::print(&list_json(&environment, &tests)),
        false => print_list(&environment, &tests),
    }
    match (args.affected, args.json) {
        (true, true) => output::note(PROVISIONAL),
        (true, false) => output::print(PROVISIONAL),
        (false, _) => {}
    }
    Ok(exit_code::OK)
}
