//! One run, from the flags to the reports.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::{Instant, SystemTime};

use forkspec_host::{Caller, Repository, RunFolder};
use forkspec_model::Result;
use forkspec_model::run::{End, RunEvent, Shard};
use forkspec_report::{Recorder, Terminal};
use forkspec_runner::Narrow;

use super::Args;
use super::last_failed::LastFailed;
use super::preexisting::Base;
use super::shard::{self, Times};
use super::shard_files;
use crate::worker;

/// What narrowing the plan leaves for the reports.
#[derive(Default)]
struct Narrowed {
    shards: Vec<Vec<String>>,
    note: Option<&'static str>,
}

type Shared = Arc<Mutex<Narrowed>>;

/// An error is one that no report file can tell of.
pub fn once(args: &Args) -> Result<u8> {
    let (start, began) = (Instant::now(), SystemTime::now());
    let entered = args.suite.source().and_then(|source| Ok((source, worker::enter()?)));
    // Before the reports' files are emptied, since it may be one of them.
    let times = args.shard_times.as_deref().map(Times::read).transpose();
    let files = args.reports.open()?;
    let root = entered.as_ref().ok().map(|(source, _)| source.root.clone());
    let (caller, outputs) = (Caller::find(), args.outputs());
    let repository = root.as_ref().map(|root| Repository::new(root, caller));
    let checkout = std::thread::spawn(move || repository?.checkout(&outputs));

    // Before this run has a folder, which would look like that of a killed one.
    let failed = root.as_ref().filter(|_| args.last_failed);
    let failed = failed.map(|root| LastFailed::find(root, caller)).transpose();

    let narrowed = Shared::default();
    let (mut terminal, mut recorder) = (Terminal::stdout(), Recorder::default());
    let mut common_files = None;
    let mut listen = |event: &RunEvent| {
        if let RunEvent::Reach(paths) = event {
            common_files.get_or_insert_with(|| BTreeSet::from_iter(paths.clone()));
        }
        let note = remark(args, &narrowed, event).map(|note| RunEvent::Note(note.into()));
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
    let prepared = entered.and_then(|(source, host)| {
        let mut options = args.options();
        let times = times?.unwrap_or_default();
        options.narrow = Some(narrow(args, failed?, times, &narrowed));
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
    let plan = narrowed.lock().unwrap().shards.clone();
    let root = root.unwrap_or_default();
    record.shard = args.shard.map(|shard::Part { index, count }| {
        let common = common_files.unwrap_or_default();
        let files = shard_files::describe(&root, &record, &common, &args.outputs(), began);
        Shard { index, count, plan, files: Some(files) }
    });
    if let Some(base) = base {
        base.excuse(&mut record);
    }
    Ok(files.finish(&record, &root, folder))
}

fn narrow(args: &Args, failed: Option<LastFailed>, times: Times, shared: &Shared) -> Narrow {
    let (part, shared) = (args.shard, shared.clone());
    Box::new(move |plan| {
        let note = failed.as_ref().and_then(|failed| failed.narrow(plan));
        let shards = part.map(|part| shard::take(plan, part, &times)).unwrap_or_default();
        *shared.lock().unwrap() = Narrowed { shards, note };
        Ok(())
    })
}

/// Why a plan has nothing to run, or more than was asked, where a flag of this module's is the cause.
fn remark(args: &Args, narrowed: &Shared, event: &RunEvent) -> Option<&'static str> {
    let RunEvent::Planned { tests, .. } = event else { return None };
    let is_idle = tests.iter().all(|test| test.skip.is_some());
    if is_idle && args.shard.is_some() {
        Some("no test is left for this shard")
    } else if let Some(note) = narrowed.lock().unwrap().note {
        Some(note)
    } else if is_idle && args.last_failed {
        Some("no test failed when it last ran")
    } else {
        None
    }
}
