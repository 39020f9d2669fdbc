//! A watch's first answer to an edit. It must never look like a result.

use forkspec_model::run::Provisional;

use crate::line::{self, DIM, Line, PLAIN, YELLOW};
use crate::summary::look;
use crate::{failure, units};

pub fn lines(Provisional { title, outcome, is_broken }: &Provisional, columns: usize) -> Vec<Line> {
    let (look, time) = (look(outcome.status), units::duration(outcome.duration_ms));
    let how = outcome.reason.as_deref().unwrap_or_default();
    let about = if *is_broken { how.into() } else { format!("{time}, {how}") };
    let heading = Line::new(YELLOW, "PROVISIONAL ")
        .add(look.style, look.word)
        .add(PLAIN, format!("  {title}"))
        .add(DIM, format!("  ({about})"));
    let why =
        outcome.error.as_ref().map(|_| failure::last_attempt(outcome, columns.saturating_sub(2)));
    let next = Line::new(DIM, "That was on the state from before the edit. The exact run follows.");
    let next = if *is_broken { next.add(DIM, " A save stops it.") } else { next };
    let (mut lines, below) =
        (vec![heading], line::paragraphs([why.unwrap_or_default(), vec![next]]));
    lines.extend(line::indent(below, 2));
    lines.push(Line::default());
    lines
}
