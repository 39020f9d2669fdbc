//! A line of styled text. All text enters through [`Line::add`], which escapes it, so no report
//! can pass on an application's control characters.

use anstyle::{AnsiColor, Style};

use crate::text;

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const RED: Style = AnsiColor::Red.on_default();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();
pub const CYAN: Style = AnsiColor::Cyan.on_default();

/// No line is ever wider than this.
const MAX_WIDTH: usize = 2_000;
/// Where a line of evidence, such as a log's, is cut.
pub const EVIDENCE_WIDTH: usize = 400;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Line {
    spans: Vec<(Style, String)>,
}

impl Line {
    pub fn new(style: Style, text: impl AsRef<str>) -> Self {
        Self::default().add(style, text)
    }

    pub fn add(mut self, style: Style, text: impl AsRef<str>) -> Self {
        if !text.as_ref().is_empty() {
            self.spans.push((style, text::escape(text.as_ref())));
        }
        self
    }

    pub fn join(mut self, other: Self) -> Self {
        self.spans.extend(other.spans);
        self
    }

    pub fn width(&self) -> usize {
        self.spans.iter().map(|(_, span)| text::width(span)).sum()
    }

    /// Fills the line with spaces up to `columns`.
    pub fn pad(self, columns: usize) -> Self {
        let missing = columns.saturating_sub(self.width());
        self.add(PLAIN, " ".repeat(missing))
    }

    pub fn indent(self, columns: usize) -> Self {
        Self::default().pad(columns).join(self)
    }

    /// Cuts the line to `columns`, with an ellipsis if anything is lost.
    pub fn clip(self, columns: usize) -> Self {
        if self.width() <= columns {
            return self;
        }
        let mut clipped = Self::default();
        let Some(mut room) = columns.checked_sub(1) else { return clipped };
        for (style, span) in &self.spans {
            let kept = text::head(span, room);
            room -= text::width(kept);
            clipped = clipped.add(*style, kept);
            if kept.len() < span.len() {
                break;
            }
        }
        clipped.add(DIM, "…")
    }

    pub fn render(&self, colour: bool) -> String {
        let mut rendered = String::new();
        for (style, span) in self.clone().clip(MAX_WIDTH).spans {
            let style = if colour { style } else { PLAIN };
            rendered += &format!("{style}{span}{style:#}");
        }
        rendered.truncate(rendered.trim_end_matches(' ').len());
        rendered
    }
}

pub fn render(lines: &[Line], colour: bool) -> String {
    lines.iter().map(|line| line.render(colour) + "\n").collect()
}

pub fn indent(lines: Vec<Line>, columns: usize) -> Vec<Line> {
    lines.into_iter().map(|line| line.indent(columns)).collect()
}

/// Puts a blank line between the blocks that have anything in them.
pub fn paragraphs(blocks: impl IntoIterator<Item = Vec<Line>>) -> Vec<Line> {
    let blocks: Vec<_> = blocks.into_iter().filter(|block| !block.is_empty()).collect();
    blocks.join(&Line::default())
}

/// Keeps the first `most` lines and counts the others.
pub fn first(mut lines: Vec<Line>, most: usize) -> Vec<Line> {
    // The note takes a line itself, so it never stands for only one.
    if lines.len() > most + 1 {
        let note = format!("… {} more lines", lines.len() - most);
        lines.truncate(most);
        lines.push(Line::new(DIM, note));
    }
    lines
}

/// Text that may span lines.
pub fn block(style: Style, text: &str) -> Vec<Line> {
    text::output_lines(text).into_iter().map(|line| Line::new(style, line)).collect()
}

/// Puts `label` before the first line and aligns the others with it.
pub fn labelled(label: Line, lines: Vec<Line>) -> Vec<Line> {
    let columns = label.width();
    let mut label = Some(label);
    lines.into_iter().map(|line| label.take().unwrap_or_default().pad(columns).join(line)).collect()
}
