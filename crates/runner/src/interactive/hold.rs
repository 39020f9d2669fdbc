//! One fork for `eval` or `up`. It may record, and from then on is never snapshotted.

use std::sync::Arc;

use forkspec_cassette::{CassetteRecorder, Flags};
use forkspec_host::Events;
use forkspec_model::{Annotate, Logged, Result};
use forkspec_plan::find_test;
use forkspec_sandbox::Host;
use forkspec_secret::mask::{self, Place};

use super::reach::reach;
use super::visit::where_it_failed;
use crate::fork::{RunningFork, free_harness, take_deaths};
use crate::machine::Machine;
use crate::session::{Session, Setup};
use crate::suite::{LoadedSuite, SuiteSource};

#[derive(Default, serde::Serialize, serde::Deserialize)]
pub struct Recorded {
    /// Their paths in the project.
    pub cassettes: Vec<String>,
    /// What was kept out of them, and where.
    pub replaced: Vec<String>,
}

/// The calls that a fork's fakes have recorded, if any do.
#[derive(Clone)]
pub struct Recording(Arc<CassetteRecorder>);

pub struct Held {
    pub(super) fork: RunningFork,
    pub(super) session: Session,
    /// The test at whose end it starts.
    last: Option<usize>,
    /// That test's name, if it has failed.
    pub failed_test: Option<String>,
    pub recording: Recording,
    /// How much of the harness's output has been handed on.
    shown: u64,
    /// What its user has yet to be told.
    pub(super) notes: Vec<String>,
}

/// Where a fork comes from.
pub(super) enum Origin {
    /// Or the boot.
    Pass,
    Failure {
        test: String,
        words: String,
    },
    Snapshot {
        failed_test: Option<String>,
    },
}

/// A fork in the state in which the test `after` ends, passed or failed, or else the boot.
pub fn hold(
    host: &Host,
    source: &SuiteSource,
    after: Option<&str>,
    flags: &Flags,
    setup: Setup,
    events: &Events,
) -> Result<Held> {
    flags.check_hidden(source.env.keys().map(String::as_str))?;
    let session = Session::open(Machine::prepare(host, events)?, source, setup, events)?;
    let LoadedSuite { environment, tree, .. } = &session.suite;
    let last = after.map(|wanted| find_test(tree, wanted)).transpose().within("--after")?;
    let recorder = Arc::new(CassetteRecorder::start(flags, &environment.fakes, &source.root)?);
    let records = !recorder.recording().is_empty();
    // Tests always replay. With none to run, what the boot asks of the outside is recorded too.
    let (fork, origin) =
        arrive(&session, last, (records && last.is_none()).then(|| recorder.clone()))?;
    let recording = Recording(recorder.clone());
    let mut held =
        Held { fork, session, last, failed_test: None, recording, shown: 0, notes: Vec::new() };
    held.begin(origin)?;
    if !records || last.is_some() {
        held.fork.record(recorder)?;
    }
    Ok(held)
}

fn arrive(
    session: &Session,
    last: Option<usize>,
    recorder: Option<Arc<CassetteRecorder>>,
) -> Result<(RunningFork, Origin)> {
    let name = last.map_or("", |test| session.suite.tree.name(test));
    let failure = |words| Origin::Failure { test: name.into(), words };
    let arrive = || {
        if let Some((fork, age)) = last.map(|test| session.failure(test)).transpose()?.flatten() {
            return Ok((fork, failure(where_it_failed(name, age))));
        }
        let (fork, failed) = reach(session, last, recorder)?;
        let words =
            failed.map(|why| format!("this is where {name:?} failed: {}", why.details.concat()));
        Ok((fork, words.map_or(Origin::Pass, failure)))
    };
    arrive().map_err(|problem| session.explain(problem))
}

impl Held {
    fn begin(&mut self, origin: Origin) -> Result<()> {
        self.failed_test = match origin {
            Origin::Pass => None,
            Origin::Snapshot { failed_test } => failed_test,
            Origin::Failure { test, words } => {
                self.notes.push(words);
                self.notes.extend(take_deaths(&self.fork)?);
                self.notes.extend(free_harness(&self.fork)?);
                Some(test)
            }
        };
        self.shown = self.fork.harness().agent.status()?.written;
        Ok(())
    }

    /// A new fork of the state that this one started from.
    pub(super) fn fork_of_start(&self) -> Result<(RunningFork, Origin)> {
        arrive(&self.session, self.last, None)
    }

    /// Ends the fork, and holds another.
    pub(super) fn replace(&mut self, fork: RunningFork, origin: Origin) -> Result<()> {
        (self.fork, self.notes) = (fork, Vec::new());
        self.begin(origin)
    }

    /// The environment's CA, as PEM.
    pub fn certificate(&self) -> String {
        self.fork.blueprint().certificate.clone()
    }

    /// The whole lines that the suite's code and the gateway have printed since the last call.
    pub fn take_output(&mut self) -> String {
        let Some(mut output) =
            self.fork.harness().agent.output(self.shown).or_log("no output is shown")
        else {
            return String::new();
        };
        self.shown = output.next_line;
        output.text.truncate(output.text.rfind('\n').map_or(0, |end| end + 1));
        output.text
    }

    /// What has happened to the fork since the last call, masked.
    pub fn take_notes(&mut self) -> Vec<String> {
        self.notes.drain(..).map(|note| mask::shared().mask(&note, Place::Text)).collect()
    }
}

impl Recording {
    /// The keys of the fakes that record.
    pub(super) fn fakes(&self) -> Vec<String> {
        self.0.recording()
    }

    /// Writes what was recorded.
    pub fn finish(&self) -> Result<Recorded> {
        Ok(Recorded { cassettes: self.0.finish()?, replaced: self.0.replaced() })
    }
}
