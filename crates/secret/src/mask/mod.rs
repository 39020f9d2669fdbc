//! Puts marks such as `[secret:API_KEY]` in the place of secrets. Whatever is once taken for a
//! secret is remembered, and from then on masked wherever it stands.

mod fields;
mod hit;
mod known;
mod layers;
mod loose;
mod marks;
mod place;
mod published;
mod syntax;
#[cfg(test)]
mod tests;
mod value;

use std::ops::Range;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use crate::view::unescape;
use crate::{name, shape};
use fields::Credential;
pub use hit::Edit;
use hit::Hit;
use known::{Known, Match};
use layers::Lines;
use loose::Loose;
use marks::Marks;
pub use place::Place;
use value::SHORTEST;

const SHORTEST_NAMED: usize = 4;
/// A phrase that is this long, and is given as a credential, is in no name by chance.
const TELLING_PHRASE: usize = 16;

#[derive(Default)]
pub struct Masker {
    pub(crate) published: published::Published,
    known: Known,
    loose: Loose,
    marks: Marks,
    /// The given values that may turn out to be names.
    doubtful: Vec<String>,
}

/// The one that all of a command's output goes through.
pub fn shared() -> MutexGuard<'static, Masker> {
    static SHARED: LazyLock<Mutex<Masker>> = LazyLock::new(Mutex::default);
    SHARED.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Masker {
    /// A value that the user hands over. Its mark has its name.
    pub fn give(&mut self, name: &str, value: &str) {
        let (value, is_credential) = (value.trim(), name::is_credential_if_random(name));
        let shortest = if is_credential { SHORTEST_NAMED } else { SHORTEST };
        if value.len() < shortest || value::is_setting(value) {
            return;
        }
        let is_wordy = value::is_wordy(value);
        let mark = self.marks.named(name, &plain(value));
        self.add(value, &mark, !is_wordy || (is_credential && value.len() >= TELLING_PHRASE));
        if !is_credential && (is_wordy || value.contains(' ')) {
            self.doubtful.push(value.into());
        }
        // Its lines may be logged one by one, and the password in it may be used by itself.
        for line in value.lines().map(str::trim).filter(|&line| line != value) {
            if line.len() >= SHORTEST && !line.starts_with("-----") {
                let start = line.as_ptr().addr() - value.as_ptr().addr();
                let mark = marks::of_part(&mark, start..start + line.len());
                self.add(line, &mark, !value::is_wordy(line));
            }
        }
        for Hit { what, .. } in discover(value, None, Place::Text) {
            self.remember(&what);
        }
    }

    /// A report shows this name in any case, so a given value that equals it is no secret.
    pub fn publish(&mut self, name: &str) {
        if self.doubtful.iter().any(|value| value == name) {
            self.known.forget(name);
            self.loose.forget(name);
        }
    }

    /// Remembers the credentials in a text. `name` is that of the header or field that it is in.
    pub fn learn(&mut self, name: Option<&str>, text: &str, place: Place) {
        let mut found = discover(text, name, place);
        found.retain(|hit| hit.what.spreads && !self.marks.has(&plain(&hit.what.value)));
        if !found.is_empty() {
            let (marks, matches) = (self.marks.find(text), self.search(text, place));
            self.adopt(found, &marks, &matches);
        }
    }

    pub fn mask(&mut self, text: &str, place: Place) -> String {
        apply(text, &self.edits(None, text, place))
    }

    /// In order. The marks that the text has already are left as they are.
    pub fn edits(&mut self, name: Option<&str>, text: &str, place: Place) -> Vec<Edit> {
        let (marks, count) = (self.marks.find(text), self.known.count());
        let mut matches = self.search(text, place);
        let found = self.adopt(discover(text, name, place), &marks, &matches);
        if self.known.count() > count {
            matches = self.search(text, place);
        }
        let (mut wholes, mut parts) = (Vec::new(), Vec::new());
        for Hit { range, what: Match { mark, part } } in matches {
            match part {
                None => wholes.push(Hit { range, what: mark }),
                Some(part) => parts.push(Hit { range, what: marks::of_part(&mark, part) }),
            }
        }
        wholes.extend(found);
        let edits = hit::arrange(text, marks, wholes, parts);
        if place != Place::Source {
            return edits;
        }
        edits.into_iter().map(|(range, mark)| (range, self.marks.for_source(mark))).collect()
    }

    fn search(&self, text: &str, place: Place) -> Vec<Hit<Match>> {
        if self.known.count() == 0 {
            return Vec::new();
        }
        let find = |text: &[u8]| self.known.find(text, place == Place::Name);
        let mut hits = layers::search(text.as_bytes(), Lines::Joined, &find);
        hits.extend(self.loose.find(text));
        hits
    }

    /// Gives a mark to each find that isn't a known secret in another form.
    fn adopt(
        &mut self,
        mut found: Vec<Hit<Credential>>,
        marks: &[Range<usize>],
        matches: &[Hit<Match>],
    ) -> Vec<Hit<String>> {
        let wholes = matches.iter().filter(|hit| hit.what.part.is_none());
        let known = hit::outermost(wholes.map(|hit| hit.with(())).collect());
        found.retain(|hit| !hit::is_within(&known, &hit.range) && !hit::touches(marks, &hit.range));
        found.iter().map(|hit| hit.with(self.remember(&hit.what))).collect()
    }

    fn remember(&mut self, Credential { value, spreads }: &Credential) -> String {
        let mark = self.marks.anonymous(&plain(value), *spreads);
        if *spreads {
            self.add(value, &mark, !value::is_wordy(value));
        }
        mark
    }

    /// Undoing a text's escapes also undoes what looks like one in the secret itself.
    fn add(&mut self, value: &str, mark: &str, in_names: bool) {
        let once = String::from_utf8_lossy(&unescape(value.as_bytes())).into_owned();
        for form in [value, &once, &plain(value)] {
            if form.len() >= SHORTEST.min(value.len()) {
                self.known.add(form, mark, in_names);
                if in_names {
                    self.loose.add(form, mark);
                }
            }
        }
        // A header's bytes are read as Latin-1.
        if !value.is_ascii() {
            self.known.add(&value.bytes().map(char::from).collect::<String>(), mark, in_names);
        }
    }
}

/// The credentials that their name or their shape gives away.
fn discover(text: &str, name: Option<&str>, place: Place) -> Vec<Hit<Credential>> {
    let find = |text: &[u8]| {
        let mut found = if place == Place::Name { Vec::new() } else { syntax::find(text, place) };
        found.extend(shape::find(text).into_iter().map(|range| {
            let value = String::from_utf8_lossy(&text[range.clone()]).into_owned();
            Hit { range, what: Credential { value, spreads: true } }
        }));
        found
    };
    let field = name.map(|name| fields::FieldName { name, is_delimited: true, place });
    let mut found = field.map_or(Vec::new(), |field| field.read(text.as_bytes(), 0..text.len()));
    found.extend(layers::search(text.as_bytes(), Lines::Apart, &find));
    hit::outermost(found)
}

/// The form that all of a value's escaped forms have in common.
fn plain(value: &str) -> String {
    String::from_utf8_lossy(&unescape(&unescape(value.as_bytes()))).into_owned()
}

pub fn apply(text: &str, edits: &[Edit]) -> String {
    let (mut masked, mut done) = (String::with_capacity(text.len()), 0);
    for (range, mark) in edits {
        masked.extend([&text[done..range.start], mark]);
        done = range.end;
    }
    masked + &text[done..]
}
