//! `forkspec list`

use forkspec_model::exit_code;
use forkspec_report::{list_json, print_list};

use crate::{suite, worker};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    suite: suite::Args,
    #[command(flatten)]
    selection: suite::Selection,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> u8 {
    let listed = args.suite.source().and_then(|source| {
        let (host, filter) = (worker::enter()?, args.selection.filter.clone());
        worker::with_progress(move |events| {
            forkspec_runner::list(&host, &source, filter.as_deref(), events)
        })
    });
    match listed {
        Ok((environment, tests)) if args.json => worker::print(&list_json(&environment, &tests)),
        Ok((environment, tests)) => print_list(&environment, &tests),
        Err(problem) => return worker::fail(&problem),
    }
    exit_code::OK
}
