//! One run, from the flags to the reports.

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use forkspec_model::run::{End, RunEvent, Shard};
use forkspec_model::{Problem, Result, tree};
use forkspec_report::{Recorder, Terminal};
use forkspec_runner::Narrow;
use forkspec_store::{Caller, History, Repository, RunFolder};

use super::Args;
use super::preexisting::Base;
use super::shard::{self, Times};
use crate::worker;

/// Where the split of the tests is left for the record.
type SharedPlan = Arc<Mutex<Vec<Vec<String>>>>;

/// An error is one that no report file can tell of.
pub fn once(args: &Args) -> Result<u8> {
    let start = Instant::now();
    let entered = args.suite.source().and_then(|source| Ok((source, worker::enter()?)));
    // Before the reports' files are emptied, since it may be one of them.
    let times = args.shard_times.as_deref().map(Times::read).transpose();
    let files = args.reports.open()?;
    let entered = entered.and_then(|entered| args.reports.prepare().map(|()| entered));
    let root = entered.as_ref().ok().map(|(source, _)| source.root.clone());
    let (caller, outputs) = (Caller::find(), args.outputs());
    let repository = root.as_ref().map(|root| Repository::new(root, caller));
    let checkout = std::thread::spawn(move || repository?.checkout(&outputs));

    let (mut terminal, mut recorder) = (Terminal::stdout(), Recorder::default());
    let mut listen = |event: &RunEvent| {
        let note = remark(args, event).map(|note| RunEvent::Note(note.into()));
        for event in [event].into_iter().chain(&note) {
            terminal.event(event);
            recorder.event(event);
        }
    };
    let mut warn = |problem| listen(&RunEvent::Warning(problem));
    let made = root.as_ref().map(|root| RunFolder::create(root, caller)).transpose();
    let folder = made.clone().unwrap_or_default();
    let base = root.as_ref().filter(|_| args.ignore_preexisting_failures);
    let base = base.and_then(|root| Base::find(root, caller).map_err(&mut warn).ok());
    let plan = SharedPlan::default();
    let prepared = entered.and_then(|(source, host)| {
        let mut options = args.options();
        options.narrow = Some(narrow(args, &source.root, times?.unwrap_or_default(), &plan)?);
        options.folder.clone_from(&folder);
        Ok((host, source, options))
    });
    let work = move |events: &_| {
        let (host, source, options) = prepared?;
        forkspec_runner::test(&host, &source, &options, events)
    };
    let end = match worker::drive(work, &mut listen) {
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

    let mut record = recorder.finish();
    record.git = checkout.join().ok().flatten();
    let plan = plan.lock().unwrap().clone();
    record.shard = args.shard.map(|shard::Part { index, count }| Shard { index, count, plan });
    if let Some(base) = base {
        base.excuse(&mut record);
    }
    Ok(files.finish(&record, &root.unwrap_or_default(), folder))
}

fn narrow(args: &Args, root: &Path, times: Times, shared: &SharedPlan) -> Result<Narrow> {
    let find_failed = || {
        History::new(root, Caller::find()).failed().ok_or_else(|| {
            Problem::new("--last-failed: this project has no earlier run")
                .help("run `forkspec test` first")
        })
    };
    let failed = args.last_failed.then(find_failed).transpose()?;
    let (part, shared) = (args.shard, shared.clone());
    Ok(Box::new(move |plan| {
        if let Some(failed) = &failed {
            tree::narrow(plan, "left out by --last-failed", |test| failed.contains(&test.id));
        }
        if let Some(part) = part {
            *shared.lock().unwrap() = shard::take(plan, part, &times);
        }
        Ok(())
    }))
}

/// Why a plan has nothing to run, where a flag of this module's is the cause.
fn remark(args: &Args, event: &RunEvent) -> Option<&'static str> {
    let RunEvent::Planned { tests, .. } = event else { return None };
    let is_idle = tests.iter().all(|test| test.skip.is_some());
    if is_idle && args.shard.is_some() {
        Some("no test is left for this shard")
    } else if is_idle && args.last_failed && args.selection.filter.is_some() {
        Some("no test that matches --filter failed when it last ran")
    } else if is_idle && args.last_failed {
        Some("no test failed when it last ran")
    } else {
        None
    }
}
