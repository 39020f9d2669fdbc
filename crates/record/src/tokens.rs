//! Finds the credentials that an upstream issues: access tokens, session cookies, signed links.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use forkspec_model::{Context, Result};
use forkspec_secret::replace::{SHORTEST, Swap};
use forkspec_secret::view::unescape;
use regex::bytes::Regex;
use sha2::{Digest, Sha256};

use crate::message::Headers;

/// How every token's placeholder begins.
pub const PREFIX: &str = "forkspec-token-";

/// A value under one of these names is a token, whatever it looks like.
const SURE: &str = "(?:access|refresh|id|auth|session|bearer|oauth)[_-]?token|client[_-]?secret";
/// A value whose name ends like this is one if it looks made up.
const LIKELY: &str = "token|secret|password|passphrase|credentials?|signature|jwt|authorization\
    |(?:api|access|secret|private|session|signing)[_-]?key|session(?:[_-]?id)?";

const JSON_STRING: &str = r#"\\*"\s*:\s*\\*"((?:[^"\\]|\\[^"\\])+)"#;
const URL_PASSWORD: &str = r#":(?:\\*/){2}[^\s:/@"<>\\]*:((?:[^\s/?\#"<>\\,]|\\u)+)@"#;

pub struct Found {
    name: String,
    pub value: String,
}

/// The call whose reply issued a token, in terms that the cassette holds anyway.
pub struct Issuer {
    pub identity: Vec<Vec<u8>>,
    pub position: u32,
}

impl Issuer {
    /// `turn` tells apart the tokens of one name in one reply.
    fn tag(&self, turn: u32) -> String {
        let mut hash = Sha256::new();
        for part in &self.identity {
            hash.update((part.len() as u64).to_le_bytes());
            hash.update(part);
        }
        hash.update([self.position, turn].map(u32::to_le_bytes).concat());
        hash.finalize()[..4].iter().map(|byte| format!("{byte:02x}")).collect()
    }
}

/// One fake's tokens.
pub struct Tokens {
    pub swaps: Vec<Swap>,
    sure: Regex,
    likely: Regex,
    /// Each captures a name and a value. The first two are JSON.
    fields: [Regex; 4],
    url_password: Regex,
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
            sure: compile(format!("^(?:{sure})$"))?,
            likely: compile(format!("^(?:{name})$"))?,
            fields: [
                compile(format!(r#""({name}){JSON_STRING}"#))?,
                compile(format!(
                    r#""({name})\\*"\s*:\s*\{{(?:[^{{}}]|\{{[^{{}}]*\}})*?"(?:value|key){JSON_STRING}"#
                ))?,
                compile(format!(r"(?:\b|\\u0026)({name})=((?:[\w.~+/=%:|-]|\\/)+)"))?,
                compile(format!(r"<(?:\w+:)?({name})>([^<]+)<"))?,
            ],
            url_password: compile(URL_PASSWORD.into())?,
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
                let last = text.rsplit(' ').next().unwrap_or_default();
                consider(name, last.as_bytes(), name == "authorization");
                if let Some((user, password)) = basic(&text) {
                    consider("password", password.as_bytes(), !is_word(&password));
                    // Many services take their key as the user's name.
                    if !user.contains('@') {
                        consider("user", user.as_bytes(), password.is_empty());
                    }
                }
            }
        }
        let in_headers =
            headers.iter().filter(|(name, _)| name != "set-cookie").map(|(_, value)| &value[..]);
        let mut framed = Vec::new();
        for text in texts.iter().copied().chain(in_headers) {
            for (syntax, field) in self.fields.iter().enumerate() {
                for captures in field.captures_iter(text) {
                    let (_, [name, value]) = captures.extract();
                    // In JSON, a percent sign is only itself.
                    let json = (syntax < 2).then(|| from_json(value)).flatten();
                    let value = json.unwrap_or_else(|| unescape(value));
                    let name = String::from_utf8_lossy(name);
                    if !is_id(&name, &value, text) || self.sure.is_match(name.as_bytes()) {
                        consider(&name, &value, is_authorization(&name, &value));
                    }
                }
            }
            for captures in self.url_password.captures_iter(text) {
                let (_, [password]) = captures.extract();
                let password = from_json(password).unwrap_or_else(|| password.into());
                let password = String::from_utf8_lossy(&password);
                if secret_part(&password, false).is_some() {
                    consider("password", password.as_bytes(), true);
                } else if password.len() + 2 >= SHORTEST {
                    // A password such as "postgres" is replaced only where it stands as one.
                    framed.push(Found { name: "password".into(), value: format!(":{password}@") });
                }
            }
        }
        found.extend(framed);
        found
    }

    /// A placeholder comes from the token's name and issuer. So a new recording of that call gives
    /// the same one, and a recording of another call, such as another user's login, doesn't.
    pub fn add(&mut self, Found { name, value }: Found, issuer: &Issuer) {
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
        let is_framed = value.starts_with(':') && value.ends_with('@');
        let free = (0..u32::MAX)
            .map(|turn| format!("{stem}{}", issuer.tag(turn)))
            .find(|new| self.swaps.iter().all(|swap| !swap.placeholder.contains(new)));
        let placeholder = free.map(|new| if is_framed { format!(":{new}@") } else { new });
        self.swaps.extend(placeholder.map(|placeholder| Swap { placeholder, real: value }));
    }
}

/// The user and the password of Basic authentication.
fn basic(header: &str) -> Option<(String, String)> {
    let (_, code) =
        header.split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("basic"))?;
    let pair = String::from_utf8(STANDARD.decode(code.trim()).ok()?).ok()?;
    pair.split_once(':').map(|(user, password)| (user.into(), password.into()))
}

/// Payment services use the same name for a status, such as "approved".
fn is_authorization(name: &str, value: &[u8]) -> bool {
    let value = String::from_utf8_lossy(value);
    name.eq_ignore_ascii_case("authorization")
        && (value.starts_with("Bearer ") || !value.split(' ').all(is_word))
}

/// A short number that names a session, or that `text` also has as a JSON number.
fn is_id(name: &str, value: &[u8], text: &[u8]) -> bool {
    let name = name.to_lowercase();
    let is_number = |at: usize| {
        matches!(text[..at].trim_ascii_end().last(), Some(b':' | b',' | b'['))
            && matches!(
                text[at + value.len()..].trim_ascii_start().first(),
                Some(b',' | b']' | b'}')
            )
    };
    value.len() < 16
        && value.iter().all(u8::is_ascii_digit)
        && !["pass", "secret", "key"].iter().any(|word| name.contains(word))
        && (name.contains("session") || memchr::memmem::find_iter(text, value).any(is_number))
}

/// Ordinary text, as a language model's "token" is, or a code such as `too_short` or `APPROVED`.
fn is_word(value: &str) -> bool {
    let is_vowel = |char: char| "aeiouyAEIOUY".contains(char);
    let can_be_said = |word: &str| {
        word.len() <= 12 && word.contains(is_vowel) && word.split(is_vowel).all(|run| run.len() < 5)
    };
    let is_all =
        |is_letter: fn(&u8) -> bool| value.bytes().all(|byte| byte == b'_' || is_letter(&byte));
    let is_code = (is_all(u8::is_ascii_lowercase) || is_all(u8::is_ascii_uppercase))
        && value.split('_').all(can_be_said);
    value.len() < 20 && (is_code || value.chars().skip(1).all(char::is_lowercase))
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
    let is_made_up = value.len() >= 8 && !is_word(value);
    let is_token = (sure && value.len() >= SHORTEST)
        || (is_unbroken && is_made_up)
        || value.starts_with("-----BEGIN");
    is_token.then_some(value)
}
