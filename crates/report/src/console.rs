//! What a passing test wrote to its console. A failure's report has its own.

use forkspec_model::run::{Outcome, Status};

use crate::line::{self, BOLD, DIM, Line, PLAIN};
use crate::summary::{Look, look};

/// An outcome has this many of each container's last lines.
const KEPT_LINES: usize = 200;

/// Nothing, if it wrote nothing.
pub fn of_pass(title: &str, outcome: &Outcome) -> Vec<Line> {
    let own: Vec<_> = outcome.lines.iter().filter(|line| line.service.is_none()).collect();
    if own.is_empty() || !matches!(outcome.status, Status::Passed | Status::Flaky) {
        return Vec::new();
    }
    let Look { tag, style, .. } = look(outcome.status);
    let heading = Line::new(style.bold(), tag).add(PLAIN, " ").add(BOLD, title).add(DIM, " logged");
    let is_cut = own.len() >= KEPT_LINES && outcome.omitted_lines > 0;
    let gap =
        is_cut.then(|| Line::new(DIM, format!("… only its last {KEPT_LINES} lines are kept")));
    let text = Vec::from_iter(own.iter().map(|line| line.text.as_str())).join("\n");
    let lines = gap.into_iter().chain(line::block(PLAIN, &text));
    [heading].into_iter().chain(lines.map(|line| Line::new(DIM, "  │ ").join(line))).collect()
}
