//! A place in the user's code, with its line and a caret.

use forkspec_model::Location;

use crate::line::{CYAN, DIM, Line, PLAIN, RED};
use crate::text;

/// A line wider than `columns` is cut around the caret, which wrapping would put in the wrong place.
pub fn excerpt(location: &Location, columns: usize) -> Vec<Line> {
    let mut lines = vec![Line::new(DIM, "at ").add(CYAN, location.to_string())];
    let Some(source) = location.text.as_deref().filter(|text| !text.trim().is_empty()) else {
        return lines;
    };
    let (before, after) = source.split_at(byte_offset(source, location.column));
    let before = text::escape(&before.trim_start().replace('\t', " "));
    let after = text::escape(&after.trim_end().replace('\t', " "));
    let number = location.line.to_string();
    let room = columns.saturating_sub(number.len() + 3).max(20);
    let shown = text::tail(&before, room.saturating_sub(text::width(&after)).max(room / 2));
    let lead = Line::new(DIM, if shown.len() < before.len() { "…" } else { "" }).add(PLAIN, shown);
    let caret = Line::new(RED.bold(), "^").indent(lead.width());
    let code = lead.add(PLAIN, after).clip(room);
    lines.push(Line::new(DIM, format!("{number} │ ")).join(code));
    lines.push(Line::new(DIM, "│ ").indent(number.len() + 1).join(caret));
    lines
}

/// JavaScript counts columns in UTF-16 units.
fn byte_offset(source: &str, column: u32) -> usize {
    let mut units = 0;
    let found = source.char_indices().find(|(_, c)| {
        units += c.len_utf16();
        units >= column as usize
    });
    found.map_or(source.len(), |(at, _)| at)
}
