//! `forkspec test`

mod changes;
mod last_failed;
mod preexisting;
mod run;
mod shard;
mod shard_files;
mod watch;

use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;

use clap::ValueEnum;
use forkspec_model::run::EngineKind;
use forkspec_runner::Options;

use crate::{affected, no_cache, report_files, suite, worker};
use watch::Job;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    suite: suite::Args,
    #[command(flatten)]
    selection: suite::Selection,
    #[command(flatten)]
    changes: affected::Args,
    /// Only the tests that have not passed since they failed or were blocked
    #[arg(long)]
    last_failed: bool,
    /// Run again after each change to the project: the tests that it can affect
    #[arg(long, conflicts_with = "shard")]
    watch: bool,
    /// Only the I-th of N parts of the tree; `forkspec merge` joins their records
    #[arg(long, value_name = "I/N")]
    shard: Option<shard::Part>,
    /// Make the shards even by the times in this record of an earlier run
    #[arg(long, value_name = "FILE", requires = "shard")]
    shard_times: Option<PathBuf>,
    /// How tests get their parent's state [default: criu, and replay where that can't work]
    #[arg(long)]
    engine: Option<Engine>,
    /// How many forks may run at once [default: the number of cores]
    #[arg(long, short, value_name = "N", value_parser = parse_count::<NonZeroUsize>)]
    jobs: Option<NonZeroUsize>,
    /// Start no more tests after the first failure
    #[arg(long)]
    fail_fast: bool,
    /// Exit with 0 if a stored run of the merge base has every failure too
    #[arg(long, conflicts_with = "fail_fast")]
    ignore_preexisting_failures: bool,
    /// Try a failed test again, up to N times; a pass is then flaky
    #[arg(long, value_name = "N", default_value_t = 0, hide_default_value = true)]
    #[arg(value_parser = parse_retries, allow_negative_numbers = true)]
    retries: u32,
    /// Run each test N times, to find those that fail now and then
    #[arg(long, value_name = "N", value_parser = parse_count::<NonZeroU32>)]
    repeat: Option<NonZeroU32>,
    /// Start from the stored states of the selected tests' ancestors, instead of running those
    #[arg(long, conflicts_with = "no_cache")]
    reuse: bool,
    #[command(flatten)]
    cache: no_cache::Args,
    /// Don't look for misused wrapped values and missing awaits
    #[arg(long)]
    no_check: bool,
    #[command(flatten)]
    reports: report_files::Args,
}

#[derive(Clone, Copy, ValueEnum)]
enum Engine {
    /// Restore a snapshot
    Criu,
    /// Boot afresh, and run the ancestors again
    Replay,
}

pub fn run(mut args: Args) -> u8 {
    let done = match args.watch.then(Job::of_this_process) {
        None | Some(Some(Job::FirstRound)) => run::once(&args),
        Some(Some(Job::LaterRound)) => {
            (args.changes.affected, args.changes.changed_only) = (true, false);
            (args.last_failed, args.cache) = (false, no_cache::Args::default());
            run::once(&args)
        }
        Some(Some(Job::Check)) => watch::check(&args),
        Some(None) => watch::watch(&args),
    };
    done.unwrap_or_else(|problem| worker::fail(&problem))
}

impl Args {
    fn options(&self) -> Options {
        let is_on = |value: String| !["", "0", "false"].contains(&value.to_lowercase().as_str());
        Options {
            filter: self.selection.filter.clone(),
            engine: self.engine.map(|engine| match engine {
                Engine::Criu => EngineKind::Criu,
                Engine::Replay => EngineKind::Replay,
            }),
            jobs: self
                .jobs
                .or(std::thread::available_parallelism().ok())
                .map_or(1, NonZeroUsize::get),
            fit_jobs: self.jobs.is_none(),
            fail_fast: self.fail_fast,
            selection: self.changes.options(),
            narrow: None,
            retries: self.retries,
            repeat: self.repeat.map_or(1, NonZeroU32::get),
            reuse: self.reuse || self.watch || self.last_failed,
            cache: self.cache.uses_states(),
            rebuild: self.cache.rebuilds(),
            refuse_only: std::env::var("CI").is_ok_and(is_on),
            check: !self.no_check && !self.watch,
            folder: None,
        }
    }

    /// The files and folders that a run writes on request. They are no change to the project.
    fn outputs(&self) -> Vec<PathBuf> {
        let selection = self.changes.options();
        let index = selection.index.iter().flat_map(|index| {
            ["", "-journal", "-wal", "-shm"].map(|ending| {
                let mut file = index.clone().into_os_string();
                file.push(ending);
                PathBuf::from(file)
            })
        });
        let named = self.reports.paths().cloned().chain(index).chain(selection.coverage);
        named.filter_map(|path| resolve(&std::path::absolute(path).ok()?)).collect()
    }
}

/// Follows the symbolic links in as much of a path as exists.
fn resolve(path: &std::path::Path) -> Option<PathBuf> {
    path.canonicalize().ok().or_else(|| Some(resolve(path.parent()?)?.join(path.file_name()?)))
}

fn parse_retries(text: &str) -> Result<u32, &'static str> {
    text.parse().map_err(|_| "give a whole number, 0 or more")
}

fn parse_count<N: std::str::FromStr>(text: &str) -> Result<N, &'static str> {
    text.parse().map_err(|_| "give a whole number, 1 or more")
}
