//! The flags of `forkspec test`.

use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;
use std::time::Duration;

use forkspec_host::settings::CI;
use forkspec_model::golden::UpdateMode;
use forkspec_plan::ShardNumber;
use forkspec_runner::{Options, Pace, Selecting, Setup};

use crate::flags::numbers::{parse_count, parse_retries};
use crate::flags::{cache, engine, reports, suite, terminal};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    pub suite: suite::Args,
    #[command(flatten)]
    selection: suite::Selection,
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
    /// Only the tests that have not passed since they failed or were blocked
    #[arg(long)]
    pub last_failed: bool,
    /// Run again after each change to the project: the tests that it can affect
    #[arg(long, conflicts_with = "shard")]
    pub watch: bool,
    /// Give each edit to a service a provisional answer first, however quick the exact run is
    #[arg(long, requires = "watch")]
    pub first_answer: bool,
    /// Only the I-th of N parts of the tree; `forkspec merge` joins their records
    #[arg(long, value_name = "I/N")]
    pub shard: Option<ShardNumber>,
    /// Make the shards even by the times in this record of an earlier run
    #[arg(long, value_name = "FILE", requires = "shard")]
    pub shard_times: Option<PathBuf>,
    #[command(flatten)]
    engine: engine::Args,
    /// How many forks may run at once [default: the number of cores]
    #[arg(long, short, value_name = "N", value_parser = parse_count::<NonZeroUsize>)]
    jobs: Option<NonZeroUsize>,
    /// Start no more tests after the first failure
    #[arg(long)]
    fail_fast: bool,
    /// Exit with 0 if a stored run of the merge base has every failure too
    #[arg(long, conflicts_with = "fail_fast")]
    pub ignore_preexisting_failures: bool,
    /// Try a failed test again, up to N times; a pass is then flaky
    #[arg(long, value_name = "N", default_value_t = 0, hide_default_value = true)]
    #[arg(value_parser = parse_retries, allow_negative_numbers = true)]
    retries: u32,
    /// Run each test N times, to find those that fail now and then
    #[arg(long, value_name = "N", value_parser = parse_count::<NonZeroU32>)]
    repeat: Option<NonZeroU32>,
    /// Write the golden files of the tests that pass: the changed ones, only missing ones, or all
    #[arg(long, short, value_name = "MODE", num_args = 0..=1, default_missing_value = "changed")]
    #[arg(conflicts_with_all = ["repeat", "reuse"])]
    pub update_snapshots: Option<UpdateMode>,
    /// Start from the stored states of the selected tests' ancestors, instead of running those
    #[arg(long, conflicts_with = "no_cache")]
    reuse: bool,
    #[command(flatten)]
    pub cache: cache::Args,
    /// Spend at most this long on finding out what the failed tests changed; 0 turns that off
    #[arg(long, value_name = "SECONDS", default_value_t = 30)]
    #[arg(value_parser = parse_retries, allow_negative_numbers = true)]
    changes_time: u32,
    /// Don't look for missing awaits
    #[arg(long)]
    pub no_check: bool,
    #[command(flatten)]
    pub terminal: terminal::Args,
    #[command(flatten)]
    pub reports: reports::Args,
}

impl Args {
    /// All but what has to be read from files.
    pub fn options(&self) -> Options {
        let is_on = |value: String| !["0", "false"].contains(&value.to_lowercase().as_str());
        let jobs = self.jobs.or(std::thread::available_parallelism().ok());
        Options {
            setup: Setup { engine: self.engine.kind(), ..self.cache.setup() },
            selecting: Selecting {
                filter: self.selection.filter(),
                affected: self.affected,
                changed_only: self.changed_only,
                index: self.index.clone(),
            },
            pace: Pace {
                jobs: jobs.map_or(1, NonZeroUsize::get),
                fit_jobs: self.jobs.is_none(),
                fail_fast: self.fail_fast,
                retries: self.retries,
                repeat: self.repeat.map_or(1, NonZeroU32::get),
                // A stored end state would vouch for the golden files that its test has replaced.
                reuse: (self.reuse || self.watch || self.last_failed)
                    && self.update_snapshots.is_none(),
                goldens: Default::default(),
                changes_time: Duration::from_secs(self.changes_time.into()),
                folder: None,
            },
            refuse_only: CI.text().is_some_and(is_on),
            check: !self.no_check && !self.watch,
            coverage: self.coverage.clone(),
            outputs: self.outputs(),
            ..Options::default()
        }
    }

    /// The files and folders that a run writes on request. They are no change to the project.
    pub fn outputs(&self) -> Vec<PathBuf> {
        let index = self.index.iter().flat_map(|index| {
            ["", "-journal", "-wal", "-shm"].map(|ending| {
                let mut file = index.clone().into_os_string();
                file.push(ending);
                PathBuf::from(file)
            })
        });
        let named = self.reports.paths().cloned().chain(index).chain(self.coverage.clone());
        named.filter_map(|path| resolve(&std::path::absolute(path).ok()?)).collect()
    }
}

/// Follows the symbolic links in as much of a path as exists.
pub fn resolve(path: &std::path::Path) -> Option<PathBuf> {
    path.canonicalize().ok().or_else(|| Some(resolve(path.parent()?)?.join(path.file_name()?)))
}
