//! Text with one layer of escapes undone, which knows where each of its bytes came from.

use std::ops::Range;

const ESCAPE: u8 = 0x1b;

pub struct View {
    pub bytes: Vec<u8>,
    /// Each escape's place here, and in the original.
    escapes: Vec<(Range<usize>, Range<usize>)>,
}

/// What an escape stands for, and its own length.
type Escape = (Meaning, usize);

enum Meaning {
    Byte(u8),
    Char(char),
    Nothing,
}

impl View {
    /// Undoes the escapes of URLs, of JSON and other string literals, and of HTML and XML, all at
    /// once since servers mix them. Gives nothing if there are none.
    pub fn unescaped(data: &[u8]) -> Option<Self> {
        Self::new(data, memchr::memchr3_iter(b'%', b'\\', b'&', data), |rest| match rest[0] {
            b'%' if rest.get(1) == Some(&b'u') => unicode(rest),
            b'%' => Some((Meaning::Byte(number(rest.get(1..3)?, 16)? as u8), 3)),
            b'\\' => backslash(rest),
            _ => entity(rest),
        })
    }

    /// Joins lines, as PEM and mail wrap them. Gives nothing if there is only one.
    pub fn joined(data: &[u8]) -> Option<Self> {
        Self::new(data, memchr::memchr2_iter(b'\r', b'\n', data), |rest| {
            Some((
                Meaning::Nothing,
                rest.iter().take_while(|byte| byte.is_ascii_whitespace()).count(),
            ))
        })
    }

    /// Joins lines, and drops what a terminal takes as commands.
    pub fn unwrapped(data: &[u8]) -> Option<Self> {
        // A line editor wraps by writing a space into the next row, and going back over it.
        let starts = memchr::memchr3_iter(b'\r', b'\n', ESCAPE, data)
            .map(|at| at - usize::from(data[at] == b'\r' && data[..at].ends_with(b" ")));
        Self::new(data, starts, |rest| {
            let blanks = rest.iter().take_while(|byte| byte.is_ascii_whitespace()).count();
            // A message quotes a screen with a bar before each row.
            let bar = if blanks > 0 && rest[blanks..].starts_with(b"| ") { 2 } else { 0 };
            Some((Meaning::Nothing, (blanks + bar).max(control_length(rest))))
        })
    }

    /// Keeps only ASCII letters and digits.
    pub fn bare(data: &[u8]) -> Option<Self> {
        let is_other = |byte: &&u8| !byte.is_ascii_alphanumeric();
        Self::new(data, (0..data.len()).filter(|&at| is_other(&&data[at])), |rest| {
            Some((Meaning::Nothing, rest.iter().take_while(is_other).count()))
        })
    }

    /// Reads the numbers that follow each `opening` as bytes, as in `<Buffer 61 62>`.
    pub fn listed(data: &[u8], opening: &str, radix: u32) -> Option<Self> {
        let read = |rest: &[u8]| {
            let digits = rest.iter().take_while(|byte| char::from(**byte).is_digit(radix)).count();
            let byte = u8::try_from(number(&rest[..digits], radix)?).ok()?;
            let gap = rest[digits..].iter().take_while(|byte| b", \r\n".contains(byte)).count();
            Some((Meaning::Byte(byte), digits + gap))
        };
        let starts = memchr::memmem::find_iter(data, opening).flat_map(|at| {
            let first = data.len() - data[at + opening.len()..].trim_ascii_start().len();
            std::iter::successors(Some(first), |&at| Some(at + read(&data[at..])?.1))
        });
        Self::new(data, starts, read)
    }

    /// Drops colours, and all else that a terminal takes as commands.
    pub fn uncoloured(data: &[u8]) -> Option<Self> {
        Self::new(data, memchr::memchr_iter(ESCAPE, data), |rest| {
            Some((Meaning::Nothing, control_length(rest)))
        })
    }

    fn new(
        data: &[u8],
        starts: impl Iterator<Item = usize>,
        read: impl Fn(&[u8]) -> Option<Escape>,
    ) -> Option<Self> {
        let mut view = Self { bytes: Vec::new(), escapes: Vec::new() };
        let mut done = 0;
        for start in starts {
            let Some((meaning, length)) = (start >= done).then(|| read(&data[start..])).flatten()
            else {
                continue;
            };
            view.bytes.extend_from_slice(&data[done..start]);
            let here = view.bytes.len();
            match meaning {
                Meaning::Byte(byte) => view.bytes.push(byte),
                Meaning::Char(char) => view.bytes.extend(char.encode_utf8(&mut [0; 4]).bytes()),
                Meaning::Nothing => {}
            }
            done = start + length;
            view.escapes.push((here..view.bytes.len(), start..done));
        }
        (done > 0).then(|| {
            view.bytes.extend_from_slice(&data[done..]);
            view
        })
    }

    /// The part of the original that a part of this, which isn't empty, stands for.
    pub fn origin(&self, range: Range<usize>) -> Range<usize> {
        self.origin_of_byte(range.start).start..self.origin_of_byte(range.end - 1).end
    }

    fn origin_of_byte(&self, at: usize) -> Range<usize> {
        let before = &self.escapes[..self.escapes.partition_point(|(here, _)| here.start <= at)];
        let start = match before.last() {
            Some((here, there)) if at < here.end => return there.clone(),
            Some((here, there)) => there.end + (at - here.end),
            None => at,
        };
        start..start + 1
    }
}

/// `data` with its escapes undone once.
pub fn unescape(data: &[u8]) -> Vec<u8> {
    View::unescaped(data).map_or_else(|| data.into(), |view| view.bytes)
}

/// The stretches of at least `least` bytes that are all of one kind.
pub(crate) fn runs(
    data: &[u8],
    is_in: impl Fn(u8) -> bool,
    least: usize,
) -> impl Iterator<Item = Range<usize>> {
    let mut start = 0;
    data.split(move |&byte| !is_in(byte)).filter_map(move |run| {
        let range = start..start + run.len();
        start = range.end + 1;
        (run.len() >= least).then_some(range)
    })
}

/// The length of the terminal's control sequence that `rest` begins with, if it does.
pub fn control_length(rest: &[u8]) -> usize {
    match rest {
        [ESCAPE, b'[', rest @ ..] => {
            let parameters = rest.iter().take_while(|byte| (0x20..0x40).contains(*byte)).count();
            2 + parameters + usize::from(rest.get(parameters).is_some_and(u8::is_ascii_graphic))
        }
        [ESCAPE, b'(' | b')', b'!'..=b'~', ..] => 3,
        [ESCAPE, ..] => 1,
        _ => 0,
    }
}

fn number(digits: &[u8], radix: u32) -> Option<u32> {
    digits.first()?;
    digits.iter().try_fold(0u32, |sum, &digit| {
        sum.checked_mul(radix)?.checked_add(char::from(digit).to_digit(radix)?)
    })
}

fn backslash(rest: &[u8]) -> Option<Escape> {
    let byte = match *rest.get(1)? {
        b'u' => return unicode(rest),
        b'x' => return Some((Meaning::Byte(number(rest.get(2..4)?, 16)? as u8), 4)),
        b'0'..=b'3' => return Some((Meaning::Byte(number(rest.get(1..4)?, 8)? as u8), 4)),
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        b'b' => 8,
        b'f' => 12,
        other if other.is_ascii_punctuation() => other,
        _ => return None,
    };
    Some((Meaning::Byte(byte), 2))
}

fn unicode(rest: &[u8]) -> Option<Escape> {
    let sign = [rest[0], b'u'];
    let unit = |at: usize| Some(number(rest.get(at..at + 6)?.strip_prefix(&sign)?, 16)? as u16);
    let char = char::decode_utf16([unit(0)?, unit(6).unwrap_or(0)]).next()?.ok()?;
    Some((Meaning::Char(char), 6 * char.len_utf16()))
}

fn entity(rest: &[u8]) -> Option<Escape> {
    let end = rest.iter().take(12).position(|&byte| byte == b';')?;
    let char = match &rest[1..end] {
        b"amp" => '&',
        b"lt" => '<',
        b"gt" => '>',
        b"quot" => '"',
        b"apos" => '\'',
        b"sol" => '/',
        b"plus" => '+',
        b"equals" => '=',
        b"colon" => ':',
        b"period" => '.',
        b"lowbar" => '_',
        [b'#', b'x' | b'X', digits @ ..] => char::from_u32(number(digits, 16)?)?,
        [b'#', digits @ ..] => char::from_u32(number(digits, 10)?)?,
        _ => return None,
    };
    Some((Meaning::Char(char), end + 1))
}
