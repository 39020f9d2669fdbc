//! Tells the masker what a run's secrets are. [`Events`](crate::Events) and the files of a test
//! are where it takes them out, so the test and its verdict get the real values.

use forkspec_context::Project;
use forkspec_model::environment::{BuildSecret, Service};
use forkspec_model::event::AttachmentKind;
use forkspec_secret::files::screenshot;
use forkspec_secret::mask::{self, Place};

use crate::attempt::Attempt;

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
