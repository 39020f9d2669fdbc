//! Expected against actual.

use std::time::Duration;

use anstyle::Style;
use similar::{DiffTag, TextDiff};

use crate::line::{self, DIM, GREEN, Line, RED};
use crate::text;

const CONTEXT_LINES: usize = 3;
/// For each side of one change, so that a long expected side can't crowd out the actual one.
const CHANGE_LINES: usize = 20;
const TOTAL_LINES: usize = 80;
const VALUE_WIDTH: usize = 160;
/// How much of a cut line is kept before its first difference.
const LEAD: usize = 30;

pub fn compare(expected: Option<&str>, actual: Option<&str>) -> Vec<Line> {
    match (expected, actual) {
        (Some(expected), Some(actual)) if expected != actual => {
            if expected.contains('\n') || actual.contains('\n') {
                return unified(expected, actual);
            }
            vec![
                Line::new(DIM, "expected  ").join(against(GREEN, expected, actual)),
                Line::new(DIM, "actual    ").join(against(RED, actual, expected)),
            ]
        }
        _ => [value("expected  ", GREEN, expected), value("actual    ", RED, actual)].concat(),
    }
}

fn value(label: &str, style: Style, value: Option<&str>) -> Vec<Line> {
    let lines = value.into_iter().flat_map(|value| value.split('\n'));
    let lines = lines.map(|line| Line::new(style, line).clip(VALUE_WIDTH)).collect();
    line::labelled(Line::new(DIM, label), line::first(lines, CHANGE_LINES))
}

fn unified(expected: &str, actual: &str) -> Vec<Line> {
    // Not `lines()`, which would hide a difference in line endings.
    let old: Vec<_> = expected.split('\n').collect();
    let new: Vec<_> = actual.split('\n').collect();
    let diff = TextDiff::configure().timeout(Duration::from_millis(500)).diff_slices(&old, &new);
    let gap = || Line::new(DIM, "  ⋮");
    let mut lines = Vec::new();
    let mut shown_to = 0;
    for op in diff.grouped_ops(CONTEXT_LINES).into_iter().flatten() {
        let (tag, old_range, new_range) = op.as_tag_tuple();
        if old_range.start > shown_to {
            lines.push(gap());
        }
        shown_to = shown_to.max(old_range.end);
        let (old, new) = (&old[old_range], &new[new_range]);
        if tag == DiffTag::Equal {
            lines.extend(old.iter().map(|line| Line::new(DIM, line).clip(VALUE_WIDTH).indent(2)));
        } else {
            lines.extend(side("- ", GREEN, old, new));
            lines.extend(side("+ ", RED, new, old));
        }
    }
    if shown_to < old.len() {
        lines.push(gap());
    }
    let legend = Line::new(GREEN, "- expected").add(RED, "  + actual");
    [vec![legend], line::first(lines, TOTAL_LINES)].concat()
}

fn side(sign: &str, style: Style, own: &[&str], other: &[&str]) -> Vec<Line> {
    let lines = own.iter().enumerate().map(|(index, line)| {
        Line::new(style, sign).join(against(style, line, other.get(index).unwrap_or(line)))
    });
    line::first(lines.collect(), CHANGE_LINES)
}

/// `own`, with the part that differs from `other` marked, and in view however long the line is.
fn against(style: Style, own: &str, other: &str) -> Line {
    let start = shared_bytes(own.chars(), other.chars());
    let end = own.len() - shared_bytes(own[start..].chars().rev(), other[start..].chars().rev());
    let before = text::escape(&own[..start]);
    let lead = if text::width(&before) > VALUE_WIDTH / 2 && own != other {
        Line::new(DIM, "…").add(style, text::tail(&before, LEAD))
    } else {
        Line::new(style, before)
    };
    // An underline also shows a difference that is only spaces.
    let changed = if end - start < own.len() { style.bold().underline() } else { style };
    lead.add(changed, &own[start..end]).add(style, &own[end..]).clip(VALUE_WIDTH)
}

fn shared_bytes(a: impl Iterator<Item = char>, b: impl Iterator<Item = char>) -> usize {
    a.zip(b).take_while(|(a, b)| a == b).map(|(a, _)| a.len_utf8()).sum()
}
