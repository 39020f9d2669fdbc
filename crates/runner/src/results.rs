//! Reports each test once, when its last repeat has ended, in the order in which the tests ended.

use std::collections::VecDeque;
use std::sync::{Mutex, RwLock};

use forkspec_model::run::{Outcome, PlannedTest, RunEvent, Status};
use forkspec_sandbox::Interrupt;

use crate::events::Events;
use crate::footprint::Trail;

/// Hears of each test that ran, before it is reported, and with no test of the boot.
pub type Witness<'a> = &'a (dyn Fn(Option<usize>, Status, &Trail) + Sync);

/// Held while a result is on its way from the index to the events.
static REPORTING: RwLock<()> = RwLock::new(());

/// After an interrupt: returns once every pass that the index has is among the events.
pub fn finish_reporting() {
    drop(REPORTING.write());
}

pub struct Results<'a> {
    plan: &'a [PlannedTest],
    repeat: u32,
    events: &'a Events,
    pub witness: Witness<'a>,
    book: Mutex<Book>,
}

struct Book {
    tests: Vec<Progress>,
    /// The results that each open ticket has, once it is handed in.
    line: VecDeque<Option<Vec<Entry>>>,
    /// The number of the first ticket in `line`.
    served: usize,
}

#[derive(Default)]
struct Progress {
    is_announced: bool,
    is_reported: bool,
    runs: u32,
    /// Its last pass, while repeats are to come.
    last: Option<(Outcome, Trail)>,
}

/// A test that didn't run has no trail.
type Entry = (usize, Outcome, Option<Trail>);

/// A place in the order of results. Later ones wait until it is dropped.
pub struct Ticket<'a> {
    results: &'a Results<'a>,
    number: usize,
    entries: Vec<Entry>,
}

impl<'a> Results<'a> {
    pub fn new(
        plan: &'a [PlannedTest],
        repeat: u32,
        events: &'a Events,
        witness: Witness<'a>,
    ) -> Self {
        let progress = |test: &PlannedTest| Progress {
            is_reported: test.skip.is_some(),
            ..Default::default()
        };
        let book = Book { tests: plan.iter().map(progress).collect(), line: [].into(), served: 0 };
        Self { plan, repeat, events, witness, book: book.into() }
    }

    pub fn is_reported(&self, test: usize) -> bool {
        self.book.lock().unwrap().tests[test].is_reported
    }

    /// A test is shown as running only in its last repeat.
    pub fn started(&self, test: usize) {
        tracing::info!("test {:?}: started", self.plan[test].name);
        let progress = &mut self.book.lock().unwrap().tests[test];
        if progress.runs + 1 >= self.repeat && !std::mem::replace(&mut progress.is_announced, true)
        {
            self.events.send(RunEvent::TestStarted { id: self.plan[test].id.clone() });
        }
    }

    pub fn ticket(&'a self) -> Ticket<'a> {
        let mut book = self.book.lock().unwrap();
        book.line.push_back(None);
        Ticket { results: self, number: book.served + book.line.len() - 1, entries: Vec::new() }
    }

    /// Reports the last pass of a test that will not be repeated any more.
    pub fn close(&self, test: usize) {
        let progress = &mut self.book.lock().unwrap().tests[test];
        if let Some((outcome, trail)) = progress.last.take() {
            self.report(progress, (test, outcome, Some(trail)));
        }
    }

    fn enter(&self, progress: &mut Progress, (test, mut outcome, trail): Entry) {
        let earlier = progress.last.take().map(|(last, _)| last.earlier_errors).unwrap_or_default();
        let Some(trail) = trail else { return self.report(progress, (test, outcome, None)) };
        progress.runs += 1;
        outcome.earlier_errors.splice(..0, earlier);
        match &mut outcome.error {
            Some(failure) if self.repeat > 1 => {
                failure.message += &format!("\nthis was run {} of {}", progress.runs, self.repeat);
            }
            None if !outcome.earlier_errors.is_empty() => outcome.status = Status::Flaky,
            _ => {}
        }
        if outcome.error.is_none() && progress.runs > 1 {
            outcome.reason.get_or_insert(format!("ran {} times", progress.runs));
        }
        match outcome.error.is_none() && progress.runs < self.repeat {
            true => progress.last = Some((outcome, trail)),
            false => self.report(progress, (test, outcome, Some(trail))),
        }
    }

    /// Only a test's first outcome counts.
    fn report(&self, progress: &mut Progress, (test, outcome, trail): Entry) {
        if std::mem::replace(&mut progress.is_reported, true) {
            return;
        }
        let (PlannedTest { id, name, .. }, status) = (&self.plan[test], outcome.status);
        let word = format!("{status:?}").to_lowercase();
        tracing::info!("test {name:?}: {word}, after {} ms", outcome.duration_ms);
        let _reporting = REPORTING.read();
        // After a signal the record may be written without it, and then the index must lack it too.
        let counts = status != Status::Passed || !Interrupt::is_raised();
        if let Some(trail) = trail.filter(|_| counts) {
            (self.witness)(Some(test), status, &trail);
        }
        self.events.send(RunEvent::TestFinished { id: id.clone(), outcome: Box::new(outcome) });
    }
}

impl Ticket<'_> {
    pub fn ran(&mut self, test: usize, outcome: Outcome, trail: Trail) {
        self.entries.push((test, outcome, Some(trail)));
    }

    pub fn not_run(&mut self, test: usize, status: Status, reason: &str) {
        self.entries.push((test, Outcome::not_run(status, reason), None));
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        // After a panic the run ends with its own error.
        let Ok(mut book) = self.results.book.lock() else { return };
        let place = self.number - book.served;
        book.line[place] = Some(std::mem::take(&mut self.entries));
        while let Some(entries) = book.line.front_mut().and_then(Option::take) {
            book.line.pop_front();
            book.served += 1;
            for entry in entries {
                self.results.enter(&mut book.tests[entry.0], entry);
            }
        }
    }
}
