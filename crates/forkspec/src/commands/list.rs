//! `forkspec list`

use std::path::PathBuf;

use forkspec_model::exit_code;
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

pub fn run(args: &Args) -> u8 {
    let listed = args.suite.source().and_then(|source| {
        let (host, filter) = (worker::enter()?, args.selection.filter.clone());
        let Args { affected, changed_only, ref index, .. } = *args;
        let options = Selecting { filter, affected, changed_only, index: index.clone() };
        output::with_progress(move |events| forkspec_runner::list(&host, &source, &options, events))
    });
    match listed.map(output::masked) {
        Ok((environment, tests)) if args.json => output::print(&list_json(&environment, &tests)),
        Ok((environment, tests)) => print_list(&environment, &tests),
        Err(problem) => return output::fail(&problem),
    }
    match (args.affected, args.json) {
        (true, true) => output::note(PROVISIONAL),
        (true, false) => output::print(PROVISIONAL),
        (false, _) => {}
    }
    exit_code::OK
}
