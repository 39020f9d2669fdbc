//! Standard output and standard error, and what each can show.

use std::env;
use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;

use crate::line::{self, Line};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Size {
    pub columns: usize,
    pub rows: usize,
}

/// Somewhere to write to.
pub trait Sink: Send {
    /// The window's size just now; `None` where the cursor can't be moved.
    fn size(&self) -> Option<Size>;
    fn colour(&self) -> bool;
    /// Never fails: a reader that has gone away must not end the run.
    fn write(&mut self, text: &str);

    fn print(&mut self, lines: &[Line]) {
        self.write(&line::render(lines, self.colour()));
    }
}

pub struct Stream<W> {
    writer: W,
    is_screen: bool,
    colour: bool,
}

pub fn stdout() -> Stream<io::Stdout> {
    Stream::new(io::stdout())
}

pub fn stderr() -> Stream<io::Stderr> {
    Stream::new(io::stderr())
}

impl<W: IsTerminal> Stream<W> {
    fn new(writer: W) -> Self {
        let is_screen =
            writer.is_terminal() && env::var_os("TERM").is_none_or(|term| term != "dumb");
        let colour = is_screen && env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        Self { writer, is_screen, colour }
    }
}

impl<W: Write + AsFd + Send> Sink for Stream<W> {
    fn size(&self) -> Option<Size> {
        self.is_screen.then(|| match rustix::termios::tcgetwinsize(&self.writer) {
            Ok(size) if size.ws_col > 0 && size.ws_row > 0 => {
                Size { columns: size.ws_col.into(), rows: size.ws_row.into() }
            }
            // Nobody has given this pseudo-terminal a size, as under `docker run -t`.
            _ => Size { columns: 80, rows: 24 },
        })
    }

    fn colour(&self) -> bool {
        self.colour
    }

    fn write(&mut self, text: &str) {
        let _ = self.writer.write_all(text.as_bytes()).and_then(|()| self.writer.flush());
    }
}
