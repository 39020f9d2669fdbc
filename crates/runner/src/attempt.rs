//! One run of one test's body in a live fork.

use std::collections::BTreeMap;
use std::sync::mpsc::RecvTimeoutError;
use std::time::{Duration, Instant};

use forkspec_model::Problem;
use forkspec_model::event::{Event, Failure};
use forkspec_model::suite::TestDefinition;
use forkspec_model::wire::{FromHarness, ToHarness};
use forkspec_sandbox::Fork;

use crate::blueprint::Blueprint;
use crate::link::Link;
use crate::logs;

const DEFAULT_LIMIT_MS: u32 = 300_000;
const WATCH_INTERVAL: Duration = Duration::from_millis(100);
/// A dying service's connections close a moment before its parent learns of its end.
const LAST_BREATH: Duration = Duration::from_millis(30);
/// After a death, the body gets this long to fail in its own words, which say more than ours.
const AFTERMATH: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Attempt {
    pub failure: Option<Failure>,
    /// Whether the body itself gave the failure, rather than a timeout or a death.
    pub body_failed: bool,
    pub duration: Duration,
    pub events: Vec<Event>,
    /// After a failure: what each service, and with no name the test, wrote meanwhile.
    pub output: Vec<(Option<String>, String)>,
}

struct Running<'a> {
    fork: &'a Fork,
    blueprint: &'a Blueprint,
    test: &'a TestDefinition,
    events: BTreeMap<u32, Event>,
}

/// The fork is fit for more tests only if there is no failure.
pub fn run(fork: &Fork, blueprint: &Blueprint, test: &TestDefinition) -> Attempt {
    let written = |container: &forkspec_sandbox::Container| {
        container.agent.status().map_or(0, |status| status.written)
    };
    let marks: Vec<_> = fork.containers().iter().map(written).collect();
    let mut running = Running { fork, blueprint, test, events: BTreeMap::new() };
    let start = Instant::now();
    let result = running.body();
    let duration = start.elapsed();
    if result != Ok(None) {
        std::thread::sleep(LAST_BREATH);
    }
    let (failure, body_failed) = match (running.death(), result) {
        (Some(death), Ok(Some(effect))) => {
            let message = format!("{}\nthe test then failed: {}", death.message, effect.message);
            (Some(Failure { message, ..effect }), false)
        }
        (Some(problem), _) | (None, Err(problem)) => (Some(running.interrupted_by(problem)), false),
        (None, Ok(failure)) => (failure, true),
    };
    let mut output = Vec::new();
    if failure.is_some() {
        for (index, (container, mark)) in fork.containers().iter().zip(marks).enumerate() {
            let text = logs::whole(container.agent.output(mark).unwrap_or_default());
            if !text.trim().is_empty() {
                output.push((
                    blueprint.services.get(index).map(|service| service.name().into()),
                    text,
                ));
            }
        }
    }
    let body_failed = body_failed && failure.is_some();
    Attempt {
        failure,
        body_failed,
        duration,
        events: running.events.into_values().collect(),
        output,
    }
}

impl Running<'_> {
    /// The body's own verdict, or what kept it from giving one.
    fn body(&mut self) -> Result<Option<Failure>, Problem> {
        let TestDefinition { module, group, name, timeout_ms, .. } = self.test.clone();
        let limit_ms = timeout_ms.unwrap_or(DEFAULT_LIMIT_MS);
        let link = Link::connect(self.fork, self.blueprint)?;
        let reports = link.start(|job| ToHarness::Test { job, module, group, name });
        let mut deadline = Instant::now() + Duration::from_millis(limit_ms.into());
        let mut next_watch = Instant::now() + WATCH_INTERVAL;
        loop {
            match reports
                .recv_timeout(deadline.min(next_watch).saturating_duration_since(Instant::now()))
            {
                Ok(report) => match report? {
                    FromHarness::Event { event } => drop(self.events.insert(event.seq, *event)),
                    FromHarness::Done { failure: Some(failure), .. } => return Ok(Some(*failure)),
                    FromHarness::Done { failure: None, .. } => {
                        return link.hang_up().map(|()| None);
                    }
                    FromHarness::Call { .. } => {}
                },
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(Problem::new("the test's process died"));
                }
            }
            if Instant::now() >= deadline {
                return Err(Problem::new(format!(
                    "the test timed out after {} s",
                    f64::from(limit_ms) / 1000.0
                )));
            }
            if Instant::now() >= next_watch {
                if self.death().is_some() {
                    // The caller names the death, not the timeout.
                    deadline = deadline.min(Instant::now() + AFTERMATH);
                }
                next_watch = Instant::now() + WATCH_INTERVAL;
            }
        }
    }

    fn death(&self) -> Option<Problem> {
        self.fork.containers().iter().enumerate().find_map(|(index, container)| {
            let service = self.blueprint.services.get(index);
            let how = match container.agent.status() {
                Ok(status) => status
                    .exit
                    .filter(|_| !service.is_some_and(|service| service.is_job()))?
                    .to_string(),
                Err(_) => "lost its container".into(),
            };
            Some(Problem::new(match service {
                Some(service) => format!("service {:?} {how}", service.name()),
                None => format!("the test's process {how}"),
            }))
        })
    }

    /// Points at the op that the test was waiting for, if there was one.
    fn interrupted_by(&self, problem: Problem) -> Failure {
        let pending = self.events.values().rev().find(|event| event.duration_ms.is_none());
        Failure {
            seq: pending.map(|event| event.seq),
            location: pending
                .and_then(|event| event.location.clone())
                .or(self.test.location.clone()),
            ..Failure::new(problem.to_string())
        }
    }
}
