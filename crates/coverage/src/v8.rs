//! V8's coverage, as its inspector gives it and as NODE_V8_COVERAGE writes it.

pub use forkspec_model::coverage::{V8Function as Function, V8Range as Range};
use serde::Deserialize;

use crate::take::{Span, tidy};

#[derive(Debug, Clone, Deserialize)]
pub struct ScriptReport {
    pub url: String,
    /// After the first take: only those that ran, and those directly inside them.
    pub functions: Vec<Function>,
}

/// Whether a script's top level is among the functions that ran.
pub fn was_loaded(functions: &[Function]) -> bool {
    let top = functions.first().filter(|first| first.name.is_empty());
    top.and_then(|top| top.ranges.first()).is_some_and(|all| all.start == 0 && all.count > 0)
}

pub fn read(bytes: &[u8]) -> Result<Vec<ScriptReport>, String> {
    #[derive(Deserialize)]
    struct Report {
        result: Vec<ScriptReport>,
    }
    let scripts = match bytes.trim_ascii_start().first() {
        Some(b'[') => serde_json::from_slice(bytes),
        _ => serde_json::from_slice(bytes).map(|report: Report| report.result),
    };
    scripts.map_err(|error| format!("it is JSON, but not V8's coverage: {error}"))
}

/// A stretch of a script in which nothing differs.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Piece {
    pub span: Span,
    pub count: u32,
    /// Whether its function ran, though this block of it may not have.
    pub ran: bool,
}

/// Cuts nested ranges into pieces, in order. What no range tells of gets none.
pub(crate) fn pieces(functions: &[Function]) -> Vec<Piece> {
    let mut ranges = Vec::new();
    for function in functions {
        // One that was entered in an earlier take, and has been resumed, counts only in its blocks.
        let entered = function.ranges.first().is_some_and(|whole| whole.count > 0);
        ranges.extend(function.ranges.iter().map(|range| Piece {
            span: (range.start, range.end),
            count: u32::try_from(range.count).unwrap_or(u32::MAX),
            ran: entered || range.count > 0,
        }));
    }
    ranges.sort_by_key(|range| (range.span.0, std::cmp::Reverse(range.span.1)));

    let (mut pieces, mut open, mut at) = (Vec::new(), Vec::<Piece>::new(), 0);
    let last = Piece { span: (u32::MAX, u32::MAX), count: 0, ran: false };
    for next in ranges.into_iter().chain([last]) {
        while let Some(&inner) = open.last() {
            let end = inner.span.1.min(next.span.0);
            if at < end {
                pieces.push(Piece { span: (at, end), ..inner });
                at = end;
            }
            if inner.span.1 > next.span.0 {
                break;
            }
            open.pop();
        }
        at = next.span.0;
        open.push(next);
    }
    pieces
}

/// The code of the functions that ran, without the functions inside them.
pub(crate) fn ran(pieces: &[Piece]) -> Vec<Span> {
    tidy(pieces.iter().filter(|piece| piece.ran).map(|piece| piece.span).collect())
}
