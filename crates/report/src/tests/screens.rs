//! Stand-ins for a pipe and for a terminal window.

use std::num::NonZeroU16;
use std::sync::{Arc, Mutex};

use forkspec_model::run::RunEvent;

use crate::stream::{Sink, Size};
use crate::terminal::View;

#[derive(Clone, Default)]
pub struct Pipe(Arc<Mutex<String>>);

impl Pipe {
    pub fn view(&self) -> View {
        View::new(Box::new(self.clone()), Box::new(self.clone()))
    }

    pub fn text(&self) -> String {
        self.0.lock().unwrap().clone()
    }
}

impl Sink for Pipe {
    fn size(&self) -> Option<Size> {
        None
    }

    fn colour(&self) -> bool {
        false
    }

    fn write(&mut self, text: &str) {
        self.0.lock().unwrap().push_str(text);
    }
}

/// Both streams of a piped run.
pub fn piped(events: &[RunEvent]) -> String {
    let pipe = Pipe::default();
    play(&mut pipe.view(), events, 0);
    pipe.text()
}

/// Sends each event, with a redraw after it.
pub fn play(view: &mut View, events: &[RunEvent], now: u64) {
    for event in events {
        view.event(event, now);
        view.tick(now);
    }
}

fn cells(count: u16) -> NonZeroU16 {
    count.try_into().unwrap()
}

#[derive(Clone)]
pub struct Window(pub Arc<Mutex<vt100::Parser>>);

impl Window {
    pub fn new(columns: u16, rows: u16) -> Self {
        Self(Arc::new(Mutex::new(vt100::Parser::new(cells(rows), cells(columns), 5_000))))
    }

    pub fn view(&self) -> View {
        View::new(Box::new(self.clone()), Box::new(self.clone()))
    }

    pub fn resize(&self, columns: u16, rows: u16) {
        self.0.lock().unwrap().screen_mut().set_size(cells(rows), cells(columns));
    }

    pub fn visible(&self) -> String {
        self.0.lock().unwrap().screen().contents().trim_end().to_owned()
    }

    /// The lines that have scrolled out of the window.
    pub fn scrollback(&self) -> Vec<String> {
        let mut parser = self.0.lock().unwrap();
        let screen = parser.screen_mut();
        screen.set_scrollback(usize::MAX);
        let lines = (1..=screen.scrollback()).rev().map(|offset| {
            screen.set_scrollback(offset);
            screen.rows(0, screen.size().1.get()).next().unwrap()
        });
        let lines = lines.collect();
        screen.set_scrollback(0);
        lines
    }

    pub fn everything(&self) -> String {
        [self.scrollback(), vec![self.visible()]].concat().join("\n")
    }
}

impl Sink for Window {
    fn size(&self) -> Option<Size> {
        let (rows, columns) = self.0.lock().unwrap().screen().size();
        Some(Size { columns: columns.get().into(), rows: rows.get().into() })
    }

    fn colour(&self) -> bool {
        true
    }

    fn write(&mut self, text: &str) {
        // As the kernel's terminal driver does.
        self.0.lock().unwrap().process(text.replace('\n', "\r\n").as_bytes());
    }
}
