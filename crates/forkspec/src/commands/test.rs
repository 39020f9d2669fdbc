//! `forkspec test`

use std::fs::File;
use std::io::{Read, Write};
use std::num::{NonZeroU32, NonZeroUsize};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Instant;

use clap::ValueEnum;
use forkspec_model::run::{End, EngineKind, RunEvent, RunRecord};
use forkspec_model::{Context, Problem, Result, exit_code};
use forkspec_report::{Recorder, Terminal, json, junit, print_problem};
use forkspec_runner::Options;
use forkspec_store::{Caller, RunFolder};

use super::report;
use crate::{affected, no_cache, suite, worker};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    suite: suite::Args,
    #[command(flatten)]
    selection: suite::Selection,
    #[command(flatten)]
    changes: affected::Args,
    /// How tests get their parent's state [default: criu, and replay where that can't work]
    #[arg(long)]
    engine: Option<Engine>,
    /// How many forks may run at once [default: the number of cores]
    #[arg(long, short, value_name = "N", value_parser = parse_count::<NonZeroUsize>)]
    jobs: Option<NonZeroUsize>,
    /// Start no more tests after the first failure
    #[arg(long)]
    fail_fast: bool,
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
    /// Write the run's record as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Write a JUnit report
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Write the timeline as one HTML file
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Engine {
    /// Restore a snapshot
    Criu,
    /// Boot afresh, and run the ancestors again
    Replay,
}

/// A report's file. It is emptied at the start, so that a killed run leaves no earlier verdict.
struct ReportFile<'a> {
    path: &'a Path,
    file: File,
    render: Render,
}

/// It also gets the project's root.
type Render = fn(&RunRecord, &Path) -> Result<String>;

pub fn run(args: &Args) -> u8 {
    let start = Instant::now();
    let entered = args.suite.source().and_then(|source| Ok((source, worker::enter()?)));
    let files = match args.report_files() {
        Ok(files) => files,
        Err(problem) => return worker::fail(&problem),
    };
    // Now, so that a failure costs no run, and a Ctrl-C still gets its report.
    let entered = entered.and_then(|entered| {
        args.html.as_ref().map(|_| report::viewer()).transpose().map(|_| entered)
    });
    let root = entered.as_ref().map(|(source, _)| source.root.clone()).unwrap_or_default();
    let (mut terminal, mut recorder) = (Terminal::stdout(), Recorder::default());
    let mut listen = |event: &RunEvent| {
        terminal.event(event);
        recorder.event(event);
    };
    let folder = entered.as_ref().ok().and_then(|(source, _)| {
        RunFolder::create(&source.root, Caller::find())
            .map_err(|problem| listen(&RunEvent::Warning(problem)))
            .ok()
    });
    let options = args.options(folder.clone());
    let work = move |events: &_| {
        entered.and_then(|(source, host)| forkspec_runner::test(&host, &source, &options, events))
    };
    let end = match worker::drive(work, &mut listen) {
        Some(Ok(())) => End::Completed,
        Some(Err(problem)) => End::Aborted(problem),
        None => End::Interrupted,
    };
    listen(&RunEvent::Finished { end, duration_ms: start.elapsed().as_millis() as u64 });
    drop(terminal);

    let record = recorder.finish();
    match folder.map(|folder| folder.write("run.json", json(&record))) {
        Some(Err(problem)) => print_problem(&problem),
        Some(Ok(_)) if record.exit_code == exit_code::TEST_FAILED => {
            worker::print("Timeline forkspec report\n")
        }
        _ => {}
    }
    let write = |mut report: ReportFile| {
        let written = report.file.write_all((report.render)(&record, &root)?.as_bytes());
        written.with_context(|| format!("could not write {}", report.path.display()))
    };
    files
        .into_iter()
        .try_for_each(write)
        .map_or_else(|problem| worker::fail(&problem), |()| record.exit_code)
}

impl Args {
    fn options(&self, folder: Option<RunFolder>) -> Options {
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
            reuse: self.reuse,
            cache: self.cache.uses_states(),
            rebuild: self.cache.rebuilds(),
            refuse_only: std::env::var("CI").is_ok_and(is_on),
            check: !self.no_check,
            folder,
        }
    }

    fn report_files(&self) -> Result<Vec<ReportFile<'_>>> {
        let mut files: Vec<ReportFile> = Vec::new();
        let kinds: [(_, _, Render); 3] = [
            ("--json", &self.json, |record, _| Ok(json(record))),
            ("--junit", &self.junit, |record, _| Ok(junit(record))),
            ("--html", &self.html, report::html),
        ];
        // All first, so that a refusal changes no file.
        for (flag, path, _) in &kinds {
            path.as_deref().map_or(Ok(()), |path| refuse_foreign(flag, path))?;
        }
        for (flag, path, render) in kinds {
            let Some(path) = path else { continue };
            let file = Caller::find()
                .create_file(path)
                .with_context(|| format!("{flag}: could not write {}", path.display()))?;
            if files.iter().any(|other| is_same_file(&other.file, &file)) {
                return Err(Problem::new(format!(
                    "{flag}: {} is another report's file",
                    path.display()
                ))
                .help("give each report a file of its own"));
            }
            files.push(ReportFile { path, file, render });
        }
        Ok(files)
    }
}

/// A flag that lacks its value takes the next word, which may be the name of a test's file.
fn refuse_foreign(flag: &str, path: &Path) -> Result<()> {
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    let is_named_so = ["json", "xml", "html", "htm"].iter().any(|known| extension == *known);
    // /dev/stdout leads to a log when the output is redirected.
    let is_stream = ["/dev/stdout", "/dev/stderr", "/dev/fd"].iter().any(|at| path.starts_with(at));
    if is_named_so || is_stream || !path.is_file() {
        return Ok(());
    }
    let mut first = [0];
    match File::open(path).and_then(|mut file| file.read(&mut first)) {
        Ok(1) if !b"{<".contains(&first[0]) => {
            Err(Problem::new(format!("{flag}: {} exists, and is not a report", path.display()))
                .help(format!("give {flag} the file to write; to choose tests, use --filter")))
        }
        _ => Ok(()),
    }
}

fn parse_retries(text: &str) -> Result<u32, &'static str> {
    text.parse().map_err(|_| "give a whole number, 0 or more")
}

fn parse_count<N: std::str::FromStr>(text: &str) -> Result<N, &'static str> {
    text.parse().map_err(|_| "give a whole number, 1 or more")
}

/// Two reports can share a pipe or /dev/null, but in one file they would overwrite each other.
fn is_same_file(one: &File, other: &File) -> bool {
    let identity = |file: &File| {
        file.metadata().ok().filter(|meta| meta.is_file()).map(|meta| (meta.dev(), meta.ino()))
    };
    identity(one).is_some_and(|one| Some(one) == identity(other))
}
