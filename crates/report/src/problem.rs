//! An error or a warning: what went wrong, where, the evidence, and the fix.

use forkspec_model::Problem;
use forkspec_model::run::Outcome;

use crate::line::{self, BOLD, CYAN, DIM, EVIDENCE_WIDTH, Line, PLAIN, RED, YELLOW};
use crate::stream::{self, PLAIN_COLUMNS, Sink};
use crate::{failure, source};

/// Of more evidence than twice this many lines, the beginning and the end are shown.
const DETAIL_LINES: usize = 50;

/// Writes to standard error, in colour on a terminal.
pub fn print_problem(problem: &Problem) {
    let mut errors = stream::stderr();
    errors.print(&error(problem, errors.columns()));
}

/// Writes what a failed test's report would say to standard error.
pub fn print_failure(outcome: &Outcome) {
    let mut errors = stream::stderr();
    errors.print(&failure::last_attempt(outcome, errors.columns()));
}

/// The text that [`print_problem`] writes, without colour. It ends with a newline.
pub fn render_problem(problem: &Problem) -> String {
    line::render(&error(problem, PLAIN_COLUMNS), false)
}

pub fn error(problem: &Problem, columns: usize) -> Vec<Line> {
    lines(Line::new(RED.bold(), "x "), problem, columns)
}

pub fn warning(problem: &Problem, columns: usize) -> Vec<Line> {
    lines(Line::new(YELLOW.bold(), "! "), problem, columns)
}

fn lines(mark: Line, problem: &Problem, columns: usize) -> Vec<Line> {
    let mut lines = line::first(line::block(BOLD, &problem.message), DETAIL_LINES);
    if let Some(location) = &problem.location {
        lines.extend(source::excerpt(location, columns.saturating_sub(2)));
    }

    let details = problem.details.iter().flat_map(|detail| line::block(PLAIN, detail));
    let mut details: Vec<_> = details.map(|line| line.clip(EVIDENCE_WIDTH)).collect();
    if details.len() > 2 * DETAIL_LINES + 1 {
        let middle = DETAIL_LINES..details.len() - DETAIL_LINES;
        let note = Line::new(DIM, format!("… {} more lines", middle.len()));
        details.splice(middle, [note]);
    }
    lines.extend(details);

    if let Some(help) = &problem.help {
        let help = line::first(line::block(PLAIN, help), DETAIL_LINES);
        lines.extend(line::labelled(Line::new(CYAN.bold(), "help: "), help));
    }
    line::labelled(mark, lines)
}
