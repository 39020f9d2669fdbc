//! Replaces one text with another, however it is encoded. This decodes the data and looks for the
//! plain text, since the ways to encode a text, one inside another, are too many to list.

use std::cmp::Reverse;
use std::io::{Read, Write};
use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;
use forkspec_model::{Problem, Result};
use memchr::memmem::Finder;

use crate::view::{View, runs, unescape};

/// A shorter text would be found by chance, above all in decoded noise.
pub const SHORTEST: usize = 5;
/// The most that is unpacked from one body.
pub const SIZE_LIMIT: u64 = 100 << 20;
pub const GZIP: &[u8] = b"\x1f\x8b\x08";

/// How many layers of escapes are undone, and how many of base64, hex and gzip.
const DEPTH: u32 = 3;
const ROUNDS: usize = 64;
/// Noise doesn't have this many printable bytes in a row.
const TEXT_STRETCH: usize = 24;

const LENIENT: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_allow_trailing_bits(true)
        .with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

/// A secret or a token, and what stands for it in the sandbox.
#[derive(Clone)]
pub struct Swap {
    pub placeholder: String,
    pub real: String,
}

/// Writes a replacement so that it fits where it goes. The first argument is what it replaces.
pub type Escaper = fn(&[u8], Vec<u8>) -> Vec<u8>;

type Edit = (Range<usize>, Vec<u8>);

pub struct Replacer {
    needles: Vec<(Finder<'static>, Vec<u8>)>,
    shortest: usize,
    /// Any escaped or encoded form of a needle has this many printable bytes in a row.
    stretch: usize,
}

impl Replacer {
    /// Of two equal texts, the first one's replacement is used.
    pub fn new<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let mut this = Self { needles: Vec::new(), shortest: usize::MAX, stretch: TEXT_STRETCH };
        for (from, to) in pairs.into_iter().map(|(from, to)| (from.trim(), to)) {
            // Undoing the data's escapes also undoes what looks like one in the text itself.
            let once = unescape(from.as_bytes());
            let mut forms = vec![from.as_bytes().to_vec(), once.clone(), unescape(&once)];
            forms.dedup();
            for form in forms.into_iter().filter(|form| form.len() >= SHORTEST) {
                this.shortest = this.shortest.min(form.len());
                this.stretch = this.stretch.min(longest_stretch(&form));
                this.needles.push((Finder::new(&fold(&form)).into_owned(), to.into()));
            }
            if from.len() >= SHORTEST {
                this.needles.push((Finder::new(&fold(&widen(from))).into_owned(), widen(to)));
            }
        }
        this
    }

    /// Takes secrets out.
    pub fn hiding<'a>(swaps: impl IntoIterator<Item = &'a Swap>) -> Self {
        Self::new(swaps.into_iter().map(|swap| (&swap.real[..], &swap.placeholder[..])))
    }

    /// Puts secrets in.
    pub fn revealing<'a>(swaps: impl IntoIterator<Item = &'a Swap>) -> Self {
        Self::new(swaps.into_iter().map(|swap| (&swap.placeholder[..], &swap.real[..])))
    }

    pub fn finds(&self, data: &[u8]) -> bool {
        self.edits(data, DEPTH).is_some()
    }

    pub fn replace(&self, data: &[u8]) -> Result<Vec<u8>> {
        self.replace_with(data, like_original)
    }

    /// It ends only when a whole search finds nothing.
    pub fn replace_with(&self, data: &[u8], escape: Escaper) -> Result<Vec<u8>> {
        let mut data = data.to_vec();
        for _ in 0..ROUNDS {
            let Some(edits) = self.edits(&data, DEPTH) else { return Ok(data) };
            data = apply(&data, edits, escape);
        }
        Err(Problem::new("a secret could not be told from its placeholder")
            .help("choose a placeholder that has nothing in common with the secret"))
    }

    /// Some of the places that need a change, in order. Nothing if there is none.
    fn edits(&self, data: &[u8], depth: u32) -> Option<Vec<Edit>> {
        if self.needles.is_empty() || data.len() < self.shortest {
            return None;
        }
        self.in_gzip(data, depth).or_else(|| match longest_stretch(data) < self.stretch {
            true => self.literal(data),
            false => self.in_text(data, DEPTH, depth),
        })
    }

    /// The order keeps the data around a find intact: escapes would cut a run of base64 in two,
    /// and joining lines would glue two together.
    fn in_text(&self, data: &[u8], escapes: u32, depth: u32) -> Option<Vec<Edit>> {
        let through = |view: View, edits: Vec<Edit>| {
            edits.into_iter().map(|(range, with)| (view.origin(range), with)).collect()
        };
        let unescaped = || {
            let view = (escapes > 0).then(|| View::unescaped(data))??;
            self.in_text(&view.bytes, escapes - 1, depth).map(|edits| through(view, edits))
        };
        let joined = || {
            let view = View::joined(data)?;
            let edits = self.literal(&view.bytes).or_else(|| self.in_runs(&view.bytes, depth))?;
            Some(through(view, edits))
        };
        self.literal(data).or_else(unescaped).or_else(|| self.in_runs(data, depth)).or_else(joined)
    }

    fn literal(&self, data: &[u8]) -> Option<Vec<Edit>> {
        let folded = fold(data);
        let mut edits = Vec::new();
        for (finder, with) in &self.needles {
            let length = finder.needle().len();
            edits.extend(finder.find_iter(&folded).map(|at| (at..at + length, with.clone())));
        }
        edits.sort_by_key(|(range, _)| (range.start, Reverse(range.end)));
        (!edits.is_empty()).then_some(edits)
    }

    /// What some decoded bytes become, if they need a change.
    fn inside(&self, decoded: &[u8], depth: u32) -> Option<Vec<u8>> {
        let edits = self.edits(decoded, depth.checked_sub(1)?)?;
        Some(apply(decoded, edits, like_original))
    }

    fn in_gzip(&self, data: &[u8], depth: u32) -> Option<Vec<Edit>> {
        let changed = self.inside(&gunzip(data)?, depth)?;
        let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::default());
        let packed = encoder.write_all(&changed).and_then(|()| encoder.finish());
        Some(vec![(0..data.len(), packed.unwrap_or_default())])
    }

    /// A run may begin with letters that aren't part of the code, so each alignment is tried.
    fn in_runs(&self, data: &[u8], depth: u32) -> Option<Vec<Edit>> {
        let is_base64 =
            |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'-' | b'_');
        let base64 = runs(data, is_base64, self.shortest * 4 / 3).filter_map(|run| {
            (0..4).find_map(|skip| self.in_base64(data, run.start + skip..run.end, depth))
        });
        let hex =
            runs(data, |byte| byte.is_ascii_hexdigit(), self.shortest * 2).filter_map(|run| {
                (0..2).find_map(|skip| self.in_hex(data, run.start + skip..run.end, depth))
            });
        let mut edits: Vec<_> = hex.chain(base64).collect();
        edits.sort_by_key(|(range, _)| range.start);
        (!edits.is_empty()).then_some(edits)
    }

    fn in_base64(&self, data: &[u8], mut run: Range<usize>, depth: u32) -> Option<Edit> {
        run.end -= usize::from(run.len() % 4 == 1);
        let decoded = LENIENT.decode(standard_base64(&data[run.clone()])).ok()?;
        let changed = self.inside(&decoded, depth)?;

        let same = decoded.iter().zip(&changed).take_while(|(old, new)| old == new).count();
        let kept = same.min(decoded.len() - 1) / 3;
        let for_urls = data[run.clone()].iter().any(|byte| matches!(byte, b'-' | b'_'));
        let engine = if for_urls { URL_SAFE_NO_PAD } else { STANDARD_NO_PAD };
        let mut text = engine.encode(&changed[kept * 3..]).into_bytes();
        let padding = data[run.end..].iter().take(2).take_while(|&&byte| byte == b'=').count();
        let in_jwt = data.get(run.end) == Some(&b'.');
        if padding > 0 || (run.len().is_multiple_of(4) && !for_urls && !in_jwt) {
            text.resize(text.len().next_multiple_of(4), b'=');
        }
        Some((run.start + kept * 4..run.end + padding, text))
    }

    fn in_hex(&self, data: &[u8], mut run: Range<usize>, depth: u32) -> Option<Edit> {
        run.end -= run.len() % 2;
        let digit = |byte: u8| char::from(byte).to_digit(16).unwrap_or(0) as u8;
        let pairs = data[run.clone()].chunks(2);
        let decoded: Vec<_> = pairs.map(|pair| digit(pair[0]) << 4 | digit(pair[1])).collect();
        let changed = self.inside(&decoded, depth)?;
        Some((run, changed.iter().flat_map(|byte| format!("{byte:02x}").into_bytes()).collect()))
    }
}

/// Nothing if it is not gzip. Whatever can be unpacked from a damaged stream is to be searched too.
pub fn gunzip(data: &[u8]) -> Option<Vec<u8>> {
    data.strip_prefix(GZIP)?;
    let mut plain = Vec::new();
    let _ = MultiGzDecoder::new(data).take(SIZE_LIMIT).read_to_end(&mut plain);
    Some(plain)
}

/// The standard alphabet in place of the one for URLs.
pub fn standard_base64(digits: &[u8]) -> Vec<u8> {
    let standard = |&byte| match byte {
        b'-' => b'+',
        b'_' => b'/',
        other => other,
    };
    digits.iter().map(standard).collect()
}

/// Where the original was percent-encoded, so is its replacement.
pub fn like_original(original: &[u8], with: Vec<u8>) -> Vec<u8> {
    if original.contains(&b'%') { for_query(original, with) } else { with }
}

pub fn for_query(_: &[u8], with: Vec<u8>) -> Vec<u8> {
    const RESERVED: &percent_encoding::AsciiSet =
        &percent_encoding::NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    percent_encoding::percent_encode(&with, RESERVED).to_string().into_bytes()
}

/// Of two edits that overlap, the second waits for the next round.
fn apply(data: &[u8], edits: Vec<Edit>, escape: Escaper) -> Vec<u8> {
    let mut result = Vec::with_capacity(data.len());
    let mut done = 0;
    for (range, with) in edits {
        if range.start >= done {
            result.extend_from_slice(&data[done..range.start]);
            done = range.end;
            // A whole file that was packed again stands in no text.
            let is_file = with.starts_with(GZIP);
            result.extend(if is_file { with } else { escape(&data[range], with) });
        }
    }
    result.extend_from_slice(&data[done..]);
    result
}

fn longest_stretch(data: &[u8]) -> usize {
    let stretches = data.split(|&byte| !byte.is_ascii_graphic() && !byte.is_ascii_whitespace());
    let mut lengths = stretches.map(<[u8]>::len);
    let mut longest = 0;
    lengths.any(|length| {
        longest = longest.max(length);
        longest >= TEXT_STRETCH
    });
    longest
}

/// Servers change the case of what they echo, and forms write a space as a plus.
fn fold(data: &[u8]) -> Vec<u8> {
    let mut folded = data.to_ascii_lowercase();
    for at in memchr::memchr_iter(b'+', data) {
        folded[at] = b' ';
    }
    folded
}

/// UTF-16 without its last zero, which makes ASCII the same in both byte orders.
fn widen(text: &str) -> Vec<u8> {
    let mut bytes: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    bytes.pop_if(|last| *last == 0);
    bytes
}

#[cfg(test)]
mod tests;
