//! `forkspec run`

use std::ffi::OsString;
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use forkspec_host::{Caller, RunFolder};
use forkspec_model::api::Isolation;
use forkspec_model::run::{End, RunEvent};
use forkspec_model::{Result, exit_code};
use forkspec_report::{RecordBuilder, Terminal};
use forkspec_runner::{Each, HostOptions, Interrupt, Pace, Setup};

use crate::flags::numbers::{parse_count, parse_retries};
use crate::flags::{cache, engine, reports, suite};
use crate::output;
use crate::privilege::worker;

const EACH: &str = "With --each";

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("of_each").multiple(true).requires("each")
    .args(["jobs", "retries", "timeout", "fail_fast", "json", "junit", "html"])))]
pub struct Args {
    /// Your test runner, such as `npx playwright test` or `pytest`
    #[arg(last = true, required = true, value_name = "CMD")]
    command: Vec<OsString>,
    #[command(flatten)]
    suite: suite::Args,
    /// Which tests share a fork
    #[arg(long, value_name = "UNIT", default_value = "auto", conflicts_with = "each")]
    isolate: Unit,
    /// Only the tests that a change since their last pass can affect
    #[arg(long)]
    affected: bool,
    /// What each test's last pass depended on [default: .forkspec/run-index.sqlite]
    #[arg(long, value_name = "FILE")]
    index: Option<PathBuf>,
    #[command(flatten)]
    engine: engine::Args,
    #[command(flatten)]
    cache: cache::Args,
    /// Run CMD once for each file that matches, with {} for its path; may be repeated
    #[arg(long, value_name = "GLOB")]
    each: Vec<String>,
    /// How many files may run at once [default: the number of cores]
    #[arg(long, short, value_name = "N", value_parser = parse_count::<NonZeroUsize>, help_heading = EACH)]
    jobs: Option<NonZeroUsize>,
    /// Try a failed file again, up to N times; a pass is then flaky
    #[arg(long, value_name = "N", value_parser = parse_retries, allow_negative_numbers = true, help_heading = EACH)]
    retries: Option<u32>,
    /// Fail a file after this long [default: 300]
    #[arg(long, value_name = "SECONDS", value_parser = parse_count::<NonZeroU64>, help_heading = EACH)]
    timeout: Option<NonZeroU64>,
    /// Start no more files after the first failure
    #[arg(long, help_heading = EACH)]
    fail_fast: bool,
    #[command(flatten, next_help_heading = EACH)]
    reports: reports::Args,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Unit {
    /// A fork for each test, but one for those that their runner keeps in order
    Auto,
    /// A fork for each test
    Test,
    /// A fork for each file
    File,
}

pub fn run(args: &Args) -> Result<u8> {
    if args.each.is_empty() { args.run_command() } else { args.run_each() }
}

impl Args {
    fn options(&self) -> HostOptions {
        HostOptions {
            setup: Setup { engine: self.engine.kind(), ..self.cache.setup() },
            command: self.command.clone(),
            isolate: match self.isolate {
                Unit::Auto => Isolation::Auto,
                Unit::Test => Isolation::Test,
                Unit::File => Isolation::File,
            },
            affected: self.affected,
            index: self.index.clone(),
        }
    }

    fn run_command(&self) -> Result<u8> {
        let (source, options) = (self.suite.source_or_compose()?, self.options());
        let (host, verdict) = worker::enter_with_any_code()?;
        // Until the command starts. From then on, the terminal is the command's.
        let progress = Arc::new(Mutex::new(Some(Terminal::stderr())));
        let ending = progress.clone();
        let work = move |events: &_| {
            let starting = || drop(ending.lock().unwrap().take());
            forkspec_runner::run_command(&host, &source, &options, events, starting)
        };
        let show = |event: &RunEvent| match (progress.lock().unwrap().as_mut(), event) {
            (Some(terminal), _) => terminal.event(event),
            (None, RunEvent::Warning(_) | RunEvent::Note(_)) => Terminal::stderr().event(event),
            (None, _) => {}
        };
        let gives_up = || Interrupt::is_raised() && progress.lock().unwrap().is_some();
        let ended = output::drive_until(gives_up, work, show);
        progress.lock().unwrap().take();
        Ok(ended.transpose()?.map_or(exit_code::INTERRUPTED, |code| verdict.give(code)))
    }

    fn run_each(&self) -> Result<u8> {
        let (start, source) = (Instant::now(), self.suite.source_or_compose()?);
        let (host, files) = (worker::enter()?, self.reports.open()?);
        let (root, options) = (source.root.clone(), self.options());
        let folder = RunFolder::create(&root, Caller::find())?;
        let jobs = self.jobs.or(std::thread::available_parallelism().ok());
        let each = Each {
            patterns: self.each.clone(),
            pace: Pace {
                jobs: jobs.map_or(1, NonZeroUsize::get),
                fail_fast: self.fail_fast,
                retries: self.retries.unwrap_or(0),
                folder: Some(folder.clone()),
                ..Pace::default()
            },
            timeout: Duration::from_secs(self.timeout.map_or(300, NonZeroU64::get)),
            outputs: self.reports.paths().flat_map(|path| path.canonicalize()).collect(),
        };
        let (mut terminal, mut recorder) = (Terminal::stdout(), RecordBuilder::default());
        let mut listen = |event: &RunEvent| {
            terminal.event(event);
            recorder.event(event);
        };
        let work =
            move |events: &_| forkspec_runner::run_each(&host, &source, &options, &each, events);
        let end = match output::drive(work, &mut listen) {
            Some(Ok(())) => End::Completed,
            Some(Err(problem)) => End::Aborted(problem),
            None => End::Interrupted,
        };
        listen(&RunEvent::Finished { end, duration_ms: start.elapsed().as_millis() as u64 });
        drop(terminal);
        // These are not the suite's tests, of which a full run's history is made.
        let record = forkspec_model::run::RunRecord { full: false, ..recorder.finish() };
        Ok(files.finish(&record, &root, Some(folder), false))
    }
}
