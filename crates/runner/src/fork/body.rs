//! Runs a test's body or a snippet in a fork's harness, and watches the services meanwhile.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::RecvTimeoutError;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use forkspec_model::event::{Event, Failure};
use forkspec_model::wire::{FailureKind, FromHarness, JobFailure, ToHarness};
use forkspec_model::{Location, Problem, problem};

use super::attempt::Attempt;
use super::link::Link;
use super::runtime::Survived;
use super::stack::Stack;
use super::traffic;

const DEFAULT_LIMIT_MS: u32 = 300_000;
const WATCH_INTERVAL: Duration = Duration::from_millis(100);
/// A dying service's connections close a moment before its parent learns of its end.
const LAST_BREATH: Duration = Duration::from_millis(30);
/// The longest wait, after a body has ended, for the services to come to rest.
const SETTLING: Duration = Duration::from_millis(150);
/// After a death, the body gets this long to fail in its own words, which say more than ours.
const AFTERMATH: Duration = Duration::from_secs(1);

struct Running<'a> {
    stack: &'a Arc<Stack>,
    link: Option<Link>,
    location: Option<Location>,
    events: BTreeMap<u32, Event>,
    attempt: Attempt,
    survived: Survived<'a>,
    /// When the fork was last seen to be whole.
    looked: Instant,
}

/// After a failure it also gives the link, which is still open.
pub fn perform(
    stack: &Arc<Stack>,
    job: impl FnOnce(u32) -> ToHarness,
    limit_ms: Option<u32>,
    location: Option<Location>,
    survived: Survived,
) -> (Attempt, Option<Link>) {
    let (attempt, events, start) = (Attempt::begin(stack), BTreeMap::new(), Instant::now());
    let mut running =
        Running { stack, link: None, location, events, attempt, survived, looked: start };
    let result = running.body(job, limit_ms.unwrap_or(DEFAULT_LIMIT_MS));
    let duration = start.elapsed();
    if result != Ok(None) {
        std::thread::sleep(LAST_BREATH);
    }
    // What a service logs or runs right after its answer belongs to this test, not to the next.
    while start.elapsed() < duration + SETTLING && stack.is_busy() {
        std::thread::sleep(Duration::from_millis(1));
    }
    let (failure, body_failed) = match (running.death(), result) {
        (Some(death), Ok(Some(JobFailure { failure: effect, .. }))) => {
            let message = format!("{}\nthe test then failed: {}", death.message, effect.message);
            (Some(Failure { message, ..effect }), false)
        }
        (Some(problem), _) | (None, Err(problem)) => (Some(running.interrupted_by(problem)), false),
        (None, Ok(Some(own))) => (Some(own.failure), own.kind == FailureKind::Ordinary),
        (None, Ok(None)) => (None, false),
    };
    let mut attempt = Attempt {
        body_failed,
        failure,
        duration,
        events: running.events.into_values().collect(),
        ..running.attempt
    };
    attempt.traffic = traffic::gather(stack, attempt.started_at, &attempt.events);
    attempt.join_soft_failures();
    attempt.gather_output(stack);
    (attempt, running.link)
}

impl Running<'_> {
    /// The body's own verdict, or what kept it from giving one.
    fn body(
        &mut self,
        job: impl FnOnce(u32) -> ToHarness,
        limit_ms: u32,
    ) -> Result<Option<JobFailure>, Problem> {
        let reports = self.link.insert(Link::connect(self.stack)?).start(job);
        let mut deadline = Instant::now() + Duration::from_millis(limit_ms.into());
        let mut next_watch = Instant::now() + WATCH_INTERVAL;
        loop {
            match reports
                .recv_timeout(deadline.min(next_watch).saturating_duration_since(Instant::now()))
            {
                Ok(report) => match report? {
                    FromHarness::Event { event } => {
                        let origin = self.link.as_ref().and_then(Link::origin);
                        self.attempt.started_at = origin.unwrap_or(self.attempt.started_at);
                        self.events.insert(event.seq, *event);
                    }
                    FromHarness::Done { failure: Some(failure), .. } => return Ok(Some(*failure)),
                    FromHarness::Done { failure: None, .. } => {
                        return self.link.take().map_or(Ok(()), Link::hang_up).map(|()| None);
                    }
                    FromHarness::Attachment { kind, name, base64 } => {
                        let bytes = self.attempt.attachments.entry((kind, name)).or_default();
                        bytes.extend(BASE64_STANDARD.decode(base64).unwrap_or_default());
                    }
                    FromHarness::Repetition { kind, name, start, length } => {
                        let bytes = self.attempt.attachments.entry((kind, name)).or_default();
                        let end = bytes.len().min(start as usize + length as usize);
                        bytes.extend_from_within(end.min(start as usize)..end);
                    }
                    FromHarness::Value { printed, json } => {
                        self.attempt.value = Some((printed, json))
                    }
                    FromHarness::Shown { name, texts } => {
                        self.attempt.shown.insert(name, texts);
                    }
                    FromHarness::SoftFailure { failure } => self.attempt.soft.push(*failure),
                    FromHarness::Golden { update } => self.attempt.goldens.push(*update),
                    FromHarness::Call { .. } | FromHarness::Credential { .. } => {}
                },
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(Problem::new("the test's process died"));
                }
            }
            if Instant::now() >= deadline {
                return Err(problem!(
                    "the test timed out after {} s",
                    f64::from(limit_ms) / 1000.0
                ));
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

    fn death(&mut self) -> Option<Problem> {
        let (now, death) = (Instant::now(), self.stack.death());
        if death.is_none() {
            (self.survived)(now - std::mem::replace(&mut self.looked, now));
        }
        death
    }

    /// Points at the op that the test was waiting for, if there was one.
    fn interrupted_by(&self, problem: Problem) -> Failure {
        let pending = self.events.values().rev().find(|event| event.duration_ms.is_none());
        Failure {
            seq: pending.map(|event| event.seq),
            location: pending.and_then(|event| event.location.clone()).or(self.location.clone()),
            ..Failure::new(problem.to_string())
        }
    }
}
