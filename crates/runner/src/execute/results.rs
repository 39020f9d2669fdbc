//! Reports each test once, when its last repeat has ended, in the order in which the tests ended.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use forkspec_model::run::{Outcome, Status};
use forkspec_observe::{Footprint, Trail};
use forkspec_plan::node::Node;

/// What the executor tells its caller.
pub enum Update<'a> {
    Booted(&'a [Arc<Footprint>]),
    Started(usize),
    /// A test that didn't run has no trail.
    Finished(usize, Box<Outcome>, Option<Trail>),
}

pub type Listener<'a> = &'a (dyn Fn(Update) + Sync);

pub struct Results<'a> {
    repeat: u32,
    pub listener: Listener<'a>,
    book: Mutex<Book>,
}

struct Book {
    tests: Vec<Tally>,
    /// The results that each open ticket has, once it is handed in.
    line: VecDeque<Option<Vec<Ending>>>,
    /// The number of the first ticket in `line`.
    served: usize,
}

#[derive(Default)]
struct Tally {
    is_announced: bool,
    is_reported: bool,
    runs: u32,
    /// Its last pass, while repeats are to come.
    last: Option<(Outcome, Trail)>,
}

type Ending = (usize, Outcome, Option<Trail>);

/// A place in the order of results. Later ones wait until it is dropped.
pub struct Ticket<'a> {
    results: &'a Results<'a>,
    number: usize,
    endings: Vec<Ending>,
}

impl<'a> Results<'a> {
    pub fn new(nodes: &[Node], repeat: u32, listener: Listener<'a>) -> Self {
        let tests = nodes.iter().map(|node| Tally { is_reported: !node.runs, ..Tally::default() });
        let book = Book { tests: tests.collect(), line: [].into(), served: 0 };
        Self { repeat, listener, book: book.into() }
    }

    pub fn is_reported(&self, test: usize) -> bool {
        self.book.lock().unwrap().tests[test].is_reported
    }

    /// A test is shown as running only in its last repeat.
    pub fn started(&self, test: usize) {
        let tally = &mut self.book.lock().unwrap().tests[test];
        if tally.runs + 1 >= self.repeat && !std::mem::replace(&mut tally.is_announced, true) {
            (self.listener)(Update::Started(test));
        }
    }

    pub fn ticket(&'a self) -> Ticket<'a> {
        let mut book = self.book.lock().unwrap();
        book.line.push_back(None);
        Ticket { results: self, number: book.served + book.line.len() - 1, endings: Vec::new() }
    }

    /// Reports the last pass of a test that will not be repeated any more.
    pub fn close(&self, test: usize) {
        let tally = &mut self.book.lock().unwrap().tests[test];
        if let Some((outcome, trail)) = tally.last.take() {
            self.report(tally, (test, outcome, Some(trail)));
        }
    }

    fn enter(&self, tally: &mut Tally, (test, mut outcome, trail): Ending) {
        let earlier = tally.last.take().map(|(last, _)| last.earlier_errors).unwrap_or_default();
        let Some(trail) = trail else { return self.report(tally, (test, outcome, None)) };
        tally.runs += 1;
        outcome.earlier_errors.splice(..0, earlier);
        match &mut outcome.error {
            Some(failure) if self.repeat > 1 => {
                failure.message += &format!("\nthis was run {} of {}", tally.runs, self.repeat);
            }
            None if !outcome.earlier_errors.is_empty() => outcome.status = Status::Flaky,
            _ => {}
        }
        if outcome.error.is_none() && tally.runs > 1 {
            outcome.reason.get_or_insert(format!("ran {} times", tally.runs));
        }
        match outcome.error.is_none() && tally.runs < self.repeat {
            true => tally.last = Some((outcome, trail)),
            false => self.report(tally, (test, outcome, Some(trail))),
        }
    }

    /// Only a test's first outcome counts.
    fn report(&self, tally: &mut Tally, (test, outcome, trail): Ending) {
        if !std::mem::replace(&mut tally.is_reported, true) {
            (self.listener)(Update::Finished(test, outcome.into(), trail));
        }
    }
}

impl Ticket<'_> {
    pub fn ran(&mut self, test: usize, outcome: Outcome, trail: Trail) {
        self.endings.push((test, outcome, Some(trail)));
    }

    pub fn not_run(&mut self, test: usize, status: Status, reason: &str) {
        self.endings.push((test, Outcome::not_run(status, reason), None));
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        // After a panic the run ends with its own error.
        let Ok(mut book) = self.results.book.lock() else { return };
        let place = self.number - book.served;
        book.line[place] = Some(std::mem::take(&mut self.endings));
        while let Some(endings) = book.line.front_mut().and_then(Option::take) {
            book.line.pop_front();
            book.served += 1;
            for ending in endings {
                self.results.enter(&mut book.tests[ending.0], ending);
            }
        }
    }
}
