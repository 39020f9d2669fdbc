//! Finds named values in a text of any syntax: JSON, a query, a form, markup, a log, a command.

use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use memchr::memmem;

use super::fields::{Credential, FieldName};
use super::hit::Hit;
use super::known::begins_with_cut;
use super::place::Place;
use crate::{name, shape};

const AUTHORITY: &str = "://";
const LONGEST_NAME: usize = 64;
/// How far an attribute `value` may be from the attribute `name`.
const PAIR_REACH: usize = 160;
const QUOTES: &[u8] = b"\"'`";

static STEMS: LazyLock<AhoCorasick> = LazyLock::new(|| {
    let mut builder = AhoCorasick::builder();
    builder.ascii_case_insensitive(true).kind(Some(AhoCorasickKind::DFA));
    let stems = [AUTHORITY, "basic"].into_iter().chain(name::STEMS.split(' '));
    builder.build(stems).expect("the stems are few")
});

type Found = Vec<Hit<Credential>>;

pub fn find(text: &[u8], place: Place) -> Found {
    let (mut found, mut done) = (Vec::new(), 0);
    for stem in STEMS.find_iter(text) {
        if stem.pattern().as_usize() == 0 {
            found.extend(user_info(text, stem.end(), place));
        } else if stem.start() >= done {
            let is_in = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_-.".contains(byte);
            let before = text[..stem.start()].iter().rev().take(LONGEST_NAME).take_while(is_in);
            done =
                stem.end() + text[stem.end()..].iter().take(LONGEST_NAME).take_while(is_in).count();
            let range = stem.start() - before.count()..done;
            let name = str::from_utf8(&text[range.clone()]).unwrap_or_default();
            let field = FieldName { name, is_delimited: true, place };
            found.extend(Named { text, range, field }.read().unwrap_or_default());
        }
    }
    found
}

/// `user:password@`, or a token in the place of the user.
fn user_info(text: &[u8], start: usize, place: Place) -> Found {
    let end = until(text, start, b"/?#\\\"`<> \t\r\n");
    let Some(at) = memchr::memrchr(b'@', &text[start..end]).map(|at| start + at) else {
        return Vec::new();
    };
    let colon = until(&text[..at], start, b":");
    let field = |name| FieldName { name, is_delimited: true, place };
    let mut found = field("key").read(text, start..colon);
    found.extend(field("password").read(text, at.min(colon + 1)..at));
    found
}

/// A word that may be a credential's name.
struct Named<'a> {
    text: &'a [u8],
    range: Range<usize>,
    field: FieldName<'a>,
}

impl Named<'_> {
    fn read(&self) -> Option<Found> {
        let Self { text, field, .. } = *self;
        let before = &text[..self.range.start];
        let bracket = skip(text, self.range.end, b"[]");
        let is_quoted = text.get(bracket).is_some_and(|byte| QUOTES.contains(byte));
        let end = bracket + usize::from(is_quoted);
        let sign = skip(text, end, b" \t");
        match &text[sign..] {
            [b'=', b'=', ..] | [b':', b':', ..] => None,
            [b'=', b'>', ..] => self.value(skip(text, sign + 2, b" "), false, is_quoted),
            [b'=', rest @ ..] => {
                let is_tight = sign == end && !rest.starts_with(b" ");
                self.value(skip(text, sign + 1, b" "), is_tight, is_quoted)
            }
            // A host and its port, or an image and its tag.
            [b':', ..] if before.ends_with(b"/") || before.ends_with(b"@") => None,
            [b':', ..] => self.value(skip(text, sign + 1, b" \t"), false, is_quoted),
            _ if is_quoted => self.paired(sign),
            [b'>', ..] if sign == end && before.ends_with(b"<") => {
                let end = until(text, sign + 1, b"<");
                text[end..].starts_with(b"</").then(|| field.read(text, sign + 1..end))
            }
            [b'-', ..] => None,
            _ if sign == end => None,
            _ if field.name.starts_with("--") => {
                self.value(sign, field.place == Place::Request, false)
            }
            _ => self.after_scheme(sign),
        }
    }

    /// What begins at `start`. `is_tight` says that even without quotes it is no part of a sentence.
    fn value(&self, start: usize, is_tight: bool, name_is_quoted: bool) -> Option<Found> {
        let Self { text, field, .. } = *self;
        match text.get(start)? {
            b'[' => {
                let (mut found, mut at) = (Vec::new(), start + 1);
                while let Some(item) = quoted(text, skip(text, at, b", \t\r\n")) {
                    at = text.len().min(item.end + 1);
                    found.extend(field.read(text, item));
                }
                Some(found)
            }
            b'{' => self.nearby_value(start),
            quote if QUOTES.contains(quote) => {
                // In `waitFor("Password:")`, the quote is the end of a text.
                let is_end = !name_is_quoted && b" \r\n),;]}".contains(text.get(start + 1)?);
                Some(field.read(text, quoted(text, start).filter(|_| !is_end)?))
            }
            _ if field.place == Place::Source && !is_tight => None,
            _ => {
                let ends: &[u8] = match field.is_header() {
                    true => b"\\\"'`<\r\n\x1b",
                    false => b"\\\"'`<>&,;()[]{} \t\r\n\x1b",
                };
                let mut end = until(text, start, ends);
                while end > start && b".:".contains(&text[end - 1]) {
                    end -= 1;
                }
                Some(FieldName { is_delimited: is_tight, ..field }.read(text, start..end))
            }
        }
    }

    /// `["name", "value"]`, `name="name" value="value"`, and the same in JSON.
    fn paired(&self, after: usize) -> Option<Found> {
        let Self { text, field, .. } = *self;
        let name_start = self.range.start.saturating_sub(LONGEST_NAME);
        let quote =
            text[name_start..self.range.start].iter().rposition(|it| QUOTES.contains(it))?;
        let before = text[..name_start + quote].trim_ascii_end();
        if before.ends_with(b"[") && text.get(after) == Some(&b',') {
            let value = quoted(text, skip(text, after + 1, b" \r\n"))?;
            return Some(FieldName { is_delimited: false, ..field }.read(text, value));
        }
        let key = before.strip_suffix(b"=").or(before.strip_suffix(b":"))?;
        key.strip_suffix(b"\"")
            .unwrap_or(key)
            .ends_with(b"name")
            .then(|| self.nearby_value(after))?
    }

    fn nearby_value(&self, start: usize) -> Option<Found> {
        let text = self.text;
        let near = &text[..until(&text[..text.len().min(start + PAIR_REACH)], start, b">}")];
        let key = ["value", "content"].iter().find_map(|key| {
            memmem::find(&near[start..], key.as_bytes()).map(|at| start + at + key.len())
        })?;
        let sign = key + usize::from(text.get(key) == Some(&b'"'));
        let value =
            quoted(text, skip(text, sign, b":= ")).filter(|value| value.start > sign + 1)?;
        Some(self.field.read(text, value))
    }

    /// `Bearer token` and `Basic code`, without a header's name.
    fn after_scheme(&self, start: usize) -> Option<Found> {
        let Self { text, field, .. } = *self;
        let is_in = |byte: &&u8| byte.is_ascii_alphanumeric() || b"+/=_-~.|%".contains(byte);
        let word = &text[start..start + text[start..].iter().take_while(is_in).count()];
        let word = str::from_utf8(word).ok()?.trim_end_matches('.');
        let range = start..start + word.len();
        if field.name.eq_ignore_ascii_case("basic") {
            return field.basic(word).map(|(_, what)| vec![Hit { range, what }]);
        }
        // As in "invalid token 3fa9...". An id may stand there too, so it has to be long.
        let is_token = field.name.eq_ignore_ascii_case("bearer")
            || (word.len() >= 20 && shape::is_random(word) && name::is_credential(field.name));
        is_token.then(|| FieldName { is_delimited: false, ..field }.read(text, range))
    }
}

/// What is between a quote at `start` and its mate, or the place where the text was cut.
fn quoted(text: &[u8], start: usize) -> Option<Range<usize>> {
    let quote = *text.get(start).filter(|byte| QUOTES.contains(byte))?;
    let mut at = start + 1;
    loop {
        match *text.get(at)? {
            byte if byte == quote => return Some(start + 1..at),
            b'\n' => return None,
            b'\\' => at += 2,
            b'.' | 0xe2 if is_last_cut(&text[at..]) => return Some(start + 1..at),
            _ => at += 1,
        }
    }
}

fn is_last_cut(rest: &[u8]) -> bool {
    begins_with_cut(rest) && matches!(rest.get(3), None | Some(b' ' | b'\n'))
}

fn skip(text: &[u8], start: usize, bytes: &[u8]) -> usize {
    start + text[start..].iter().take_while(|byte| bytes.contains(byte)).count()
}

fn until(text: &[u8], start: usize, bytes: &[u8]) -> usize {
    start + text[start..].iter().take_while(|byte| !bytes.contains(byte)).count()
}
