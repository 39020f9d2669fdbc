//! Tells the masker what a run's secrets are. [`Events`](crate::Events) and the files of a test
//! are where it takes them out, so the test and its verdict get the real values.

use std::sync::LazyLock;

use forkspec_context::Project;
use forkspec_model::environment::{BuildSecret, Service};
use forkspec_model::event::{AttachmentKind, Detail, Event};
use forkspec_secret::files::screenshot;
use forkspec_secret::mask::{self, Masker, Place};
use regex::bytes::Regex;

use crate::attempt::Attempt;

static PROMPT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i-u)(?:pass(?:word|phrase|code)|secret|token|\bkey|\bpin)\b[^\n:]*:\s*\z")
        .expect("the pattern is valid")
});

/// A step may have copied a build secret into the image, also in an earlier run.
pub fn learn_service(service: &Service, project: &Project) {
    for (id, secret) in service.image.secrets() {
        let value = match secret {
            BuildSecret::File(file) => project.read_secret(file).ok(),
            BuildSecret::Env(name) => std::env::var(name).ok().map(String::into_bytes),
        };
        mask::shared().give(id, &String::from_utf8_lossy(&value.unwrap_or_default()));
    }
    for (name, value) in &service.env {
        mask::shared().learn(Some(name), value, Place::Text);
    }
}

/// Learns from all of an attempt before any of it is shown, and covers its screenshots.
pub fn learn_attempt(attempt: &mut Attempt) {
    let mut masker = mask::shared();
    learn_answers(&mut masker, &attempt.events);
    // Files first: a terminal's recording has the whole of what its screen shows wrapped.
    for ((kind, _), file) in &attempt.attachments {
        masker.learn_file(*kind, file);
    }
    masker.learn_all(&mut attempt.events[..]);
    attempt.output.iter().for_each(|(_, text)| masker.learn(None, text, Place::Text));
    masker.learn_all(&mut attempt.lines);
    masker.learn_all(&mut attempt.failure);
    attempt.attachments.retain(|(kind, name), file| {
        if *kind != AttachmentKind::Screenshot {
            return true;
        }
        let cover = |[before, after]: &[Vec<_>; 2]| {
            screenshot::cover(&mut masker, std::mem::take(file), before, after)
        };
        attempt.shown.get(name).and_then(cover).map(|covered| *file = covered).is_some()
    });
}

/// What a test types when a terminal has just asked for a password.
fn learn_answers(masker: &mut Masker, events: &[Event]) {
    let mut asking = Vec::new();
    for event in events {
        let Detail::Terminal { terminal, action, input, screen, .. } = &event.detail else {
            continue;
        };
        let asks = screen.as_ref().is_some_and(|screen| PROMPT.is_match(screen.text.as_bytes()));
        // An answer isn't echoed, so until Enter the question stays the last thing on the screen.
        let is_open = |input: &str| asks && !input.contains(['\n', '\r']);
        if let Some(input) = input.as_ref().filter(|_| action == "type")
            && (asking.contains(&terminal) || is_open(input))
        {
            masker.learn(
                Some("password"),
                input.lines().next().unwrap_or_default(),
                Place::Request,
            );
        }
        asking.retain(|other| *other != terminal);
        asking.extend(asks.then_some(terminal));
    }
}
