//! What `--watch` prints between its rounds.

use std::path::PathBuf;

use crate::line::{BOLD, CYAN, DIM, Line, PLAIN};
use crate::stream::{self, PLAIN_COLUMNS, Sink};
use crate::units;

pub fn print_watching() {
    let watching = Line::new(CYAN, "Watching for changes.").add(DIM, " Ctrl-C ends it.");
    stream::stdout().print(&[Line::default(), watching]);
}

/// The heading of a round, with the files that led to it.
pub fn print_round(changed: &[PathBuf]) {
    let mut out = stream::stdout();
    let names = match changed {
        [] => return,
        [one] => one.display().to_string(),
        [first, rest @ ..] => {
            format!("{} and {}", first.display(), units::count(rest.len(), "other file"))
        }
    };
    let heading = Line::new(CYAN, "━━ ").add(BOLD, names).add(PLAIN, " changed ");
    let rule = "━".repeat(out.columns().min(PLAIN_COLUMNS).saturating_sub(heading.width() + 1));
    out.print(&[Line::default(), heading.add(CYAN, rule)]);
}
