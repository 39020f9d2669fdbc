//! The rows of a terminal: tasks, the tree, and the part of it that fits in the window.

use std::collections::BTreeSet;

use anstyle::Style;
use forkspec_model::run::{Outcome, Status};

use super::progress::Progress;
use crate::line::{self, BOLD, CYAN, DIM, GREEN, Line, PLAIN, RED};
use crate::stream::Size;
use crate::summary::{Counts, look, note};
use crate::tree::{Tree, title};
use crate::{text, units};

pub const TICK_MS: u64 = 100;
const SPINNER: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];
const MARK_WIDTH: usize = 2;
const TIME_WIDTH: usize = 9;
const FORK_WIDTH: usize = "  fork 999 ms".len();
const WRAPPED_LINES: usize = 10;
const TASK_WIDTH: usize = 26;
/// A narrower window gives the room of the fork times to the names.
const FORK_COLUMNS: usize = 55;

fn spinner(now: u64) -> Line {
    Line::new(CYAN, SPINNER[(now / TICK_MS) as usize % SPINNER.len()])
}

fn time(text: String) -> Line {
    Line::new(DIM, format!("{text:>TIME_WIDTH$}"))
}

fn task(mark: Line, name: &str) -> Line {
    mark.pad(MARK_WIDTH).add(PLAIN, name).pad(TASK_WIDTH)
}

pub fn task_finished(name: &str, duration_ms: u64) -> Line {
    task(Line::new(GREEN, "✓"), name).join(time(units::duration(duration_ms)))
}

/// The live area. `outcomes` has an entry for each row of the tree.
pub fn frame(
    progress: &Progress,
    outcomes: &[Option<&Outcome>],
    room: Size,
    now: u64,
) -> Vec<Line> {
    let tasks = progress.tasks.iter().map(|activity| {
        let line =
            task(spinner(now), &activity.name).join(time(units::clock(now - activity.began)));
        line.add(PLAIN, "  ").add(DIM, activity.output.as_deref().unwrap_or_default())
    });
    let Some(latest) = progress.latest else {
        return line::first(tasks.collect(), room.rows.saturating_sub(1));
    };

    let counts = Counts::new(outcomes.iter().flatten().map(|outcome| outcome.status));
    let mut status = Line::new(BOLD, format!("{}/{}", counts.total(), outcomes.len()));
    status = status.add(DIM, format!("  {}  ", units::clock(now))).join(counts.line());
    // Tasks come and go below the tree, so that it stands still.
    let footer: Vec<_> = [status].into_iter().chain(tasks.take(room.rows / 4)).collect();

    let layout = Layout::new(&progress.tree, room.columns);
    let shown = window(progress, outcomes, latest, room.rows.saturating_sub(footer.len() + 1));
    let gap = |rows| Line::new(DIM, format!("⋮ {}", units::count(rows, "test")));
    let mut lines = Vec::new();
    let mut next = 0;
    for &index in &shown {
        lines.extend((index > next).then(|| gap(index - next)));
        next = index + 1;
        let (mark, style, times) = match (outcomes[index], progress.running.get(&index)) {
            (Some(outcome), _) => layout.result(outcome),
            (None, Some(test)) => (spinner(now), BOLD, time(units::clock(now - test.began))),
            (None, None) => (Line::new(DIM, "·"), DIM, Line::default()),
        };
        let label = progress.tree.label(index, style, room.columns).clip(layout.label_width);
        let note = outcomes[index].map(beside).unwrap_or_default();
        lines.push(mark.pad(MARK_WIDTH).join(label.pad(layout.label_width)).join(times).join(note));
    }
    lines.extend((next > 0 && next < outcomes.len()).then(|| gap(outcomes.len() - next)));
    line::paragraphs([lines, footer])
}

/// The rows to show in `height` lines, of which each gap takes one: running tests, then a few
/// failed ones, then the neighbours of the running ones.
fn window(
    progress: &Progress,
    outcomes: &[Option<&Outcome>],
    latest: usize,
    height: usize,
) -> BTreeSet<usize> {
    let total = outcomes.len();
    if total <= height {
        return (0..total).collect();
    }
    let mut centres: Vec<_> = progress.running.keys().copied().collect();
    if centres.is_empty() {
        centres.push(latest);
    }
    let failed =
        (0..total).filter(|&row| outcomes[row].is_some_and(|o| o.status == Status::Failed));
    let neighbours = (1..height).flat_map(|distance| {
        centres.iter().flat_map(move |row| [row.checked_sub(distance), Some(row + distance)])
    });
    let wanted = centres.iter().copied().chain(failed.take(height / 6)).chain(neighbours.flatten());

    let mut shown = BTreeSet::new();
    // With no row shown, the whole tree is one gap.
    let mut used = 1;
    for row in wanted.filter(|&row| row < total) {
        let gap_above = row > 0 && !shown.contains(&(row - 1));
        let gap_below = row + 1 < total && !shown.contains(&(row + 1));
        let cost = usize::from(gap_above) + usize::from(gap_below);
        if used + cost <= height && shown.insert(row) {
            used += cost;
        }
    }
    shown
}

/// The tree as it stays in the scrollback: every row, with long names wrapped instead of cut.
pub fn final_tree(tree: &Tree, outcomes: &[&Outcome], columns: usize) -> Vec<Line> {
    let layout = Layout::new(tree, columns);
    let mut lines = Vec::new();
    for (index, outcome) in outcomes.iter().enumerate() {
        let (mark, style, times) = layout.result(outcome);
        let (guide, further) = tree.guides(index, columns);
        let mut guides = std::iter::once(guide).chain(std::iter::repeat(further.clone()));
        let mut wrap = |style, text: &str, width: usize| {
            let text = text::escape(text);
            let pieces = text::wrap(&text, width.saturating_sub(further.width()).max(8));
            let lines = pieces.zip(&mut guides).map(|(piece, guide)| guide.add(style, piece));
            line::first(lines.collect(), WRAPPED_LINES)
        };
        let test = &tree.rows[index].test;
        let mut row = wrap(style, &title(test), layout.label_width);
        let first = row[0].clone().pad(layout.label_width).join(times);
        let noted = first.clone().join(beside(outcome));
        let room = columns.saturating_sub(MARK_WIDTH);
        // Why a test was not reached is the same for many rows, so that may be cut.
        let is_unreached = test.skip.is_none() && !outcome.status.ran();
        if noted.width() <= room {
            row[0] = noted;
        } else if is_unreached {
            row[0] = noted.clip(room.max(first.width()));
        } else {
            row[0] = first;
            let note = note(outcome);
            row.extend(if note.is_empty() { Vec::new() } else { wrap(DIM, &note, room) });
        }
        lines.extend(line::labelled(mark.pad(MARK_WIDTH), row));
    }
    lines
}

/// An outcome's note, to go at the end of its row.
fn beside(outcome: &Outcome) -> Line {
    match note(outcome) {
        note if note.is_empty() => Line::default(),
        note => Line::new(DIM, note).indent(2),
    }
}

struct Layout {
    label_width: usize,
    shows_forks: bool,
}

impl Layout {
    fn new(tree: &Tree, columns: usize) -> Self {
        let shows_forks = columns >= FORK_COLUMNS;
        let times = TIME_WIDTH + if shows_forks { FORK_WIDTH } else { 0 };
        let room = columns.saturating_sub(MARK_WIDTH + times);
        let label_width = tree.widest_label(columns).max(TASK_WIDTH - MARK_WIDTH).min(room);
        Self { label_width, shows_forks }
    }

    /// A finished test's mark, the style of its name, and its times.
    fn result(&self, outcome: &Outcome) -> (Line, Style, Line) {
        let look = look(outcome.status);
        let mark = Line::new(look.style, look.mark);
        let mut times = time(units::duration(outcome.duration_ms));
        if let Some(ms) = outcome.fork_ms.filter(|_| self.shows_forks) {
            times = times.add(DIM, format!("  fork {:>6}", units::duration(ms)));
        }
        match outcome.status {
            Status::Passed | Status::Flaky => (mark, PLAIN, times),
            Status::Failed => (mark, RED, times),
            Status::Blocked | Status::Skipped | Status::Unaffected | Status::Reused => {
                (mark, DIM, Line::default())
            }
        }
    }
}
