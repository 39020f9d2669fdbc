//! The sending end of a run's events.

use std::sync::OnceLock;
use std::sync::mpsc::Sender;
use std::time::{Duration, Instant};

use forkspec_model::run::{RunEvent, Step, Timing};
use forkspec_model::{Problem, Result};
use forkspec_secret::mask;

/// Hears the lines of a task's output.
pub type Progress<'a> = &'a (dyn Fn(&str) + Sync);

#[derive(Clone)]
pub struct Events(pub Sender<RunEvent>);

pub fn milliseconds(duration: Duration) -> u64 {
    duration.as_secs_f64().mul_add(1000.0, 0.5) as u64
}

/// The terminal has the rest.
fn log(event: &RunEvent) {
    match event {
        RunEvent::Engine(engine) => tracing::info!("the engine is {engine}"),
        RunEvent::Warning(problem) => tracing::warn!("{}", problem.message),
        RunEvent::Note(note) => tracing::info!("{note}"),
        RunEvent::Timed(Timing { step, duration_ms }) => {
            let done = match step {
                Step::Boot => "booted the environment",
                Step::Dump => "took a snapshot",
                Step::Restore => "restored a fork",
                Step::Replay => "replayed an ancestor",
            };
            tracing::info!("{done} in {duration_ms} ms");
        }
        _ => {}
    }
}

impl Events {
    /// Every report is made from what this sends, so this is where secrets are masked.
    pub fn send(&self, mut event: RunEvent) {
        mask::shared().mask_all(&mut event);
        log(&event);
        // Nobody listens once the run has been interrupted.
        let _ = self.0.send(event);
    }

    pub fn note(&self, note: String) {
        self.send(RunEvent::Note(note));
    }

    pub fn warn(&self, problem: Problem) {
        self.send(RunEvent::Warning(problem));
    }

    /// A task is shown from its first line of progress on, so one that finds all in the cache
    /// stays unseen. An empty line only shows it.
    pub fn task<T>(&self, task: &str, work: impl FnOnce(Progress) -> Result<T>) -> Result<T> {
        let (start, shown) = (Instant::now(), OnceLock::new());
        let value = work(&|line: &str| {
            shown.get_or_init(|| {
                tracing::info!("{task}: started");
                self.send(RunEvent::TaskStarted { task: task.into() });
            });
            if !line.is_empty() {
                self.send(RunEvent::TaskOutput { task: task.into(), line: line.into() });
            }
        });
        let duration_ms = milliseconds(start.elapsed());
        let how = match (&value, shown.get()) {
            (Err(_), _) => "failed",
            (Ok(_), Some(_)) => "done",
            (Ok(_), None) => "nothing to do",
        };
        tracing::info!("{task}: {how}, after {duration_ms} ms");
        let value = value?;
        if shown.get().is_some() {
            self.send(RunEvent::TaskFinished { task: task.into(), duration_ms });
        }
        Ok(value)
    }

    pub fn timed<T>(&self, step: Step, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let start = Instant::now();
        let value = work()?;
        self.send(RunEvent::Timed(Timing { step, duration_ms: milliseconds(start.elapsed()) }));
        Ok(value)
    }
}
