//! Finds the known secrets, and what is left of one that was cut, in one pass over a text.
//!
//! Each test may add some, so this is a table of short pieces that grows, not an automaton that
//! would have to be built again. A piece that is found is extended to both sides.

use std::collections::HashMap;
use std::ops::Range;

use super::hit::Hit;
use super::value;
use crate::shape;

/// The length of the pieces in the table, and how far apart they begin.
const PIECE: usize = 6;
const STEP: usize = 4;
/// Thousands of tokens may begin alike, and a few of them will do to find that beginning.
const OWNERS: usize = 2;
const FILTER_BITS: u32 = 22;
/// A part of this length can give a secret away.
const TELLING_PART: usize = 12;
/// A word or a number that is shorter must stand by itself.
const SHORT_WORD: usize = 8;

pub struct Match {
    pub mark: String,
    /// Which of the secret's bytes it is, unless it stands for the whole.
    pub part: Option<Range<usize>>,
}

struct Secret {
    value: String,
    mark: String,
    in_names: bool,
    is_forgotten: bool,
}

#[derive(Default)]
pub struct Known {
    secrets: Vec<Secret>,
    by_value: HashMap<String, usize>,
    /// For each piece, the secrets that have it, and where.
    pieces: HashMap<u64, Vec<(usize, usize)>>,
    /// A bit for each piece's hash, which spares most look-ups.
    filter: Vec<u64>,
    /// Those that are shorter than a piece.
    short: Vec<usize>,
}

impl Known {
    pub fn count(&self) -> usize {
        self.secrets.len()
    }

    pub fn add(&mut self, value: &str, mark: &str, in_names: bool) {
        let index = self.secrets.len();
        if *self.by_value.entry(value.into()).or_insert(index) != index {
            return;
        }
        let secret =
            Secret { value: value.into(), mark: mark.into(), in_names, is_forgotten: false };
        self.secrets.push(secret);
        let Some(last) = value.len().checked_sub(PIECE) else { return self.short.push(index) };
        self.filter.resize(1 << (FILTER_BITS - 6), 0);
        let piece = |at: usize| value.as_bytes()[at..at + PIECE].iter().fold(0, roll);
        let starts = (0..last).step_by(STEP).chain([last]);
        let owners = |at: &usize| self.pieces.get(&piece(*at)).map_or(0, Vec::len);
        let rarest = starts.clone().min_by_key(owners);
        for at in starts {
            let (word, bit) = filter_bit(piece(at));
            self.filter[word] |= bit;
            let owners = self.pieces.entry(piece(at)).or_default();
            if owners.len() < OWNERS || Some(at) == rarest {
                owners.push((index, at));
            }
        }
    }

    pub fn forget(&mut self, value: &str) {
        if let Some(&index) = self.by_value.get(value) {
            self.secrets[index].is_forgotten = true;
        }
    }

    pub fn find(&self, text: &[u8], is_name: bool) -> Vec<Hit<Match>> {
        let sought = |index: usize| {
            Some(&self.secrets[index]).filter(|it| !it.is_forgotten && (it.in_names || !is_name))
        };
        let mut hits = Vec::new();
        for secret in self.short.iter().filter_map(|&index| sought(index)) {
            let length = secret.value.len();
            let starts = memchr::memmem::find_iter(text, &secret.value);
            hits.extend(starts.filter_map(|at| secret.judge(text, at..at + length, 0)));
        }
        if self.filter.is_empty() {
            return hits;
        }
        // The secrets that have been followed past this place, each with where it would begin.
        let mut followed: Vec<(usize, usize, usize)> = Vec::new();
        let (mut piece, mut done) = (0, PIECE - 1);
        for (last, byte) in text.iter().enumerate() {
            piece = roll(piece, byte);
            let (word, bit) = filter_bit(piece);
            if self.filter[word] & bit == 0 || last < done {
                continue;
            }
            let at = last + 1 - PIECE;
            followed.retain(|&(_, _, end)| end > last);
            for &(index, offset) in self.pieces.get(&piece).into_iter().flatten() {
                let origin = at.wrapping_sub(offset);
                let is_new = !followed.iter().any(|it| (it.0, it.1) == (index, origin));
                let Some(secret) = sought(index).filter(|_| is_new) else { continue };
                let (head, tail) = secret.value.as_bytes().split_at(offset);
                let before = alike(text[..at].iter().rev(), head.iter().rev());
                let range = at - before..at + alike(text[at..].iter(), tail.iter());
                followed.push((index, origin, range.end));
                if range.len() == secret.value.len() {
                    done = done.max(range.end);
                }
                hits.extend(secret.judge(text, range, offset - before));
            }
        }
        hits
    }
}

impl Secret {
    /// Whether a part of a text, which reads as this secret does from `offset` on, gives it away.
    fn judge(&self, text: &[u8], range: Range<usize>, offset: usize) -> Option<Hit<Match>> {
        let (before, after) = (&text[..range.start], &text[range.end..]);
        let part = offset..offset + range.len();
        let is_whole = match (part.start == 0, part.end == self.value.len()) {
            (true, true) => self.stands_apart(before, after).then_some(true)?,
            (true, false) => begins_with_cut(after),
            (false, _) => false,
        };
        let is_end = part.end == self.value.len() && self.in_names && ends_with_cut(before);
        let is_secret = is_whole || (is_end && part.len() >= SHORT_WORD) || self.is_told_by(&part);
        let what = || Match { mark: self.mark.clone(), part: (!is_whole).then_some(part) };
        is_secret.then(|| Hit { range, what: what() })
    }

    fn stands_apart(&self, before: &[u8], after: &[u8]) -> bool {
        let bytes = self.value.as_bytes();
        if bytes.len() >= SHORT_WORD {
            true
        } else if bytes.iter().all(u8::is_ascii_digit) {
            !before.last().into_iter().chain(after.first()).any(u8::is_ascii_digit)
        } else if bytes.len() < PIECE || bytes.iter().all(u8::is_ascii_alphabetic) {
            shape::is_between_words(before) && !after.first().is_some_and(u8::is_ascii_alphanumeric)
        } else {
            true
        }
    }

    /// A random stretch does, and so does nearly all. An address has much in common with others.
    fn is_told_by(&self, part: &Range<usize>) -> bool {
        if part.len() < TELLING_PART {
            return false;
        }
        let text = String::from_utf8_lossy(&self.value.as_bytes()[part.clone()]);
        let mut words =
            text.split(|char: char| !char.is_ascii_alphanumeric() && !"+/-_".contains(char));
        let is_address = || self.value.contains('.') && self.value.contains(['@', '/']);
        words.any(shape::is_random)
            || (part.len() * 4 >= self.value.len() * 3
                && !is_address()
                && !value::is_wordy(&self.value))
    }
}

/// Whether a text goes on as one does where it was cut, which may be in the middle of an escape.
pub fn begins_with_cut(after: &[u8]) -> bool {
    let escape = match after {
        [b'%' | b'\\' | b'&', rest @ ..] => {
            1 + rest
                .iter()
                .take(5)
                .take_while(|it| it.is_ascii_alphanumeric() || **it == b'#')
                .count()
        }
        _ => 0,
    };
    let signs = ["…", "...", "\"...", "'...", "\n(cut here"];
    signs.iter().any(|sign| after[escape..].starts_with(sign.as_bytes()))
}

/// A log that is cut begins anywhere in a line.
fn ends_with_cut(before: &[u8]) -> bool {
    before.is_empty() || ["\n", "…", "..."].iter().any(|sign| before.ends_with(sign.as_bytes()))
}

/// Servers change the case of what they echo, and forms write a space as a plus.
fn fold(byte: u8) -> u8 {
    if byte == b'+' { b' ' } else { byte.to_ascii_lowercase() }
}

fn roll(piece: u64, byte: &u8) -> u64 {
    ((piece << 8) | u64::from(fold(*byte))) & ((1 << (8 * PIECE)) - 1)
}

fn filter_bit(piece: u64) -> (usize, u64) {
    let hash = piece.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - FILTER_BITS);
    ((hash >> 6) as usize, 1 << (hash & 63))
}

pub fn alike<'a>(one: impl Iterator<Item = &'a u8>, other: impl Iterator<Item = &'a u8>) -> usize {
    one.zip(other).take_while(|(one, other)| fold(**one) == fold(**other)).count()
}
