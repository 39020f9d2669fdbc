//! `forkspec test`

mod args;
mod preexisting;
mod round;
mod run;
mod watch;

use forkspec_model::Result;

pub use self::args::Args;
use self::round::Round;
use self::watch::Job;

pub fn run(mut args: Args) -> Result<u8> {
    match args.watch.then(Job::of_this_process) {
        None => run::once(&args, None),
        Some(Some(Job::FirstRound)) => run::once(&args, Round::of_this_process()),
        Some(Some(Job::LaterRound)) => {
            (args.affected, args.changed_only) = (true, false);
            // A round that wrote golden files would start the next, perhaps for ever.
            (args.last_failed, args.cache, args.update_snapshots) = Default::default();
            run::once(&args, Round::of_this_process())
        }
        Some(Some(Job::Check)) => watch::check(&args),
        Some(None) => watch::watch(&args),
    }
}
