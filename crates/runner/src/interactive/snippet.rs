//! Runs a snippet in a held fork, and keeps what it leaves.

use std::cell::LazyCell;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use forkspec_host::{Caller, RunFolder, milliseconds};
use forkspec_model::Logged;
use forkspec_model::event::AttachmentKind;
use forkspec_model::run::{Outcome, Status};
use forkspec_secret::mask::{self, Place};
use serde::{Deserialize, Serialize};

use super::hold::Held;
use crate::execute::evidence;
use crate::fork::{Attempt, Stack, free_harness};
use crate::logs;

const LOOK_INTERVAL: Duration = Duration::from_millis(50);
/// In a snippet's folder, this stands where a run's has a test's id.
const FILES: &str = "files";

#[derive(Serialize, Deserialize)]
pub struct Snippet {
    pub code: String,
    pub limit_ms: u32,
}

#[derive(Serialize, Deserialize)]
pub struct Evaluated {
    /// As printed, and as JSON. It was asked for, so it is not masked.
    pub value: Option<(String, serde_json::Value)>,
    /// Nor is what the snippet printed.
    pub console: String,
    /// All else is a report, and is.
    pub outcome: Outcome,
    /// The test in whose failure the fork began.
    pub failed_test: Option<String>,
}

impl Held {
    /// It is given up as soon as it `is_unwanted`.
    pub fn eval(&mut self, snippet: Snippet, is_unwanted: impl Fn() -> bool) -> Evaluated {
        let (fork, notes, (sender, ended)) = (&self.fork, &mut self.notes, channel());
        let attempt = std::thread::scope(|scope| {
            scope.spawn(move || sender.send(fork.eval(snippet.code, snippet.limit_ms)).is_ok());
            loop {
                match ended.recv_timeout(LOOK_INTERVAL) {
                    Err(RecvTimeoutError::Timeout) if is_unwanted() => {
                        notes.extend(free_harness(fork).or_log("a snippet goes on").flatten());
                    }
                    Err(RecvTimeoutError::Timeout) => {}
                    // If the thread has panicked, so does the scope.
                    ended => return ended.unwrap_or_default(),
                }
            }
        });
        let value = attempt.value.clone().filter(|_| attempt.failure.is_none());
        let (outcome, failed_test) = (outcome(attempt, &self.fork), self.failed_test.clone());
        Evaluated { value, console: self.take_output(), outcome, failed_test }
    }
}

/// Unlike a test's, it has its logs whether it has failed or not.
fn outcome(mut attempt: Attempt, stack: &Stack) -> Outcome {
    let root = &stack.workspace.source.root;
    let folder =
        LazyCell::new(|| RunFolder::for_snippet(root, Caller::find()).or_log("no file is kept"));
    let texts = stack.members().into_iter().filter_map(|(service, container)| {
        let mark = attempt.marks.get(container.name()).copied().unwrap_or(0);
        let text = logs::whole(container.agent.output(mark).unwrap_or_default());
        mask::shared().learn(None, &text, Place::Text);
        (!text.trim().is_empty()).then(|| (service.map(|it| it.name().to_owned()), text))
    });
    // All are read first, since one may give away a secret that another holds.
    let keep =
        |(service, text): (_, String)| evidence::keep(FILES, service, &text, folder.as_ref());
    let logs = Vec::from_iter(texts).into_iter().map(keep).collect();
    // Only the timeline plays a replay, and a snippet has none.
    attempt.attachments.retain(|(kind, _), _| *kind != AttachmentKind::Replay);
    let folder = if attempt.attachments.is_empty() { None } else { folder.as_ref() };
    let status = if attempt.failure.is_some() { Status::Failed } else { Status::Passed };
    let mut outcome = Outcome {
        reason: None,
        duration_ms: milliseconds(attempt.duration),
        error: attempt.failure,
        events: attempt.events,
        traffic: attempt.traffic,
        logs,
        attachments: evidence::attach(FILES, attempt.attachments, folder),
        unknown_hosts: attempt.unknown_hosts,
        ..Outcome::not_run(status, "")
    };
    mask::shared().mask_all(&mut outcome);
    outcome
}
