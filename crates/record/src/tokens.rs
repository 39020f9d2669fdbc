//! Finds the credentials that an upstream issues: access tokens, session cookies, signed links.

use std::collections::BTreeMap;

use forkspec_model::{Context, Result};
use regex::bytes::Regex;

use crate::message::Headers;
use crate::replace::{SHORTEST, Swap};
use crate::view::unescape;

/// How every token's placeholder begins.
pub const PREFIX: &str = "forkspec-token-";

/// A value under one of these names is a token, whatever it looks like.
const SURE: &str =
    "(?:access|refresh|id|auth|session|bearer|oauth)[_-]?token|client[_-]?secret|authorization";
/// A value whose name ends like this is one if it looks made up.
const LIKELY: &str = "token|secret|password|passphrase|credentials?|signature|jwt\
    |(?:api|access|secret|private|session|signing)[_-]?key|session(?:[_-]?id)?";

pub struct Found {
    name: String,
    pub value: String,
}

/// One fake's tokens.
pub struct Tokens {
    pub swaps: Vec<Swap>,
    counts: BTreeMap<String, u32>,
    sure: Regex,
    likely: Regex,
    /// Each captures a name and a value.
    fields: [Regex; 3],
}

impl Tokens {
    /// `names` are the suite's additions to the usual ones.
    pub fn new(names: &[String]) -> Result<Self> {
        let sure = names
            .iter()
            .fold(SURE.to_string(), |all, name| format!("{all}|{}", regex::escape(name)));
        let name = format!(r"[\w.-]*(?:{LIKELY})|{sure}");
        let compile =
            |pattern: String| Regex::new(&format!("(?i-u){pattern}")).context("\"tokens\"");
        Ok(Self {
            swaps: Vec::new(),
            counts: BTreeMap::new(),
            sure: compile(format!("^(?:{sure})$"))?,
            likely: compile(format!("^(?:{name})$"))?,
            fields: [
                compile(format!(r#""({name})\\*"\s*:\s*\\*"((?:[^"\\]|\\[^"\\])+)"#))?,
                compile(format!(r"(?:\b|\\u0026)({name})=((?:[\w.~+/=%:|-]|\\/)+)"))?,
                compile(format!(r"<(?:\w+:)?({name})>([^<]+)<"))?,
            ],
        })
    }

    /// What looks like a token in a message's headers and other texts.
    pub fn find(&self, headers: &Headers, texts: &[&[u8]]) -> Vec<Found> {
        let mut found = Vec::new();
        let mut consider = |name: &str, value: &[u8], sure: bool| {
            let sure = sure || self.sure.is_match(name.as_bytes());
            let value = str::from_utf8(value).ok().and_then(|value| secret_part(value, sure));
            found.extend(value.map(|value| Found { name: name.into(), value: value.into() }));
        };
        for (name, value) in headers {
            let text = String::from_utf8_lossy(value);
            if name == "set-cookie" {
                let cookie = text.split(';').next().and_then(|cookie| cookie.split_once('='));
                let Some((name, value)) = cookie.filter(|(_, value)| *value != "deleted") else {
                    continue;
                };
                let lower = name.to_lowercase();
                let sure = lower.ends_with("sid")
                    || ["sess", "token"].iter().any(|word| lower.contains(word));
                // Other cookies hold settings too, such as a region, which must stay as they are.
                if value.len() >= if sure || lower.contains("auth") { 8 } else { 16 } {
                    consider(name.trim(), value.trim_matches([' ', '"']).as_bytes(), sure);
                }
            } else if self.likely.is_match(name.as_bytes()) {
                consider(name, text.rsplit(' ').next().unwrap_or_default().as_bytes(), false);
            }
        }
        let in_headers =
            headers.iter().filter(|(name, _)| name != "set-cookie").map(|(_, value)| &value[..]);
        for text in texts.iter().copied().chain(in_headers) {
            for (syntax, field) in self.fields.iter().enumerate() {
                for captures in field.captures_iter(text) {
                    let (_, [name, value]) = captures.extract();
                    // In JSON, a percent sign is only itself.
                    let json = (syntax == 0).then(|| from_json(value)).flatten();
                    consider(
                        &String::from_utf8_lossy(name),
                        &json.unwrap_or_else(|| unescape(value)),
                        false,
                    );
                }
            }
        }
        found
    }

    /// A placeholder comes from the token's name and turn, so a new recording gives the same one.
    pub fn add(&mut self, Found { name, value }: Found) {
        if self.swaps.iter().any(|swap| swap.real == value) {
            return;
        }
        let name = name.to_lowercase().replace(|char: char| !char.is_ascii_alphanumeric(), "-");
        let name = name.trim_end_matches("token").trim_matches('-');
        let stem = if name.is_empty() { PREFIX.into() } else { format!("{PREFIX}{name}-") };
        // Such a word is no credential, and could never be replaced by a text that contains it.
        if stem.contains(&value.to_lowercase()) {
            return;
        }
        let count = self.counts.entry(stem.clone()).or_default();
        *count += 1;
        self.swaps.push(Swap { placeholder: format!("{stem}{count:03}"), real: value });
    }
}

fn from_json(escaped: &[u8]) -> Option<Vec<u8>> {
    serde_json::from_slice::<String>(&[b"\"", escaped, b"\""].concat()).ok().map(String::into_bytes)
}

/// Of a JWT only the signature is secret, and apps read the rest.
fn secret_part(value: &str, sure: bool) -> Option<&str> {
    let value = value.trim();
    let value = value.strip_prefix("Bearer ").unwrap_or(value);
    let parts: Vec<_> = value.split('.').collect();
    if let [head, _, signature] = parts[..]
        && head.starts_with("eyJ")
        && signature.len() >= 16
    {
        return Some(signature);
    }
    let is_unbroken = !value.contains(char::is_whitespace) && !value.contains("://");
    // A language model's "token" is a piece of ordinary text.
    let is_ordinary = value.chars().skip(1).all(char::is_lowercase);
    let is_made_up = value.len() >= if is_ordinary { 20 } else { 8 };
    let is_token = (sure && value.len() >= SHORTEST)
        || (is_unbroken && is_made_up)
        || value.starts_with("-----BEGIN");
    is_token.then_some(value)
}
