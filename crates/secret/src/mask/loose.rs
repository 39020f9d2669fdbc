//! Finds a secret by its letters and digits alone. Each language has its own way to write quotes,
//! blanks and letters beyond ASCII: SQL and CSV double a quote, a shell ends its string and begins
//! another, and a page joins spaces. Few secrets have such characters, so most runs search for none.

use std::collections::HashMap;

use super::hit::Hit;
use super::known::{Known, Match, alike};
use super::layers::{self, Lines};
use crate::view::View;

/// Fewer letters and digits would be found by chance.
const SHORTEST: usize = 8;
/// Tokens and URLs are made of these, and only their known escapes change them.
const STABLE: &[u8] = b"-_.~+/=:%@|,?";

#[derive(Default)]
pub struct Loose {
    known: Known,
    /// By the mark: what a secret has before its first letter or digit, and after its last.
    edges: HashMap<String, (String, String)>,
}

impl Loose {
    pub fn add(&mut self, value: &str, mark: &str) {
        let is_stable = |byte: u8| byte.is_ascii_alphanumeric() || STABLE.contains(&byte);
        let letters = letters(value);
        if letters.len() < SHORTEST || value.bytes().all(is_stable) {
            return;
        }
        self.known.add(&letters, mark, true);
        let edge = || value.split(|char: char| char.is_ascii_alphanumeric()).map(String::from);
        let edges = (edge().next().unwrap_or_default(), edge().next_back().unwrap_or_default());
        self.edges.entry(mark.into()).or_insert(edges);
    }

    pub fn forget(&mut self, value: &str) {
        self.known.forget(&letters(value));
    }

    pub fn find(&self, text: &str) -> Vec<Hit<Match>> {
        if self.known.count() == 0 {
            return Vec::new();
        }
        // A terminal may have wrapped its row in the middle of an escape.
        let find = |text: &[u8]| {
            let mut hits = self.find_plain(text);
            if let Some(view) = View::unescaped(text) {
                let found = self.find_plain(&view.bytes).into_iter();
                hits.extend(found.map(|hit| Hit { range: view.origin(hit.range), ..hit }));
            }
            hits
        };
        layers::search(text.as_bytes(), Lines::Joined, &find)
    }

    fn find_plain(&self, text: &[u8]) -> Vec<Hit<Match>> {
        let view = View::bare(text);
        let mut hits = self.known.find(view.as_ref().map_or(text, |view| &view.bytes), false);
        hits.retain(|hit| hit.what.part.is_none());
        for Hit { range, what } in &mut hits {
            if let Some(view) = &view {
                *range = view.origin(range.clone());
            }
            let (head, tail) = &self.edges[&what.mark];
            range.start -= alike(text[..range.start].iter().rev(), head.as_bytes().iter().rev());
            range.end += alike(text[range.end..].iter(), tail.as_bytes().iter());
        }
        hits
    }
}

fn letters(value: &str) -> String {
    value.chars().filter(char::is_ascii_alphanumeric).collect()
}
