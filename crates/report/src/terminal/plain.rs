//! Lines for a pipe or a CI log, where nothing can be taken back.

use forkspec_model::run::Outcome;

use super::progress::Progress;
use crate::line::{Line, PLAIN};
use crate::summary::{look, note};
use crate::units;

/// A task's output is sampled this often.
const OUTPUT_MS: u64 = 5_000;
/// What is silent is mentioned this often, since CI servers end jobs that print nothing.
const SILENCE_MS: u64 = 30_000;

fn entry(tag: &str, time: &str, subject: &str) -> Line {
    Line::new(PLAIN, format!("{tag:<7} {time:>7}  {subject}"))
}

pub fn task_started(name: &str) -> Line {
    entry("START", "", name)
}

pub fn task_finished(name: &str, duration_ms: u64) -> Line {
    entry("DONE", &units::duration(duration_ms), name)
}

pub fn remark(text: &str) -> Line {
    entry("NOTE", "", text)
}

pub fn result(title: &str, outcome: &Outcome) -> Line {
    let ran = outcome.status.ran();
    let time = if ran { units::duration(outcome.duration_ms) } else { String::new() };
    let fork = outcome.fork_ms.map(|ms| format!("fork {}", units::duration(ms)));
    let note = if ran { Some(note(outcome)) } else { outcome.reason.clone() };
    let notes: Vec<_> = fork.into_iter().chain(note).filter(|note| !note.is_empty()).collect();
    let line = entry(look(outcome.status).tag, &time, title);
    if notes.is_empty() { line } else { line.add(PLAIN, format!("  ({})", notes.join(", "))) }
}

/// A sign of life from each task or test that is due to give one.
pub fn reminders(progress: &mut Progress, now: u64) -> Vec<Line> {
    let mut lines = Vec::new();
    for activity in progress.tasks.iter_mut().chain(progress.running.values_mut()) {
        let interval = if activity.output.is_some() { OUTPUT_MS } else { SILENCE_MS };
        if now.saturating_sub(activity.mentioned) < interval {
            continue;
        }
        activity.mentioned = now;
        let output = activity.output.take().map(|line| format!(": {line}")).unwrap_or_default();
        let line = entry("RUNNING", &units::clock(now - activity.began), &activity.name);
        lines.push(line.join(Line::new(PLAIN, output).clip(160)));
    }
    lines
}
