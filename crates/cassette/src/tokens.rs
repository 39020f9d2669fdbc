//! The credentials that an upstream issues: access tokens, session cookies, signed links, keys.

use std::sync::LazyLock;

use forkspec_secret::replace::{SHORTEST, Swap};
use forkspec_secret::shape;
use regex::Regex;
use sha2::{Digest, Sha256};

use crate::fields::{self, Field, Form, PRIVATE_KEY};
use crate::message::Headers;
use crate::names::{self, Rank, is_word, looks_generated, looks_made_up};
use crate::private_key;

/// How every token's placeholder begins.
pub const PREFIX: &str = "forkspec-token-";
/// A longer body is a file in base64 rather than a token.
const LONGEST_BARE: usize = 2048;

pub struct FoundToken {
    pub name: String,
    pub rank: Rank,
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
    /// The suite's additions to the usual names.
    names: Vec<String>,
}

impl Tokens {
    pub fn new(names: &[String]) -> Self {
        Self { swaps: Vec::new(), names: names.into() }
    }

    pub fn rank(&self, name: &str) -> Rank {
        let is_named = self.names.iter().any(|own| own.eq_ignore_ascii_case(name));
        if is_named { Rank::Issued } else { names::rank(name) }
    }

    /// What looks like a token in a message's headers and other texts.
    pub fn find(&self, headers: &Headers, texts: &[&[u8]]) -> Vec<FoundToken> {
        let rank = |name: &str| self.rank(name);
        let mut found = Vec::new();
        for (name, value) in headers {
            let decoded = fields::decode_basic(value);
            let fields = fields::in_header(name, decoded.as_ref().unwrap_or(value), &rank);
            found.extend(fields.into_iter().filter_map(|field| {
                let is_sure =
                    decoded.is_some() && field.rank == Rank::Sure && !is_word(&field.value);
                token(if is_sure { Field { rank: Rank::Issued, ..field } } else { field }, value)
            }));
        }
        for text in texts {
            found.extend(fields::find(text, &rank).into_iter().filter_map(|it| token(it, text)));
        }
        found.sort_by_key(|found| is_framed(&found.value));
        found
    }

    /// A placeholder comes from the token's name and issuer. So a new recording of that call gives
    /// the same one, and a recording of another call, such as another user's login, doesn't.
    /// False if it is no new token.
    pub fn add(&mut self, FoundToken { name, value, .. }: FoundToken, issuer: &Issuer) -> bool {
        let is_key = name == PRIVATE_KEY;
        let name = name.to_lowercase().replace(|char: char| !char.is_ascii_alphanumeric(), "-");
        let name = name.trim_end_matches("token").trim_matches('-');
        let stem = if name.is_empty() { PREFIX.into() } else { format!("{PREFIX}{name}-") };
        // Such a word is no credential, and could never be replaced by a text that contains it.
        if stem.contains(&value.to_lowercase()) {
            return false;
        }
        let free = (0..u32::MAX)
            .map(|turn| format!("{stem}{}", issuer.tag(turn)))
            .find(|new| self.swaps.iter().all(|swap| !swap.placeholder.contains(new)));
        let swap = free.and_then(|new| match (is_key, is_framed(&value)) {
            (true, _) => private_key::swap(&value, &new),
            (_, true) => Some(Swap { placeholder: format!(":{new}@"), real: value }),
            _ => Some(Swap { placeholder: new, real: value }),
        });
        let swap = swap.filter(|new| self.swaps.iter().all(|swap| swap.real != new.real));
        swap.map(|swap| self.swaps.push(swap)).is_some()
    }
}

/// The tokens that a body is, with no name but the `path` that was asked for.
pub fn bare(path: &str, body: &[u8]) -> Vec<FoundToken> {
    static PATTERNS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        [
            "(?i)token|login|sign-?in|auth|session|key|secret|credential|password",
            "(?i)hash|sha|md5|digest|checksum|etag|commit|revision|version|cursor",
            "^([a-z]{2,8}_[A-Za-z0-9]{8,28}|[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12})$",
        ]
        .map(|pattern| Regex::new(pattern).expect("a fixed pattern"))
    });
    let [issues, hashes, id] = &*PATTERNS;
    let text = str::from_utf8(body).unwrap_or_default().trim();
    let is_issuer = issues.is_match(path);
    let list = is_issuer.then(|| serde_json::from_str::<Vec<String>>(text).ok()).flatten();
    let one = || serde_json::from_str(text).unwrap_or_else(|_| text.replacen("Bearer ", "", 1));
    let values = list.unwrap_or_else(|| Vec::from_iter((text.len() <= LONGEST_BARE).then(one)));
    let is_token = |value: &String| {
        let is_ordinary = !is_issuer && (hashes.is_match(path) || id.is_match(value));
        // A pair such as `a=b` has a name.
        let is_whole = !value.trim_end_matches('=').contains('=') && !value.starts_with("eyJ");
        value.len() >= 16 && looks_generated(value) && is_whole && !is_ordinary
    };
    let found = |value| FoundToken { name: "body".into(), rank: Rank::IfRandom, value };
    values.into_iter().filter(is_token).map(found).collect()
}

/// A URL's password with what is around it.
pub fn is_framed(value: &str) -> bool {
    value.starts_with(':') && value.ends_with('@')
}

fn token(Field { name, rank, value, form, .. }: Field, text: &[u8]) -> Option<FoundToken> {
    // A reply may be code or prose, which the app must get as it is.
    let rank = if form == Form::Line { Rank::IfRandom } else { rank };
    let whole = value.trim();
    let part = whole.strip_prefix("Bearer ").unwrap_or(whole);
    let parts: Vec<_> = part.split('.').collect();
    let value = match (rank, &parts[..]) {
        _ if name == PRIVATE_KEY => whole.into(),
        // Its shape finds it too, and gives it a stand-in.
        _ if part.contains("PRIVATE KEY") && !shape::find(part).is_empty() => return None,
        // Of a JWT only the signature is secret, and apps read the rest.
        (_, [head, _, signature]) if head.starts_with("eyJ") && signature.len() >= 16 => {
            (*signature).into()
        }
        _ if form == Form::Number => return None,
        (Rank::Issued, _) if part.len() >= SHORTEST => part.into(),
        (Rank::IfRandom, _) => looks_generated(part).then_some(part)?.into(),
        _ if is_id(&name, part, text) => return None,
        _ if is_authorization(&name, whole) && part.len() >= SHORTEST => part.into(),
        _ if looks_made_up(part) || part.starts_with("-----BEGIN") => part.into(),
        // A password such as "postgres" is replaced only where it stands as one.
        _ if form == Form::UrlPassword && part.len() + 2 >= SHORTEST => format!(":{part}@"),
        _ => return None,
    };
    Some(FoundToken { name, rank, value })
}

/// Payment services use the same name for a status, such as "approved".
fn is_authorization(name: &str, value: &str) -> bool {
    name.eq_ignore_ascii_case("authorization")
        && (value.starts_with("Bearer ") || !value.split(' ').all(is_word))
}

/// A short number that names a session, or that `text` also has as a JSON number.
fn is_id(name: &str, value: &str, text: &[u8]) -> bool {
    let (name, value) = (name.to_lowercase(), value.as_bytes());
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
