//! A page's rrweb events. Only their strings are read and changed: a page may be nested deeper than
//! a JSON parser goes, and most strings come again with each snapshot.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::pieces;
use crate::mask::{Edit, Masker, Place, apply};
use crate::name;

const TEXT_NODE: &str = "textContent";
/// What a field holds after each key that is pressed.
const INPUT: &str = "text";
/// After a text, it tells the masker that a secret may go on.
const CUT: &str = "…";
/// The page can't be drawn without their words.
const STRUCTURE: [&str; 8] =
    ["tagName", "type", "rel", "class", "style", "_cssText", "rule", "tag"];

/// A string of the JSON.
struct Token<'a> {
    /// With its quotes.
    range: Range<usize>,
    /// Nothing if it is a key itself.
    key: Option<&'a str>,
    /// Its key, or the `name` of its form's field or `meta`, if that may be a credential's.
    name: Option<&'a str>,
}

fn tokens(json: &str) -> Vec<Token<'_>> {
    let (bytes, mut tokens, mut done) = (json.as_bytes(), Vec::new(), 0);
    let (mut key, mut field, mut names) = ("", None, HashMap::new());
    while let Some(start) = memchr::memchr(b'"', &bytes[done..]).map(|at| done + at) {
        if bytes[done..start].contains(&b'}') {
            field = None;
        }
        let is_closing = |&at: &usize| {
            bytes[..at].iter().rev().take_while(|&&byte| byte == b'\\').count().is_multiple_of(2)
        };
        let mut quotes = memchr::memchr_iter(b'"', &bytes[start + 1..]).map(|at| start + 1 + at);
        let end = quotes.find(is_closing).unwrap_or(json.len());
        let (inner, is_key) = (&json[start + 1..end], bytes.get(end + 1) == Some(&b':'));
        done = json.len().min(end + 1);
        if is_key {
            key = inner;
        } else if key == "name" {
            field = Some(inner);
        }
        // Most of the JSON is rrweb's own keys and the names of tags.
        if (is_key || key == "tagName")
            && inner.len() < 16
            && inner.bytes().all(|it| it.is_ascii_alphabetic())
        {
            continue;
        }
        let name = field.filter(|_| ["value", "content"].contains(&key)).unwrap_or(key);
        let is_credential =
            *names.entry(name).or_insert_with(|| name::is_credential_if_random(name));
        let (key, name) = ((!is_key).then_some(key), (!is_key && is_credential).then_some(name));
        tokens.push(Token { range: start..done, key, name });
    }
    tokens
}

impl Token<'_> {
    fn text<'j>(&self, json: &'j str) -> Cow<'j, str> {
        let literal = &json[self.range.clone()];
        let inner = literal[1..].strip_suffix('"').unwrap_or(&literal[1..]);
        // Half a surrogate pair is no text to the parser.
        let decoded = inner.contains('\\').then(|| serde_json::from_str(literal).ok()).flatten();
        decoded.map_or(inner.into(), Cow::Owned)
    }

    fn place(&self) -> Place {
        if self.key.is_none_or(|key| STRUCTURE.contains(&key)) { Place::Name } else { Place::Text }
    }
}

pub fn learn(masker: &mut Masker, json: &str) {
    let mut seen = HashSet::new();
    for token in tokens(json) {
        let is_text = token.place() == Place::Text && token.key != Some(INPUT);
        let written = &json[token.range.clone()];
        if is_text && !masker.published.has(written) && seen.insert((token.name, written)) {
            masker.learn(token.name, &token.text(json), Place::Text);
        }
    }
}

pub fn mask(masker: &mut Masker, json: &str) -> String {
    let (nodes, others): (Vec<_>, Vec<_>) =
        tokens(json).into_iter().partition(|token| token.key == Some(TEXT_NODE));
    let mut edits = Vec::new();

    // What is being typed may be the beginning of a secret. So may a copy that the page makes of it.
    let inputs = others.iter().filter(|token| token.key == Some(INPUT));
    let mut begun: HashSet<_> = inputs.map(|token| token.text(json)).collect();
    begun.retain(|text| {
        masker.edits(None, &format!("{text}{CUT}"), Place::Text)
            != masker.edits(None, text, Place::Text)
    });
    let read = |token: &Token| {
        let text = token.text(json);
        let is_begun = token.key == Some(INPUT) || begun.iter().any(|it| text.ends_with(&**it));
        if is_begun { (text + CUT, CUT) } else { (text, "") }
    };

    // A page may show a secret in several elements, as a highlighter does.
    let shown: Vec<_> = nodes.iter().map(&read).collect();
    let texts: Vec<_> = shown.iter().map(|(text, _)| &**text).collect();
    let shares = pieces::edits(masker, &texts, "\n");
    for ((node, (text, ending)), share) in nodes.iter().zip(&shown).zip(shares) {
        let share: Vec<_> = share.into_iter().map(|(edit, _)| edit).collect();
        edits.extend(literal(text, ending, &share).map(|masked| (node.range.clone(), masked)));
    }

    let mut done = HashMap::new();
    for token in others {
        let written = &json[token.range.clone()];
        if masker.published.has(written) {
            continue;
        }
        let masked = done.entry((token.key, token.name, written));
        let masked = masked.or_insert_with(|| {
            let (text, ending) = read(&token);
            literal(&text, ending, &masker.edits(token.name, &text, token.place()))
        });
        edits.extend(masked.clone().map(|masked| (token.range, masked)));
    }
    for ((.., written), _) in done.iter().filter(|(_, masked)| masked.is_none()) {
        masker.published.add(written);
    }
    edits.sort_by_key(|(range, _)| range.start);
    apply(json, &edits)
}

/// The JSON of a text with its edits and without its ending, if it has any edits.
fn literal(text: &str, ending: &str, edits: &[Edit]) -> Option<String> {
    let masked = (!edits.is_empty()).then(|| apply(text, edits))?;
    Some(serde_json::Value::from(masked.strip_suffix(ending).unwrap_or(&masked)).to_string())
}
