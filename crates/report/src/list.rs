//! The tree that `forkspec list` prints.

use forkspec_model::run::PlannedTest;

use crate::line::{BOLD, CYAN, DIM, Line, PLAIN, YELLOW};
use crate::stream::{self, Sink};
use crate::tree::Tree;
use crate::units;

/// Writes the selected tests to standard output.
pub fn print_list(environment: &str, tests: &[PlannedTest]) {
    let mut out = stream::stdout();
    out.print(&list(environment, tests, out.columns()));
}

/// One line a test, never cut to the window: this is what people search and copy names from.
pub fn list(environment: &str, tests: &[PlannedTest], columns: usize) -> Vec<Line> {
    let tree = Tree::new(tests);
    let width = tree.widest_label(columns).min(columns * 2 / 3);
    let place = |test: &PlannedTest| {
        let place = test.location.as_ref().map(|at| format!("{}:{}", at.file, at.line));
        Line::new(DIM, place.unwrap_or_default())
    };
    let place_width = tree.rows.iter().map(|row| place(&row.test).width()).max().unwrap_or(0);

    let mut lines = Vec::new();
    for (index, row) in tree.rows.iter().enumerate() {
        let mut notes = Line::default();
        for tag in &row.test.tags {
            notes = notes.add(PLAIN, " ").add(CYAN, format!("#{tag}"));
        }
        if let Some(reason) = &row.test.skip {
            notes =
                notes.add(PLAIN, " ").add(YELLOW, crate::summary::with_reason("skipped", reason));
        }
        if let Some(because) = &row.test.because {
            notes = notes.add(PLAIN, " ").add(YELLOW, because);
        }
        let label = tree.label(index, PLAIN, columns).pad(width).add(PLAIN, "  ");
        lines.push(label.join(place(&row.test).pad(place_width + 1)).join(notes));
    }

    let mut total = Line::new(BOLD, units::count(tree.rows.len(), "test"));
    total = total.add(PLAIN, format!(" in {environment}"));
    let skipped = tree.rows.iter().filter(|row| row.test.skip.is_some()).count();
    for (number, what) in [(skipped, "skipped"), (tree.unselected, "not selected")] {
        if number > 0 {
            total = total.add(PLAIN, format!(", {number} {what}"));
        }
    }
    crate::line::paragraphs([lines, vec![total]])
}
