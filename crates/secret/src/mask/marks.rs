//! The mark of each secret. Equal values have equal marks, and different values different ones.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::ops::Range;

use sha2::{Digest, Sha256};

use crate::shape;

const OPENING: &str = "[secret:";
const DIGITS: usize = 10;
const LONGEST_NAME: usize = 64;
/// A random value of this length can't be guessed, so a plain digest of it gives nothing away.
const UNGUESSABLE: usize = 20;

#[derive(Default)]
pub struct Marks {
    /// With whether the value is searched for.
    by_value: HashMap<String, (String, bool)>,
    issued: HashSet<String>,
    /// Those that another run gives to the same value.
    lasting: HashSet<String>,
    /// Goes into the digest of a value that could be guessed. It never leaves the process.
    key: RandomState,
}

impl Marks {
    /// Whether the value has a mark, and is searched for.
    pub fn has(&self, value: &str) -> bool {
        self.by_value.get(value).is_some_and(|&(_, is_sought)| is_sought)
    }

    pub fn named(&mut self, name: &str, value: &str) -> String {
        let is_plain = |char: &char| char.is_ascii_alphanumeric() || "_-.".contains(*char);
        let name: String = name.chars().filter(is_plain).take(LONGEST_NAME).collect();
        let numbered = (2..).map(|number| format!("{name}-{number}"));
        let mark = self.issue(value, true, [name.clone()].into_iter().chain(numbered));
        self.lasting.insert(mark.clone());
        mark
    }

    pub fn anonymous(&mut self, value: &str, is_sought: bool) -> String {
        let is_strong = value.len() >= UNGUESSABLE
            && (shape::is_random(value) || !shape::find(value).is_empty());
        let digest = match is_strong {
            true => Sha256::digest(value),
            false => Sha256::digest(self.key.hash_one(value).to_le_bytes()),
        };
        let digest = format!("{digest:x}");
        let labels = (DIGITS..digest.len()).map(|length| digest[..length].into());
        let mark = self.issue(value, is_sought, labels);
        self.lasting.extend(is_strong.then(|| mark.clone()));
        mark
    }

    /// A line of code tells one failure from another, so it must read the same in each run.
    pub fn for_source(&self, mark: String) -> String {
        if self.lasting.contains(&mark) { mark } else { "[secret]".into() }
    }

    fn issue(
        &mut self,
        value: &str,
        is_sought: bool,
        labels: impl Iterator<Item = String>,
    ) -> String {
        let entry = self.by_value.entry(value.into()).or_insert_with(|| {
            let mut marks = labels.map(|label| format!("{OPENING}{label}]"));
            (marks.find(|mark| self.issued.insert(mark.clone())).unwrap_or_default(), false)
        });
        entry.1 |= is_sought;
        entry.0.clone()
    }

    /// Where a text has marks already.
    pub fn find(&self, text: &str) -> Vec<Range<usize>> {
        let read = |start: usize| {
            let rest = &text[start + OPENING.len()..];
            let length = rest.bytes().take(2 * LONGEST_NAME).position(|byte| byte == b']')?;
            let (label, part) = rest[..length].split_once(':').unwrap_or((&rest[..length], ""));
            let is_ours = self.issued.contains(&format!("{OPENING}{label}]"))
                && part.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-');
            is_ours.then_some(start..start + OPENING.len() + length + 1)
        };
        memchr::memmem::find_iter(text.as_bytes(), OPENING).filter_map(read).collect()
    }
}

/// The mark of some of the bytes that `mark` stands for, which may be a part itself.
pub fn of_part(mark: &str, part: Range<usize>) -> String {
    let inner = mark.trim_start_matches(OPENING).trim_end_matches(']');
    let (label, outer) = inner.split_once(':').unwrap_or((inner, ""));
    let offset: usize = outer.split('-').next().and_then(|it| it.parse().ok()).unwrap_or(0);
    format!("{OPENING}{label}:{}-{}]", offset + part.start, offset + part.end)
}
