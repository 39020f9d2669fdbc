//! One run of one test's body in a live fork.

use std::collections::BTreeMap;
use std::sync::mpsc::RecvTimeoutError;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use base64::prelude::{BASE64_STANDARD, Engine};
use forkspec_model::event::{AttachmentKind, Event, Failure};
use forkspec_model::run::{LogLine, UnknownHost};
use forkspec_model::suite::TestDefinition;
use forkspec_model::wire::{FailureKind, FromHarness, JobFailure, ShownText, ToHarness};
use forkspec_model::{Location, Logged, Problem};

use crate::link::Link;
use crate::live::Live;
use crate::{logs, masking};

const KEPT_LINES: usize = 200;
const DEFAULT_LIMIT_MS: u32 = 300_000;
const WATCH_INTERVAL: Duration = Duration::from_millis(100);
/// A dying service's connections close a moment before its parent learns of its end.
const LAST_BREATH: Duration = Duration::from_millis(30);
/// The longest wait, after a body has ended, for the services to come to rest.
const SETTLING: Duration = Duration::from_millis(150);
/// After a death, the body gets this long to fail in its own words, which say more than ours.
const AFTERMATH: Duration = Duration::from_secs(1);

/// Hears how much longer the fork has run with no death.
pub type Survived<'a> = &'a mut dyn FnMut(Duration);

#[derive(Default)]
pub struct Attempt {
    pub failure: Option<Failure>,
    /// Whether the body itself gave the failure, rather than a misuse, a timeout or a death.
    pub body_failed: bool,
    pub duration: Duration,
    pub events: Vec<Event>,
    /// After a failure: what each service, and with no name the test, wrote meanwhile.
    pub output: Vec<(Option<String>, String)>,
    /// Since 1970.
    pub started_at: Duration,
    pub lines: Vec<LogLine>,
    pub omitted_lines: usize,
    pub attachments: BTreeMap<(AttachmentKind, String), Vec<u8>>,
    /// The texts on each screenshot.
    pub(crate) shown: BTreeMap<String, [Vec<ShownText>; 2]>,
    pub unknown_hosts: Vec<UnknownHost>,
    /// A snippet's value, as printed and as JSON.
    pub value: Option<(String, serde_json::Value)>,
    /// After a failure it is still open.
    pub(crate) link: Option<Link>,
    /// Why a test marked `fails` has passed.
    pub(crate) reason: Option<String>,
    pub(crate) restored_in: Option<Duration>,
    /// The age of the stored state that its fork goes back to, if an earlier run made that.
    pub(crate) state_age: Option<Duration>,
    /// How many services there were at its start.
    pub(crate) known_services: usize,
    /// How much each container had written at its start.
    pub(crate) marks: BTreeMap<String, u64>,
}

struct Running<'a> {
    live: &'a Live,
    location: Option<Location>,
    events: BTreeMap<u32, Event>,
    attempt: Attempt,
    survived: Survived<'a>,
    /// When the fork was last seen to be whole.
    looked: Instant,
}

/// The fork is fit for more tests only if there is no failure.
pub fn run(live: &Live, test: &TestDefinition) -> Attempt {
    let attempt = run_body(live, test, &mut |_| ());
    live.leave_footprint(attempt.known_services);
    attempt
}

/// The caller ends the test's footprint.
pub fn run_body(live: &Live, test: &TestDefinition, survived: Survived) -> Attempt {
    let TestDefinition { module, group, name, timeout_ms, location, fails, .. } = test.clone();
    live.history.lock().unwrap().tested_at.get_or_insert_with(SystemTime::now);
    let known_services = live.blueprint().services.len();
    let job = |job| ToHarness::Test { job, module, group, name, fails };
    Attempt { known_services, ..perform(live, job, timeout_ms, location, survived) }
}

/// Runs a test's body or a snippet.
pub fn perform(
    live: &Live,
    job: impl FnOnce(u32) -> ToHarness,
    limit_ms: Option<u32>,
    location: Option<Location>,
    survived: Survived,
) -> Attempt {
    let mut marks = BTreeMap::new();
    for container in live.fork.containers() {
        container.agent.take_unknown_names().or_log("earlier lookups may count for this test");
        marks.insert(
            container.name().to_owned(),
            container.agent.status().map_or(0, |status| status.written),
        );
    }
    let (started_at, start) = (UNIX_EPOCH.elapsed().unwrap_or_default(), Instant::now());
    let (attempt, events) = (Attempt { started_at, marks, ..Attempt::default() }, BTreeMap::new());
    let mut running = Running { live, location, events, attempt, survived, looked: start };
    let result = running.body(job, limit_ms.unwrap_or(DEFAULT_LIMIT_MS));
    let duration = start.elapsed();
    if result != Ok(None) {
        std::thread::sleep(LAST_BREATH);
    }
    // What a service logs or runs right after its answer belongs to this test, not to the next.
    while start.elapsed() < duration + SETTLING && live.is_busy() {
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
    attempt.gather(live);
    attempt
}

impl Attempt {
    /// Fails an attempt that had passed, for a `death` in its fork just after its end.
    pub(crate) fn overturn(&mut self, death: Problem, live: &Live, test: &TestDefinition) {
        let failure = Failure::new(format!("{} just after the test had ended", death.message));
        self.failure = Some(Failure { location: test.location.clone(), ..failure });
        self.reason = None;
        self.gather(live);
    }

    /// Takes what the containers wrote since its start, and what they looked up in vain.
    fn gather(&mut self, live: &Live) {
        (self.lines, self.omitted_lines, self.output) = Default::default();
        for (service, container) in live.members() {
            let (agent, service) =
                (&container.agent, service.map(|service| service.name().to_owned()));
            let mark = self.marks.get(container.name()).copied().unwrap_or(0);
            let names = agent.take_unknown_names().unwrap_or_default().into_iter();
            self.unknown_hosts
                .extend(names.map(|hostname| UnknownHost { service: service.clone(), hostname }));
            let lines = agent.lines(mark, KEPT_LINES).unwrap_or_default();
            self.omitted_lines += lines.omitted;
            self.lines.extend(lines.last.into_iter().map(|(micros, text)| {
                let since = Duration::from_micros(micros).saturating_sub(self.started_at);
                LogLine { service: service.clone(), at_ms: since.as_micros() as f64 / 1000.0, text }
            }));
            let text =
                self.failure.as_ref().map(|_| logs::whole(agent.output(mark).unwrap_or_default()));
            self.output
                .extend(text.filter(|text| !text.trim().is_empty()).map(|text| (service, text)));
        }
        self.lines.sort_by(|a, b| a.at_ms.total_cmp(&b.at_ms));
        masking::learn_attempt(self);
    }
}

impl Running<'_> {
    /// The body's own verdict, or what kept it from giving one.
    fn body(
        &mut self,
        job: impl FnOnce(u32) -> ToHarness,
        limit_ms: u32,
    ) -> Result<Option<JobFailure>, Problem> {
        let reports = self.attempt.link.insert(Link::connect(self.live)?).start(job);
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
                        return self
                            .attempt
                            .link
                            .take()
                            .map_or(Ok(()), Link::hang_up)
                            .map(|()| None);
                    }
                    FromHarness::Attachment { kind, name, base64 } => {
                        let bytes = self.attempt.attachments.entry((kind, name)).or_default();
                        bytes.extend(BASE64_STANDARD.decode(base64).unwrap_or_default());
                    }
                    FromHarness::Value { printed, json } => {
                        self.attempt.value = Some((printed, json))
                    }
                    FromHarness::Shown { name, texts } => {
                        self.attempt.shown.insert(name, texts);
                    }
                    FromHarness::Call { .. } | FromHarness::Credential { .. } => {}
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

    fn death(&mut self) -> Option<Problem> {
        let (now, death) = (Instant::now(), self.live.death());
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
