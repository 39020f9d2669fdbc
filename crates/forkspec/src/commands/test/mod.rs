//! `forkspec test`

mod args;
mod preexisting;
mod run;
mod watch;

pub use self::args::Args;
use self::watch::Job;
use crate::output;

pub fn run(mut args: Args) -> u8 {
    let done = match args.watch.then(Job::of_this_process) {
        None | Some(Some(Job::FirstRound)) => run::once(&args),
        Some(Some(Job::LaterRound)) => {
            (args.affected, args.changed_only) = (true, false);
            (args.last_failed, args.cache) = Default::default();
            run::once(&args)
        }
        Some(Some(Job::Check)) => watch::check(&args),
        Some(None) => watch::watch(&args),
    };
    done.unwrap_or_else(|problem| output::fail(&problem))
}
