//! One run, from the flags to the reports.

use std::path::Path;
use std::time::Instant;

use forkspec_host::{Caller, History, Repository, RunFolder};
use forkspec_model::run::{End, RunEvent, Shard, ShardFiles};
use forkspec_model::{Annotate, Problem, Result};
use forkspec_plan::{LastFailed, ShardNumber, Sharding, Times};
use forkspec_report::{RecordBuilder, Terminal};
use forkspec_runner::{Edit, SuiteSource};

use super::args::Args;
use super::preexisting::Base;
use super::round::Round;
use crate::flags::reports;
use crate::output;
use crate::privilege::worker;

/// An error is one that no report file can tell of. A `round` may get a provisional answer.
pub fn once(args: &Args, mut round: Option<Round>) -> Result<u8> {
    let start = Instant::now();
    let entered = args.suite.source().and_then(|source| Ok((source, worker::enter()?)));
    // Before the reports' files are emptied, since it may be one of them.
    let times = args.shard_times.as_deref().map(read_times).transpose();
    let files = args.reports.open()?;
    let root = entered.as_ref().ok().map(|(source, _)| source.root.clone());
    let (caller, outputs) = (Caller::find(), args.outputs());
    let repository = root.as_ref().map(|root| Repository::new(root, caller));
    let checkout = std::thread::spawn(move || repository?.checkout(&outputs));

    // Before this run has a folder, which would look like that of a killed one.
    let failed = root.as_ref().filter(|_| args.last_failed).map(|root| last_failed(root, caller));
    let answered = round.as_ref().filter(|it| args.first_answer || !it.is_quick());
    let edit = answered.filter(|round| !round.edited.is_empty()).zip(root.as_ref()).map(
        |(round, root)| Edit {
            paths: round.edited.clone(),
            failed: History::new(root, caller).failed().into_iter().flatten().collect(),
            answer_comes_first: args.first_answer,
        },
    );

    let mut terminal = Terminal::stdout().showing(args.terminal.showing());
    let mut recorder = RecordBuilder::default();
    let mut listen = |event: &RunEvent| {
        terminal.event(event);
        recorder.event(event);
        round.iter_mut().for_each(|round| round.event(event));
    };
    if let Some(ShardNumber { index, count }) = args.shard {
        listen(&RunEvent::Shard(Shard {
            index,
            count,
            plan: Vec::new(),
            files: Some(ShardFiles::default()),
        }));
    }
    let mut warn = |problem| listen(&RunEvent::Warning(problem));
    let made = root.as_ref().map(|root| RunFolder::create(root, caller)).transpose();
    let folder = made.clone().unwrap_or_default();
    let base = root.as_ref().filter(|_| args.ignore_preexisting_failures);
    let base = base.and_then(|root| Base::find(root, caller).map_err(&mut warn).ok());
    let prepared = entered.and_then(|(source, host)| {
        let (mut options, times) = (args.options(), times?.unwrap_or_default());
        options.last_failed = failed.transpose()?;
        options.edit = edit;
        options.sharding = args.shard.map(|number| Sharding { number, times });
        options.pace.folder.clone_from(&folder);
        let update_snapshots = args.update_snapshots;
        Ok((host, SuiteSource { is_watched: args.watch, update_snapshots, ..source }, options))
    });
    let work = move |events: &_| {
        let (host, source, options) = prepared?;
        forkspec_runner::test(&host, &source, &options, events)
    };
    let end = match output::drive(work, &mut listen) {
        Some(Ok(())) => End::Completed,
        Some(Err(problem)) => End::Aborted(problem),
        None => End::Interrupted,
    };
    // On a full disk the run's own error says it better.
    if let Some(problem) = made.err().filter(|_| !matches!(end, End::Aborted(_))) {
        listen(&RunEvent::Warning(problem));
    }
    listen(&RunEvent::Finished { end, duration_ms: start.elapsed().as_millis() as u64 });
    drop(terminal);

    let checkout = checkout.join().ok().flatten();
    let excused = base.map(|base| RunEvent::Preexisting(base.excuse(&recorder, checkout.as_ref())));
    checkout.map(RunEvent::Checkout).iter().chain(&excused).for_each(|event| recorder.event(event));
    Ok(files.finish(&recorder.finish(), &root.unwrap_or_default(), folder, true))
}

fn read_times(file: &Path) -> Result<Times> {
    let record = reports::read(file)
        .within("--shard-times")
        .help("give a record that --json wrote, or no times")?;
    Ok(Times::new(record.tests))
}

fn last_failed(root: &Path, caller: Caller) -> Result<LastFailed> {
    let history = History::new(root, caller);
    let ids = history.failed().ok_or_else(|| {
        Problem::new("--last-failed: this project has no earlier run")
            .help("run `forkspec test` first")
    })?;
    Ok(LastFailed { ids, is_unfinished: history.is_unfinished() })
}
