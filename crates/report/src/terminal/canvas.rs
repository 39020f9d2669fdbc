//! The bottom of the screen, which is redrawn, below lines that stay.
//!
//! The cursor rests on a blank line at the top of the live area. So a redraw need not know how many
//! rows the last one takes up, which a resize changes, and an echoed key or `^C` spoils nothing.

use crate::line::Line;
use crate::stream::{Sink, Size};

/// Erases from the cursor's line downwards, but starts in its second column: from the top left
/// corner, tmux and others would first copy the screen to the scrollback.
const ERASE: &str = "\r\x1b[K\x1b[C\x1b[J\r";
/// What lies between these two is shown at once.
const BEGIN: &str = "\x1b[?2026h";
const END: &str = "\x1b[?2026l";
/// In case the terminal takes a character to be wider than we do.
const NO_WRAP: &str = "\x1b[?7l";
const WRAP: &str = "\x1b[?7h";

pub struct Canvas {
    sink: Box<dyn Sink>,
    shown: Vec<Line>,
}

impl Canvas {
    pub fn new(sink: Box<dyn Sink>) -> Self {
        Self { sink, shown: Vec::new() }
    }

    /// The room in the live area, which leaves out the cursor's row and the last column.
    pub fn room(&self) -> Option<Size> {
        let Size { columns, rows } = self.sink.size()?;
        Some(Size { columns: columns.saturating_sub(1), rows: rows.saturating_sub(1) })
    }

    /// Prints lines that stay, in place of the live area.
    pub fn print(&mut self, lines: &[Line]) {
        self.clear();
        self.sink.print(lines);
    }

    pub fn clear(&mut self) {
        if !std::mem::take(&mut self.shown).is_empty() {
            self.sink.write(ERASE);
        }
    }

    pub fn draw(&mut self, lines: Vec<Line>, room: Size) {
        let lines: Vec<_> =
            lines.into_iter().take(room.rows).map(|line| line.clip(room.columns)).collect();
        if lines.is_empty() {
            return self.clear();
        }
        if lines == self.shown {
            return;
        }
        let mut frame = format!("{BEGIN}{NO_WRAP}\r\x1b[K");
        for line in &lines {
            frame += &format!("\r\n{}\x1b[K", line.render(self.sink.colour()));
        }
        frame += &format!("\x1b[J\x1b[{}A\r{WRAP}{END}", lines.len());
        self.sink.write(&frame);
        self.shown = lines;
    }
}
