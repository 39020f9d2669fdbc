//! What a command shows: the runner's events as they come, results, and errors.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use forkspec_host::Events;
use forkspec_model::run::RunEvent;
use forkspec_model::{Problem, Result, exit_code};
use forkspec_report::{Terminal, print_problem};
use forkspec_runner::Interrupt;
use forkspec_secret::mask;
use forkspec_secret::texts::Texts;

const INTERRUPT_LATENCY: Duration = Duration::from_millis(25);

/// Does `work` on a thread and hands its events to `listen`. Gives nothing if it is interrupted:
/// the thread is then left to end with the process, as is all that it started.
pub fn drive<T: Send + 'static>(
    work: impl FnOnce(&Events) -> Result<T> + Send + 'static,
    listen: impl FnMut(&RunEvent),
) -> Option<Result<T>> {
    drive_until(Interrupt::is_raised, work, listen)
}

/// As [`drive`], for work that may have to deal with an interrupt itself.
pub fn drive_until<T: Send + 'static>(
    gives_up: impl Fn() -> bool,
    work: impl FnOnce(&Events) -> Result<T> + Send + 'static,
    mut listen: impl FnMut(&RunEvent),
) -> Option<Result<T>> {
    let (sender, events) = channel();
    let thread = std::thread::spawn(move || work(&Events(sender)).map_err(masked));
    loop {
        let event = events.recv_timeout(INTERRUPT_LATENCY);
        // First, since Ctrl-C also kills a build, and that is no failure of the build.
        if gives_up() {
            forkspec_runner::finish_reporting();
            let waiting = event.into_iter().chain(events.try_iter());
            let results = waiting.filter(|event| matches!(event, RunEvent::TestFinished { .. }));
            results.for_each(|result| listen(&result));
            return None;
        }
        match event {
            Ok(event) => listen(&event),
            Err(RecvTimeoutError::Timeout) if !thread.is_finished() => {}
            // A fork that outlives the work keeps the channel open.
            Err(_) => {
                events.try_iter().for_each(|event| listen(&event));
                return Some(
                    thread.join().unwrap_or_else(|_| Err(Problem::new("forkspec crashed"))),
                );
            }
        }
    }
}

/// As [`drive`], with progress on standard error. An interrupt ends the process.
pub fn with_progress<T: Send + 'static>(
    work: impl FnOnce(&Events) -> Result<T> + Send + 'static,
) -> Result<T> {
    let mut terminal = Terminal::stderr();
    let result = drive(work, |event| terminal.event(event));
    drop(terminal);
    result.unwrap_or_else(|| std::process::exit(exit_code::INTERRUPTED.into()))
}

/// For what is shown without having been an event.
pub fn masked<T: Texts>(mut texts: T) -> T {
    mask::shared().mask_all(&mut texts);
    texts
}

pub fn fail(problem: &Problem) -> u8 {
    print_problem(&masked(problem.clone()));
    exit_code::NOT_RUN
}

/// Unlike `print!`, this doesn't panic when the reader has gone.
pub fn print(text: &str) {
    let _ = std::io::Write::write_all(&mut std::io::stdout(), text.as_bytes());
}

pub fn print_json(value: serde_json::Value) {
    print(&format!("{value:#}\n"));
}

/// As [`print`], to standard error.
pub fn note(text: &str) {
    let _ = std::io::Write::write_all(&mut std::io::stderr(), text.as_bytes());
}
