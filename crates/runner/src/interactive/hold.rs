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
    let (fork, failure) =
        arrive(&session, last, (records && last.is_none()).then(|| recorder.clone()))?;
    let (recording, shown) = (Recording(recorder.clone()), fork.harness().agent.status()?.written);
    let mut held =
        Held { fork, session, last, failed_test: None, recording, shown, notes: Vec::new() };
    held.begin(failure)?;
    if !records || last.is_some() {
        held.fork.record(recorder)?;
    }
    Ok(held)
}

/// If `last` has failed, it also gives the words for that.
fn arrive(
    session: &Session,
    last: Option<usize>,
    recorder: Option<Arc<CassetteRecorder>>,
) -> Result<(RunningFork, Option<String>)> {
    let name = last.map_or("", |test| session.suite.tree.name(test));
    let arrive = || {
        if let Some((fork, age)) = last.map(|test| session.failure(test)).transpose()?.flatten() {
            return Ok((fork, Some(where_it_failed(name, age))));
        }
        let (fork, failed) = reach(session, last, recorder)?;
        let words = |why: Vec<String>| format!("this is where {name:?} failed: {}", why.concat());
        Ok((fork, failed.map(|problem| words(problem.details))))
    };
    arrive().map_err(|problem| session.explain(problem))
}

impl Held {
    fn begin(&mut self, failure: Option<String>) -> Result<()> {
        let failed = self.last.filter(|_| failure.is_some());
        self.failed_test = failed.map(|test| self.session.suite.tree.name(test).into());
        self.notes.extend(failure);
        if failed.is_some() {
            self.notes.extend(take_deaths(&self.fork)?);
            self.notes.extend(free_harness(&self.fork)?);
            self.take_output();
        }
        Ok(())
    }

    /// A new fork of the state that this one started from, for [`Self::begin_again`].
    pub(super) fn fork_of_start(&self) -> Result<(RunningFork, Option<String>)> {
        arrive(&self.session, self.last, None)
    }

    pub(super) fn begin_again(&mut self, start: (RunningFork, Option<String>)) -> Result<()> {
        self.replace(start.0)?;
        self.begin(start.1)
    }

    /// Ends the fork, and holds another.
    pub(super) fn replace(&mut self, fork: RunningFork) -> Result<()> {
        self.shown = fork.harness().agent.status()?.written;
        (self.fork, self.notes) = (fork, Vec::new());
        Ok(())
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
