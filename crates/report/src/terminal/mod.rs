//! A run as it happens: redrawn in place on a terminal, line by line anywhere else.

mod canvas;
mod live;
mod plain;
mod progress;
mod view;

use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use forkspec_model::run::{RunEvent, RunRecord};

use crate::stream::{self, Sink};
pub use view::Showing;
pub(crate) use view::View;

/// Shows events, and keeps the clocks ticking between them on a thread of its own.
/// Nothing else should print until `Finished` or the drop has cleared the live area.
pub struct Terminal {
    view: Arc<Mutex<View>>,
    began: Instant,
    /// Dropping the sender ends the thread.
    ticker: Option<(mpsc::Sender<()>, JoinHandle<()>)>,
}

impl Terminal {
    /// Warnings and errors still go to standard error.
    pub fn stdout() -> Self {
        Self::new(Box::new(stream::stdout()), Box::new(stream::stderr()))
    }

    /// For the progress of a command whose standard output is data.
    pub fn stderr() -> Self {
        Self::new(Box::new(stream::stderr()), Box::new(stream::stderr()))
    }

    pub(crate) fn new(out: Box<dyn Sink>, errors: Box<dyn Sink>) -> Self {
        let view = Arc::new(Mutex::new(View::new(out, errors)));
        let began = Instant::now();
        let (stop, stopped) = mpsc::channel();
        let ticking = Arc::clone(&view);
        let thread = thread::Builder::new().name("terminal".into()).spawn(move || {
            let tick = Duration::from_millis(live::TICK_MS);
            while stopped.recv_timeout(tick) == Err(RecvTimeoutError::Timeout) {
                lock(&ticking).tick(elapsed_ms(began));
            }
        });
        // Without the thread, the results are still printed.
        Self { view, began, ticker: thread.ok().map(|thread| (stop, thread)) }
    }

    #[must_use]
    pub fn showing(self, showing: Showing) -> Self {
        lock(&self.view).showing = showing;
        self
    }

    pub fn event(&mut self, event: &RunEvent) {
        lock(&self.view).event(event, elapsed_ms(self.began));
    }
}

/// Shows a run that has ended.
pub fn print_record(record: &RunRecord) {
    View::new(Box::new(stream::stdout()), Box::new(stream::stderr())).record(record);
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.ticker.take() {
            drop(stop);
            let _ = thread.join();
        }
        lock(&self.view).clear();
    }
}

fn lock(view: &Mutex<View>) -> MutexGuard<'_, View> {
    view.lock().unwrap_or_else(PoisonError::into_inner)
}

fn elapsed_ms(since: Instant) -> u64 {
    since.elapsed().as_millis() as u64
}
