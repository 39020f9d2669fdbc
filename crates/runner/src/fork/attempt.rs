//! What one run of a test's body, or of a snippet, has left.

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::time::{Duration, UNIX_EPOCH};

use forkspec_model::Logged;
use forkspec_model::event::{AttachmentKind, Event, Failure};
use forkspec_model::golden::GoldenUpdate;
use forkspec_model::run::{LogLine, UnknownHost};
use forkspec_model::traffic::Traffic;
use forkspec_model::wire::ShownText;
use forkspec_sandbox::Container;
use forkspec_secret::files::screenshot;
use forkspec_secret::mask::{self, Place};

use super::network::Network;
use super::stack::Stack;
use crate::logs;

const KEPT_LINES: usize = 200;
const NOT_COVERED: &str = "(left out: a secret on its page could not be painted over)\n";

#[derive(Default)]
pub struct Attempt {
    pub failure: Option<Failure>,
    /// Whether the body itself gave the failure, rather than a misuse, a timeout or a death.
    pub body_failed: bool,
    pub duration: Duration,
    pub events: Vec<Event>,
    pub traffic: Traffic,
    /// After a failure: what each service, and with no name the test, wrote meanwhile.
    pub output: Vec<(Option<String>, String)>,
    /// Since 1970.
    pub started_at: Duration,
    pub lines: Vec<LogLine>,
    pub omitted_lines: usize,
    pub attachments: BTreeMap<(AttachmentKind, String), Vec<u8>>,
    /// The texts on each screenshot.
    pub(crate) shown: BTreeMap<String, [Vec<ShownText>; 2]>,
    /// The failures of `expect.soft`, until the body has ended.
    pub(crate) soft: Vec<Failure>,
    pub(crate) goldens: Vec<GoldenUpdate>,
    pub unknown_hosts: Vec<UnknownHost>,
    /// A snippet's value, as printed and as JSON.
    pub value: Option<(String, serde_json::Value)>,
    /// How much each container had written at its start.
    pub(crate) marks: BTreeMap<String, u64>,
}

impl Attempt {
    /// What the containers write or look up from now on is this attempt's.
    pub(crate) fn begin(stack: &Stack) -> Self {
        let mark = |container: &Container| {
            container.agent.take_unknown_names().or_log("earlier lookups may count for this test");
            (container.name().to_owned(), container.agent.status().map_or(0, |it| it.written))
        };
        let marks = stack.fork.containers().iter().map(|container| mark(container)).collect();
        Self { started_at: UNIX_EPOCH.elapsed().unwrap_or_default(), marks, ..Self::default() }
    }

    /// One that began when this did, and has gathered nothing.
    pub(crate) fn restart(&self) -> Self {
        Self { started_at: self.started_at, marks: self.marks.clone(), ..Self::default() }
    }

    /// If nothing else has failed, the body's own failure is the first soft one.
    pub(super) fn join_soft_failures(&mut self) {
        let mut others = std::mem::take(&mut self.soft);
        if self.failure.as_ref().is_none_or(|own| others.first() == Some(own)) {
            self.failure = (!others.is_empty()).then(|| others.remove(0));
        }
        self.failure = self.failure.take().map(|own| Failure { others, ..own });
    }

    /// Takes what the containers wrote since its start, and what they looked up in vain.
    pub(super) fn gather_output(&mut self, stack: &Stack) {
        (self.lines, self.omitted_lines, self.output) = Default::default();
        for (service, container) in stack.members() {
            let (agent, service) =
                (&container.agent, service.map(|service| service.name().to_owned()));
            let mark = self.marks.get(container.name()).copied().unwrap_or(0);
            self.unknown_hosts.extend(unknown_hosts(stack, &container));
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
        tell_masker(self);
    }
}

/// The names that a container has looked up in vain since the last call.
pub(super) fn unknown_hosts(stack: &Stack, container: &Container) -> Vec<UnknownHost> {
    let environment = &stack.blueprint().environment;
    let service = environment.service(container.name());
    let network = LazyCell::new(|| service.zip(Network::of(environment).ok()));
    let unknown = |hostname: String| {
        let apart = network.as_ref().is_some_and(|(own, network)| network.is_apart(own, &hostname));
        UnknownHost { service: service.map(|it| it.name.clone()), hostname, apart }
    };
    container.agent.take_unknown_names().unwrap_or_default().into_iter().map(unknown).collect()
}

/// Learns from all of an attempt before any of it is shown, and covers its screenshots.
fn tell_masker(attempt: &mut Attempt) {
    let mut masker = mask::shared();
    // Files first: a terminal's recording has the whole of what its screen shows wrapped.
    for ((kind, _), file) in &attempt.attachments {
        masker.learn_file(*kind, file);
    }
    masker.learn_all(&mut attempt.events[..]);
    masker.learn_all(&mut attempt.traffic);
    attempt.output.iter().for_each(|(_, text)| masker.learn(None, text, Place::Text));
    masker.learn_all(&mut attempt.lines);
    masker.learn_all(&mut attempt.failure);
    attempt.attachments.retain(|(kind, name), file| {
        let is_of_page = match kind {
            AttachmentKind::Screenshot | AttachmentKind::Comparison => true,
            AttachmentKind::Attached => attempt.shown.contains_key(name),
            _ => false,
        };
        if !is_of_page {
            return true;
        }
        let cover = |[before, after]: &[Vec<_>; 2]| {
            screenshot::cover(&mut masker, std::mem::take(file), before, after)
        };
        let notice = (*kind == AttachmentKind::Attached).then(|| NOT_COVERED.into());
        attempt.shown.get(name).and_then(cover).or(notice).map(|covered| *file = covered).is_some()
    });
}
