//! Searches a text as it is, and under each encoding that it may be in.

use std::ops::Range;

use super::hit::Hit;
use super::known::begins_with_cut;
use crate::view::{View, runs};

/// How many layers of escapes are undone, and how many of base64 and hex.
const ESCAPES: u32 = 3;
const CODES: u32 = 2;
/// Decoded text that is shorter holds no secret, and is most often noise.
const SHORTEST: usize = 6;
/// How Node.js prints a `Buffer`, how it and Bun print a typed array, and a `Buffer` in JSON.
const BYTE_LISTS: [(&str, u32); 3] = [("<Buffer ", 16), (") [", 10), ("\"data\":[", 10)];

#[derive(Clone, Copy)]
pub enum Lines {
    /// To find a known value that was wrapped.
    Joined,
    /// To find an unknown one, which ends with its line.
    Apart,
}

type Find<'a, T> = &'a dyn Fn(&[u8]) -> Vec<Hit<T>>;

pub fn search<T>(text: &[u8], lines: Lines, find: Find<T>) -> Vec<Hit<T>> {
    Search { lines, find }.escaped(text, ESCAPES, CODES)
}

struct Search<'a, T> {
    lines: Lines,
    find: Find<'a, T>,
}

/// A way to write bytes with a few characters.
struct Code {
    /// Of each character.
    bits: usize,
    /// After this many characters, a byte begins with a character again.
    period: usize,
    digits: Digits,
}

type Digits = [Option<u8>; 256];

static BASE64: Code = Code {
    bits: 6,
    period: 4,
    digits: digits([
        b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/",
        b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_",
    ]),
};
static HEX: Code =
    Code { bits: 4, period: 2, digits: digits([b"0123456789abcdef", b"0123456789ABCDEF"]) };

impl<T> Search<'_, T> {
    fn escaped(&self, text: &[u8], escapes: u32, codes: u32) -> Vec<Hit<T>> {
        let mut hits = self.coded(text, codes);
        let mut add = |view: &View, found: Vec<Hit<T>>| {
            hits.extend(found.into_iter().map(|hit| Hit { range: view.origin(hit.range), ..hit }));
        };
        let flat = match self.lines {
            Lines::Joined => View::unwrapped(text),
            Lines::Apart => View::uncoloured(text),
        };
        if let Some(view) = flat {
            add(&view, self.coded(&view.bytes, codes));
        }
        for view in BYTE_LISTS.iter().filter_map(|&(sign, radix)| View::listed(text, sign, radix)) {
            add(&view, (self.find)(&view.bytes));
        }
        if let Some(view) = (escapes > 0).then(|| View::unescaped(text)).flatten() {
            add(&view, self.escaped(&view.bytes, escapes - 1, codes));
        }
        hits
    }

    fn coded(&self, text: &[u8], codes: u32) -> Vec<Hit<T>> {
        let mut hits = (self.find)(text);
        if codes == 0 {
            return hits;
        }
        for run in BASE64.runs(text, 0..text.len()) {
            if is_binary_file(text, &run) {
                continue;
            }
            // Words, paths and names have no capitals after their first letter.
            if text[run.clone()][1..].iter().any(u8::is_ascii_uppercase) {
                self.decoded(text, run.clone(), &BASE64, codes - 1, &mut hits);
            }
            for run in HEX.runs(text, run) {
                self.decoded(text, run, &HEX, codes - 1, &mut hits);
            }
        }
        hits
    }

    /// A run may begin with letters that aren't part of the code, so each alignment is tried.
    fn decoded(
        &self,
        text: &[u8],
        run: Range<usize>,
        code: &Code,
        codes: u32,
        hits: &mut Vec<Hit<T>>,
    ) {
        let after = &text[run.end..];
        let padding = after.iter().take(2).take_while(|&&byte| byte == b'=').count();
        for start in run.start..run.start + code.period {
            let mut bytes = code.decode(&text[start..run.end]);
            let length = bytes.len();
            if begins_with_cut(after) {
                bytes.extend(b"...");
            }
            let mut offset = 0;
            for chunk in bytes.utf8_chunks() {
                let valid = chunk.valid().as_bytes();
                let found = (valid.len() >= SHORTEST).then(|| self.escaped(valid, 2, codes));
                for hit in found.into_iter().flatten() {
                    let (from, to) = (offset + hit.range.start, offset + hit.range.end);
                    let end = match to < length {
                        true => start + (to * 8).div_ceil(code.bits),
                        false => run.end + padding,
                    };
                    let range = start + from * 8 / code.bits..end;
                    hits.extend((!range.is_empty()).then_some(Hit { range, ..hit }));
                }
                offset += valid.len() + chunk.invalid().len();
            }
        }
    }
}

impl Code {
    /// The stretches of its characters that are long enough to hold a secret.
    fn runs(&self, text: &[u8], within: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let (start, is_digit) = (within.start, |byte| self.digits[usize::from(byte)].is_some());
        let found = runs(&text[within], is_digit, SHORTEST * 8 / self.bits);
        found.map(move |run| start + run.start..start + run.end)
    }

    fn decode(&self, digits: &[u8]) -> Vec<u8> {
        let (mut bytes, mut held, mut bits) = (Vec::with_capacity(digits.len()), 0u32, 0);
        for digit in digits.iter().filter_map(|&digit| self.digits[usize::from(digit)]) {
            (held, bits) = ((held << self.bits) | u32::from(digit), bits + self.bits);
            if bits >= 8 {
                bits -= 8;
                bytes.push((held >> bits) as u8);
            }
        }
        bytes
    }
}

/// The images and fonts in data URLs are most of a replay.
fn is_binary_file(text: &[u8], run: &Range<usize>) -> bool {
    text[..run.start].ends_with(b";base64,")
        && run.len() > 64
        && BASE64.decode(&text[run.start..run.start + 64]).contains(&0)
}

/// The value of each character in any of the alphabets. Text is too mixed to branch on.
const fn digits(alphabets: [&[u8]; 2]) -> Digits {
    let (mut digits, mut value) = ([None; 256], 0);
    while value < alphabets[0].len() {
        digits[alphabets[0][value] as usize] = Some(value as u8);
        digits[alphabets[1][value] as usize] = Some(value as u8);
        value += 1;
    }
    digits
}

pub fn from_base64(digits: &[u8]) -> Vec<u8> {
    BASE64.decode(digits)
}
