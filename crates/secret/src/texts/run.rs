//! The texts of a run's events, and of a test's.

use std::collections::BTreeMap;

use forkspec_model::event::{Detail, Event, Failure};
use forkspec_model::run::{End, LogLine, Outcome, PlannedTest, RunEvent};
use forkspec_model::{Location, Problem};

use super::traffic;
use super::walk::{Texts, Walk};
use crate::mask::Place;

/// The SDK cuts a line of code here, and doesn't say so.
const SOURCE_LIMIT: usize = 500;
/// What the SDK shows for all that was typed into a password field.
const TYPED: &str = "********";
const DIFFERENT: &str = "the two values differ in a part that is masked";

impl Walk<'_> {
    fn plan(&mut self, environment: &mut String, tests: &mut [PlannedTest]) {
        self.masker.publish(environment);
        self.each([environment], Place::Name);
        tests.walk(self);
    }
}

impl Texts for RunEvent {
    fn walk(&mut self, walk: &mut Walk) {
        match self {
            Self::TaskStarted { task } | Self::TaskFinished { task, .. } => {
                walk.each([task], Place::Name)
            }
            Self::TaskOutput { task, line } => {
                walk.each([task], Place::Name);
                walk.each([line], Place::Text);
            }
            Self::Planned { environment, tests, .. } => walk.plan(environment, tests),
            Self::Warning(problem) | Self::Finished { end: End::Aborted(problem), .. } => {
                problem.walk(walk)
            }
            Self::Note(note) => walk.each([note], Place::Text),
            Self::TestFinished { outcome, .. } => outcome.walk(walk),
            Self::TestChanged { changes, .. } => changes.walk(walk),
            Self::Provisional(answer) => {
                walk.each([&mut answer.title], Place::Name);
                answer.outcome.walk(walk);
            }
            Self::Engine(_)
            | Self::Reach(_)
            | Self::Checkout(_)
            | Self::Shard(_)
            | Self::Preexisting(_)
            | Self::Covered(_)
            | Self::Timed(_)
            | Self::TestStarted { .. }
            | Self::Finished { .. } => {}
        }
    }
}

/// An environment's name, and its tests.
impl Texts for (String, Vec<PlannedTest>) {
    fn walk(&mut self, walk: &mut Walk) {
        walk.plan(&mut self.0, &mut self.1);
    }
}

impl Texts for String {
    fn walk(&mut self, walk: &mut Walk) {
        walk.each([self], Place::Text);
    }
}

impl Texts for PlannedTest {
    fn walk(&mut self, walk: &mut Walk) {
        for name in [&mut self.name].into_iter().chain(&mut self.group).chain(&mut self.tags) {
            walk.masker.publish(name);
            walk.each([name], Place::Name);
        }
        walk.each(self.skip.iter_mut().chain(&mut self.because), Place::Name);
        self.location.walk(walk);
    }
}

impl Texts for Problem {
    fn walk(&mut self, walk: &mut Walk) {
        walk.lines(self.details.iter_mut().collect());
        walk.each([&mut self.message].into_iter().chain(&mut self.help), Place::Text);
        self.location.iter_mut().for_each(|location| location.walk(walk));
    }
}

impl Texts for Location {
    fn walk(&mut self, walk: &mut Walk) {
        if let Some(text) = &mut self.text {
            walk.cut(text, text.len() >= SOURCE_LIMIT, Place::Source);
        }
    }
}

impl Texts for Outcome {
    fn walk(&mut self, walk: &mut Walk) {
        // Events first: a message has only the beginning of a long value.
        self.events.walk(walk);
        self.traffic.walk(walk);
        self.lines.walk(walk);
        for log in &mut self.logs {
            walk.lines(log.errors.iter_mut().map(|(_, line)| line).chain(&mut log.lines).collect());
        }
        self.error.walk(walk);
        self.earlier_errors.walk(walk);
        walk.each(&mut self.reason, Place::Text);
        walk.each(self.attachments.iter_mut().map(|file| &mut file.name), Place::Name);
        walk.each(self.unknown_hosts.iter_mut().map(|host| &mut host.hostname), Place::Text);
    }
}

impl Texts for Vec<LogLine> {
    fn walk(&mut self, walk: &mut Walk) {
        let mut by_service = BTreeMap::<_, Vec<_>>::new();
        for LogLine { service, text, .. } in self {
            by_service.entry(&*service).or_default().push(text);
        }
        by_service.into_values().for_each(|lines| walk.lines(lines));
    }
}

impl Texts for Failure {
    fn walk(&mut self, walk: &mut Walk) {
        let Self { message, location, stack, callers, expected, actual, seq: _, others } = self;
        others.iter_mut().for_each(|other| other.walk(walk));
        let is_typed = expected.as_ref().is_some_and(|value| value.contains(TYPED));
        let may_differ = expected != actual || is_typed;
        walk.each(expected.iter_mut().chain(&mut *actual).chain([&mut *message]), Place::Text);
        walk.each(stack, Place::Name);
        location.walk(walk);
        for line in callers.iter_mut().flatten() {
            walk.cut(line, line.len() >= SOURCE_LIMIT, Place::Source);
        }
        if walk.rewrites && may_differ && expected == actual && !message.contains(DIFFERENT) {
            message.extend(["\n", DIFFERENT]);
        }
    }
}

impl Texts for Event {
    fn walk(&mut self, walk: &mut Walk) {
        self.detail.walk(walk);
        walk.each(&mut self.error, Place::Text);
        self.location.walk(walk);
    }
}

impl Texts for Detail {
    fn walk(&mut self, walk: &mut Walk) {
        let (sent, other) = (Place::Request, Place::Text);
        match self {
            Self::Http {
                url,
                request_headers,
                request_body,
                response_headers,
                response_body,
                ..
            }
            | Self::Fake {
                url,
                request_headers,
                request_body,
                response_headers,
                response_body,
                ..
            } => {
                walk.headers(request_headers, sent);
                walk.payload(request_body, sent);
                walk.each([url], sent);
                walk.headers(response_headers, other);
                walk.payload(response_body, other);
            }
            Self::Control { action: _, services: _ } => {}
            Self::Clock { action: _, argument: _, from: _, to: _, slept_ms: _ } => {}
            Self::Browser { session, action: _, target, args, url, value } => {
                walk.values(args, sent);
                walk.payload(value, other);
                walk.each(url.iter_mut().chain(target), other);
                walk.each([session], Place::Name);
            }
            Self::Terminal { service: _, terminal, action: _, input, screen, exit_code: _ } => {
                walk.each(input, sent);
                walk.payload(screen, other);
                walk.each([terminal], Place::Name);
            }
            Self::Sql { service: _, query, params, rows, row_count: _ } => {
                walk.values(rows, other);
                let names = walk.query(query);
                for (index, param) in params.iter_mut().enumerate() {
                    let name = names.get(&index).map(String::as_str);
                    walk.json(name.filter(|it| *it != traffic::NAMELESS), param, other);
                }
            }
            Self::Exec { service: _, command, exit_code: _, stdout, stderr } => {
                walk.each([command], sent);
                walk.payload(stdout, other);
                walk.payload(stderr, other);
            }
            Self::Poll { label, attempts: _, value } => {
                walk.payload(value, other);
                walk.each([label], other);
            }
            Self::Step { label } => walk.each([label], other),
            Self::Traffic { counts: _, summary } => walk.payload(summary, other),
            Self::Logs { service: _, output } => walk.payload(output, other),
            Self::ReadFile { path, content } => {
                walk.payload(content, other);
                walk.each([path], Place::Name);
            }
            Self::Helper { service: _, name, args, value } => {
                // A helper such as `adminToken` may be all that says what its result is.
                let given =
                    value.as_ref().and_then(|it| it.text.strip_prefix('"')?.strip_suffix('"'));
                given.inspect(|given| walk.masker.learn(Some(name), given, other));
                walk.values(args, sent);
                walk.payload(value, other);
            }
            Self::Assertion { message, path, expected, actual, .. } => {
                // The body that it was read from may have been too long to keep.
                let read = actual.as_deref().and_then(|it| it.strip_prefix('"')?.strip_suffix('"'));
                if let Some((name, value)) = path.last().zip(read) {
                    walk.masker.learn(Some(name), value, other);
                }
                walk.each(actual.iter_mut().chain(expected).chain(message), other);
                walk.each(path, Place::Name);
            }
        }
    }
}
