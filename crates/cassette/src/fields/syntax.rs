//! The ways to write a name beside a value: JSON and its kin, forms, XML, multipart and URLs.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::LazyLock;

use forkspec_secret::view::unescape;
use memchr::memmem;
use regex::bytes::Regex;

use super::field::{Field, Form, Ranking};
use crate::names::{self, Rank};

/// A credential's own list or object is no deeper.
const DEEPEST: usize = 6;
/// The private members of a JSON Web Key.
const JWK: [&str; 7] = ["d", "p", "q", "dp", "dq", "qi", "k"];
/// Members of a credential's object that hold the credential itself.
const FORMS: [&str; 5] = ["plain", "plaintext", "raw", "primary", "secondary"];

static PATTERNS: LazyLock<[Regex; 9]> = LazyLock::new(|| {
    [
        r#"(?:\\u0026|\\n)?([A-Za-z_][\w.\[\]-]*)(\\*["'])?[ \t]*([:=])(\s*)"#,
        r"^(?:[\w.~+/=%:|!*$@-]|\\/)+",
        r"<(?:[\w.-]+:)?([\w.-]+)(?:\s[^<>]*)?>",
        r#"(?i:content-disposition):[^\r\n]*?[; ]name="?([^";\r\n]+)[^\r\n]*\r\n(?:[^\r\n]+\r\n)*\r\n"#,
        r#":(?:\\*/){2}[^\s:/@"<>\\]*:((?:[^\s/?\#"<>\\,]|\\u)+)@"#,
        r"(?i)(token|secret|credential)s$",
        r#"(?i)\b(?:name|key)"?\s*[:=]\s*"([\w.\[\]-]+)"[\s,]*"?(?:value|content)"?\s*([:=])\s*"#,
        r#":(?:\\*/){2}([\w.~-]{16,})(?::[^\s/"@]*)?@"#,
        r#"^([^\s\\"]*[^\s\\",;{\[(|>])(?:[\r\n]|\\[rn]|$)"#,
    ]
    .map(|pattern| Regex::new(&format!("(?-u){pattern}")).expect("a fixed pattern"))
});

struct Scanner<'a> {
    text: &'a [u8],
    found: Vec<Field>,
}

/// A string's content, and where the text goes on.
struct Quoted {
    range: Range<usize>,
    value: Vec<u8>,
    end: usize,
}

pub fn find(text: &[u8], rank: Ranking) -> Vec<Field> {
    let [head, _, element, part, url_password, _, pair, url_user, _] = &*PATTERNS;
    let mut ranks = HashMap::new();
    if memmem::find(text, b"\"kty").is_some() {
        ranks.extend(JWK.map(|name| (name.to_owned(), Rank::IfRandom)));
    }
    let mut wanted = |name: &[u8]| {
        let name = String::from_utf8_lossy(name).into_owned();
        let rank = *ranks.entry(name.clone()).or_insert_with(|| rank(&name));
        (rank > Rank::Plain).then_some((name, rank))
    };
    let mut scanner = Scanner { text, found: Vec::new() };
    for head in head.captures_iter(text) {
        let Some((name, rank)) = wanted(&head[1]) else { continue };
        let at = head.get(0).map_or(0, |all| all.end());
        let (is_key, is_equals, is_spaced) =
            (head.get(2).is_some(), &head[3] == b"=", !head[4].is_empty());
        if let Some(string) = scanner.quoted(at, is_equals) {
            scanner.add(&name, rank, string.range, string.value, Form::Named);
        } else if is_key && matches!(text.get(at), Some(b'[' | b'{')) {
            if name.to_lowercase().ends_with("auth") {
                scanner.login(at);
            }
            scanner.members(&name, rank, at);
        } else if is_key {
            scanner.number(&name, rank, at);
        } else {
            let is_line = is_spaced
                && !head[4].contains(&b'\n')
                && head.get(1).is_some_and(|name| begins_line(&text[..name.start()]));
            if is_line {
                scanner.line(&name, rank, at);
            }
            if is_equals != is_spaced {
                // Prose has colons too.
                scanner.bare(&name, if is_equals { rank } else { Rank::IfRandom }, at);
            }
        }
    }
    // As in `{"name": "password", "value": "…"}`, or an HTML form's input.
    for head in pair.captures_iter(text) {
        let at = head.get(0).map_or(0, |all| all.end());
        if let Some((name, rank)) = wanted(&head[1])
            && let Some(string) = scanner.quoted(at, &head[2] == b"=")
        {
            scanner.add(&name, rank, string.range, string.value, Form::Named);
        }
    }
    for (pattern, is_xml) in [(element, true), (part, false)] {
        for head in pattern.captures_iter(text) {
            let Some((name, rank)) = wanted(&head[1]) else { continue };
            let at = head.get(0).map_or(0, |all| all.end());
            match is_xml {
                true => scanner.element(&name, rank, at),
                false => scanner.until(&name, rank, at, b"\r\n--"),
            }
        }
    }
    for password in url_password.captures_iter(text).filter_map(|url| url.get(1)) {
        let value = from_json(password.as_bytes()).unwrap_or_else(|| password.as_bytes().into());
        scanner.add("password", Rank::Sure, password.range(), value, Form::UrlPassword);
    }
    for user in url_user.captures_iter(text).filter_map(|url| url.get(1)) {
        scanner.add("user", Rank::IfRandom, user.range(), user.as_bytes().into(), Form::Named);
    }
    scanner.found
}

fn begins_line(before: &[u8]) -> bool {
    let indent = before.iter().rev().take_while(|byte| b" \t".contains(byte)).count();
    matches!(before[..before.len() - indent], [] | [.., b'\n'] | [.., b'\\', b'n'])
}

/// A query or a form, in which only `&` ends a value.
pub fn in_form(text: &[u8], rank: Ranking) -> Vec<Field> {
    let mut scanner = Scanner { text, found: Vec::new() };
    let mut start = 0;
    for pair in text.split(|&byte| byte == b'&') {
        let end = start + pair.len();
        if let Some((name, value)) = form_urlencoded::parse(pair).next()
            && let Some(equals) = memchr::memchr(b'=', pair)
            && rank(&name) > Rank::Plain
        {
            let value = value.as_bytes().into();
            scanner.add(&name, rank(&name), start + equals + 1..end, value, Form::Named);
        }
        start = end + 1;
    }
    scanner.found
}

impl Scanner<'_> {
    fn add(&mut self, name: &str, rank: Rank, range: Range<usize>, value: Vec<u8>, form: Form) {
        if let Ok(value) = String::from_utf8(value)
            && !value.trim().is_empty()
        {
            self.found.push(Field { name: name.into(), rank, value, range, form });
        }
    }

    /// JSON that is inside a JSON string has backslashes before its quotes.
    fn quoted(&self, at: usize, is_attribute: bool) -> Option<Quoted> {
        let slashes = self.text[at..].iter().take_while(|&&byte| byte == b'\\').count();
        let quote = *self.text.get(at + slashes).filter(|byte| b"\"'".contains(byte))?;
        let start = at + slashes + 1;
        let rest = &self.text[start..];
        let is_xml = is_attribute && slashes == 0;
        let length = memchr::memchr_iter(quote, rest).find(|&close| {
            let before = rest[..close].iter().rev().take_while(|&&byte| byte == b'\\').count();
            is_xml || before % (2 * slashes + 2) == slashes
        })?;
        let range = start..start + length - slashes;
        let raw = &self.text[range.clone()];
        let decode = |value: Vec<u8>, _| from_json(&value).unwrap_or(value);
        let value = match is_xml {
            true => from_xml(raw),
            false => (0..=(slashes + 1).ilog2()).fold(raw.into(), decode),
        };
        (!raw.contains(&b'\n')).then_some(Quoted { range, value, end: start + length + 1 })
    }

    /// Of a list, its strings. Of an object, its `value`, `key` and the like, or if it is a collection such as
    /// `tokens`, all but its ids.
    fn members(&mut self, name: &str, rank: Rank, mut at: usize) {
        let is_collection = PATTERNS[5].is_match(name.as_bytes());
        let (mut open, mut key) = (Vec::new(), String::new());
        while let Some(&byte) = self.text.get(at) {
            let Some(string) = self.quoted(at, false) else {
                match byte {
                    b'[' | b'{' if open.len() < DEEPEST => open.push(byte),
                    b']' | b'}' if open.len() > 1 => drop(open.pop()),
                    b'[' | b'{' | b']' | b'}' => return,
                    _ => {}
                }
                at += 1;
                continue;
            };
            at = string.end;
            if self.text[at..].trim_ascii_start().starts_with(b":") {
                key = String::from_utf8_lossy(&string.value).into();
                continue;
            }
            let objects = open.iter().filter(|&&bracket| bracket == b'{').count();
            let rank = match objects {
                1 if open == b"{" && (key == "value" || key == "key") => rank,
                1 if key == "value" || is_collection && !names::is_id(&key) => Rank::IfRandom,
                1 if open == b"{" && FORMS.contains(&&*key) => Rank::IfRandom,
                0 => Rank::IfRandom,
                _ => continue,
            };
            self.add(name, rank, string.range, string.value, Form::Named);
        }
    }

    /// A user and a password in a list, as Python's clients take them.
    fn login(&mut self, at: usize) -> Option<()> {
        let after = |at: usize, mark: u8| {
            let rest = self.text[at..].trim_ascii_start().strip_prefix(&[mark])?;
            Some(self.text.len() - rest.trim_ascii_start().len())
        };
        let user = self.quoted(after(at, b'[')?, false)?;
        let password = self.quoted(after(user.end, b',')?, false)?;
        after(password.end, b']')?;
        self.add("password", Rank::Sure, password.range, password.value, Form::Named);
        Some(())
    }

    fn number(&mut self, name: &str, rank: Rank, at: usize) {
        let end = at + self.text[at..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        if !matches!(self.text.get(end), Some(b'.' | b'e' | b'E')) {
            self.add(name, rank, at..end, self.text[at..end].into(), Form::Number);
        }
    }

    fn bare(&mut self, name: &str, rank: Rank, at: usize) {
        if let Some(value) = PATTERNS[1].find(&self.text[at..]) {
            self.add(name, rank, at..at + value.len(), unescape(value.as_bytes()), Form::Named);
        }
    }

    /// One word that ends its line.
    fn line(&mut self, name: &str, rank: Rank, at: usize) {
        if let Some(value) = PATTERNS[8].captures(&self.text[at..]).and_then(|line| line.get(1)) {
            self.add(name, rank, at..at + value.len(), value.as_bytes().into(), Form::Line);
        }
    }

    fn element(&mut self, name: &str, rank: Rank, at: usize) {
        const CDATA: &[u8] = b"<![CDATA[";
        let rest = &self.text[at..];
        let length = memchr::memchr(b'<', rest).unwrap_or(0);
        if rest[length..].starts_with(CDATA) {
            self.until(name, rank, at + length + CDATA.len(), b"]]>");
        } else if rest[length..].starts_with(b"</") || rest[length..].starts_with(b"<\\/") {
            let content = rest[..length].trim_ascii();
            let start = at + length - rest[..length].trim_ascii_start().len();
            self.add(name, rank, start..start + content.len(), from_xml(content), Form::Named);
        }
    }

    fn until(&mut self, name: &str, rank: Rank, at: usize, end: &[u8]) {
        if let Some(length) = memmem::find(&self.text[at..], end) {
            self.add(name, rank, at..at + length, self.text[at..at + length].into(), Form::Named);
        }
    }
}

fn from_json(escaped: &[u8]) -> Option<Vec<u8>> {
    serde_json::from_slice::<String>(&[b"\"", escaped, b"\""].concat()).ok().map(String::into_bytes)
}

/// A percent sign or a backslash is only itself.
fn from_xml(escaped: &[u8]) -> Vec<u8> {
    let pieces = escaped.split_inclusive(|byte| b"%\\".contains(byte));
    pieces.flat_map(unescape).collect()
}
