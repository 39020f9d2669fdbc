//! One fork for `eval` or `up`. It may record, and from then on is never snapshotted.

use std::sync::Arc;

use forkspec_cassette::{CassetteRecorder, Flags};
use forkspec_host::Events;
use forkspec_model::{Annotate, Logged, Result};
use forkspec_plan::find_test;
use forkspec_sandbox::Host;

use super::forward::{self, ForwardedPort};
use super::reach::reach;
use crate::fork::{Attempt, RunningFork};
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

pub struct Held {
    fork: RunningFork,
    recorder: Arc<CassetteRecorder>,
    /// How much of the harness's output has been handed on.
    shown: u64,
}

/// A fork in the state in which the test `after` ends, or else the boot.
pub fn hold(
    host: &Host,
    source: &SuiteSource,
    after: Option<&str>,
    flags: &Flags,
    setup: Setup,
    events: &Events,
) -> Result<Held> {
    flags.check_hidden(source.env.keys().map(String::as_str))?;
    Session::run(Machine::prepare(host, events)?, source, setup, events, |session| {
        let LoadedSuite { environment, tree, .. } = &session.suite;
        let last = after.map(|wanted| find_test(tree, wanted)).transpose();
        let last = last.within("--after")?;
        let recorder = Arc::new(CassetteRecorder::start(flags, &environment.fakes, &source.root)?);
        // Tests always replay. With none to run, what the boot asks of the outside is recorded too.
        let records_boot = last.is_none() && !recorder.recording().is_empty();
        let (fork, failed) = reach(session, last, records_boot.then(|| recorder.clone()))?;
        if let Some(problem) = failed {
            return Err(problem.help("name its parent with --after, and do its steps by hand"));
        }
        if !records_boot {
            fork.record(recorder.clone())?;
        }
        Ok(Held { shown: fork.harness().agent.status()?.written, fork, recorder })
    })
}

impl Held {
    pub fn eval(&self, code: String) -> Attempt {
        self.fork.eval(code)
    }

    /// Opens the services' ports, and the gateway's, on the host's loopback.
    pub fn open(&self) -> Result<Vec<ForwardedPort>> {
        self.fork.stay_connected()?;
        forward::open(&self.fork)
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

    pub fn check_alive(&self) -> Result<()> {
        self.fork.death().map_or(Ok(()), Err)
    }

    /// Writes what was recorded.
    pub fn finish(&self) -> Result<Recorded> {
        Ok(Recorded { cassettes: self.recorder.finish()?, replaced: self.recorder.replaced() })
    }
}
