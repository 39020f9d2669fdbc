//! Decides what each event prints. It is given the time, so that tests can choose it.

use std::collections::BTreeMap;

use forkspec_model::exit_code;
use forkspec_model::run::{Outcome, RunEvent, RunRecord, Status};

use super::canvas::Canvas;
use super::progress::{Activity, Progress};
use super::{live, plain};
use crate::line::{self, BOLD, DIM, Line, PLAIN, YELLOW};
use crate::recorder::RecordBuilder;
use crate::stream::{PLAIN_COLUMNS, Sink};
use crate::tree::{Tree, title};
use crate::{console, problem, provisional, summary, units};

/// How a report differs from the usual one.
#[derive(Default, Clone, Copy)]
pub struct Showing {
    /// Leaves no line for a task, a note or a result: only the failures' reports and the totals.
    pub only_failures: bool,
    /// Adds what passing tests wrote to their console.
    pub console: bool,
}

pub struct View {
    pub showing: Showing,
    out: Canvas,
    errors: Box<dyn Sink>,
    is_live: bool,
    has_printed: bool,
    progress: Progress,
    /// The summary comes from a record, so that it can't disagree with the exit code.
    recorder: RecordBuilder,
    /// By row.
    consoles: BTreeMap<usize, Vec<Line>>,
}

impl View {
    pub fn new(out: Box<dyn Sink>, errors: Box<dyn Sink>) -> Self {
        Self {
            showing: Showing::default(),
            consoles: BTreeMap::new(),
            is_live: out.size().is_some(),
            out: Canvas::new(out),
            errors,
            has_printed: false,
            progress: Progress::default(),
            recorder: RecordBuilder::brief(),
        }
    }

    /// Prints what stays. The live area waits for the next tick, however fast events come.
    pub fn event(&mut self, event: &RunEvent, now: u64) {
        self.recorder.event(event);
        match event {
            RunEvent::TaskStarted { task } => {
                if self.progress.start_task(task, now) && !self.is_live {
                    self.print(&[plain::task_started(task)], now);
                }
            }
            RunEvent::TaskOutput { task, line } => self.progress.task_output(task, line),
            RunEvent::TaskFinished { task, duration_ms } => {
                if self.progress.finish_task(task) {
                    let line =
                        if self.is_live { live::task_finished } else { plain::task_finished };
                    self.print(&[line(task, *duration_ms)], now);
                }
            }
            RunEvent::Planned { environment, tests, jobs } => {
                self.progress.tree = Tree::new(tests);
                self.progress.running.clear();
                self.progress.latest = None;
                let tests = units::count(self.progress.tree.rows.len(), "test");
                let heading =
                    Line::new(PLAIN, format!("Running {tests} in ")).add(BOLD, environment);
                self.print(&[heading.add(DIM, format!(" ({})", units::count(*jobs, "job")))], now);
            }
            RunEvent::Warning(warning) => {
                self.out.clear();
                self.errors.print(&problem::warning(warning, self.errors.columns()));
                self.print(&[], now);
            }
            RunEvent::Note(note) if self.is_live => {
                self.print(&[Line::new(DIM, note).indent(2)], now)
            }
            RunEvent::Note(note) => self.print(&[plain::remark(note)], now),
            RunEvent::Provisional(answer) => {
                let lines = provisional::lines(answer, self.columns());
                match self.showing.only_failures && answer.outcome.error.is_some() {
                    true => self.out.print(&lines),
                    false => self.print(&lines, now),
                }
            }
            RunEvent::TestStarted { id } => {
                if let Some(row) = self.progress.tree.find(id) {
                    let name = title(&self.progress.tree.rows[row].test);
                    self.progress.running.insert(row, Activity::new(name, now));
                    self.progress.latest = Some(row);
                }
            }
            RunEvent::TestFinished { id, outcome } => self.test_finished(id, outcome, now),
            RunEvent::Finished { .. } => {
                let record = std::mem::replace(&mut self.recorder, RecordBuilder::brief()).finish();
                self.finish(&record);
            }
            RunEvent::Engine(_)
            | RunEvent::Reach(_)
            | RunEvent::Checkout(_)
            | RunEvent::Shard(_)
            | RunEvent::Preexisting(_)
            | RunEvent::Covered(_)
            | RunEvent::TestChanged { .. }
            | RunEvent::Timed(_) => {}
        }
    }

    /// Shows a run that has ended, in place of its events.
    pub fn record(&mut self, record: &RunRecord) {
        for warning in &record.warnings {
            self.event(&RunEvent::Warning(warning.clone()), 0);
        }
        let tests: Vec<_> = record.tests.iter().map(|one| one.test.clone()).collect();
        self.progress.tree = Tree::new(&tests);
        record.tests.iter().for_each(|one| self.test_finished(&one.test.id, &one.outcome, 0));
        self.finish(record);
    }

    pub fn tick(&mut self, now: u64) {
        if let Some(room) = self.out.room() {
            let rows = self.progress.tree.rows.iter();
            let outcomes: Vec<_> = rows.map(|row| self.recorder.outcome(&row.test.id)).collect();
            self.out.draw(live::frame(&self.progress, &outcomes, room, now), room);
        } else if !self.showing.only_failures {
            self.out.print(&plain::reminders(&mut self.progress, now));
        }
    }

    pub fn clear(&mut self) {
        self.out.clear();
    }

    fn columns(&self) -> usize {
        self.out.room().map_or(PLAIN_COLUMNS, |room| room.columns)
    }

    fn print(&mut self, lines: &[Line], now: u64) {
        if !self.showing.only_failures {
            self.has_printed = true;
            self.out.print(lines);
        }
        if self.is_live {
            self.tick(now);
        }
    }

    fn test_finished(&mut self, id: &str, outcome: &Outcome, now: u64) {
        let Some(row) = self.progress.tree.find(id) else { return };
        self.progress.running.remove(&row);
        // A skip may be known before the builds, which should keep the screen until they are done.
        if !matches!(outcome.status, Status::Skipped | Status::Unaffected | Status::Reused) {
            self.progress.latest = Some(row);
        }
        let title = title(&self.progress.tree.rows[row].test);
        if self.showing.console {
            self.consoles.insert(row, console::of_pass(&title, outcome));
        }
        if !self.is_live {
            self.print(&[plain::result(&title, outcome)], now);
        }
    }

    fn finish(&mut self, record: &RunRecord) {
        let Progress { tree, running, latest, .. } = std::mem::take(&mut self.progress);
        let columns = self.columns();
        let mut blocks = Vec::new();
        // A run that ended before its first test has only its error to show.
        if latest.is_some() || exit_code::is_verdict(record.exit_code) {
            if self.is_live && !self.showing.only_failures {
                let selected = record.tests.iter().filter(|test| test.test.selected);
                let outcomes: Vec<_> = selected.map(|test| &test.outcome).collect();
                blocks.push(live::final_tree(&tree, &outcomes, columns));
            }
            blocks.extend(std::mem::take(&mut self.consoles).into_values());
            blocks.push(summary::failures(record, &tree, columns));
            blocks.push(summary::totals(record));
        }
        if record.exit_code == exit_code::INTERRUPTED {
            let names =
                running.values().map(|test| Line::new(DIM, format!("during {}", test.name)));
            let notice = vec![Line::new(YELLOW.bold(), "Interrupted")];
            blocks.push([notice, line::indent(names.collect(), 2)].concat());
        }

        let mut lines = line::paragraphs(blocks);
        if self.has_printed && !lines.is_empty() {
            lines.insert(0, Line::default());
        }
        if record.error.is_some() && (self.has_printed || !lines.is_empty()) {
            lines.push(Line::default());
        }
        self.out.print(&lines);
        if let Some(error) = &record.error {
            self.errors.print(&problem::error(error, self.errors.columns()));
        }
    }
}
