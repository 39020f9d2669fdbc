//! Standard output and standard error, and what each can show.

use std::ffi::OsStr;
use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;

use forkspec_host::settings::{NO_COLOR, TERM};

use crate::line::{self, Line};

/// The width to lay text out for where there is no window.
pub const PLAIN_COLUMNS: usize = 100;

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

    fn columns(&self) -> usize {
        self.size().map_or(PLAIN_COLUMNS, |size| size.columns)
    }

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
        let [term, no_color] = [TERM, NO_COLOR].map(|setting| setting.get().unwrap_or_default());
        let (is_screen, colour) = abilities(writer.is_terminal(), &term, &no_color);
        // A redraw would wipe out the lines of `--verbose`.
        Self { writer, is_screen: is_screen && !tracing::enabled!(tracing::Level::INFO), colour }
    }
}

/// Whether the cursor may be moved, and whether colours may be used.
fn abilities(is_terminal: bool, term: &OsStr, no_color: &OsStr) -> (bool, bool) {
    let is_screen = is_terminal && term != "dumb";
    (is_screen, is_screen && no_color.is_empty())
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

#[cfg(test)]
mod tests {
    use std::fs::File;
    use std::os::fd::OwnedFd;

    use super::*;

    #[test]
    fn no_color_keeps_the_live_view_and_a_dumb_terminal_has_neither() {
        let of = |is_terminal, term: &str, no_color: &str| {
            abilities(is_terminal, term.as_ref(), no_color.as_ref())
        };
        assert_eq!(of(true, "xterm", ""), (true, true));
        assert_eq!(of(true, "xterm", "1"), (true, false));
        assert_eq!(of(true, "dumb", ""), (false, false));
        assert_eq!(of(false, "xterm", ""), (false, false));
    }

    #[test]
    fn a_closed_pipe_is_ignored() {
        let (reader, writer) = io::pipe().unwrap();
        drop(reader);
        let mut stream = Stream::new(File::from(OwnedFd::from(writer)));
        stream.write("lost\n");
        assert_eq!(stream.size(), None);
        assert_eq!(stream.writer.write(b"x").unwrap_err().kind(), io::ErrorKind::BrokenPipe);
    }
}
