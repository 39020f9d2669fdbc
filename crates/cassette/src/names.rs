//! How far a name marks its value as a credential. A cassette must keep more than a report must show,
//! since the app and its tests rely on what is replayed.

use std::sync::LazyLock;

use forkspec_secret::name;
use forkspec_secret::shape::is_random;
use regex::Regex;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    Plain,
    /// As `key` or `access`.
    IfRandom,
    /// As `token` or `signature`.
    IfMadeUp,
    /// As `password`.
    Sure,
    /// As `access_token`, which not even a reply's error message is under.
    Issued,
}

/// The first three are matched against a name's letters and digits, in lower case.
static PATTERNS: LazyLock<[Regex; 6]> = LazyLock::new(|| {
    [
        "^((access|refresh|id|auth|session|bearer|oauth)token|clientsecret)$",
        // Twilio's ids end in "sid".
        "sid$|(idempotency|public|publishable|cache|object|partition|sort|row|primary|foreign\
         |surrogate|websocket|routing|dedup|lookup|start|evaluated|s3|file|issue|project)keys?$\
         |(error|status|country|product|tracking|hash|bar|qr)codes?$",
        "(page|next|prev|previous|cursor|continuation|pagination|sync|idempotency|request)token$",
        "(^|[^a-z])(?i:pass|pw|pin)\\]?$|[a-z](Pass|Pw|Pin)$",
        "(?i)(^|[^a-z])(id|sid|uuid|guid|etag|cursor|hash|sha|fingerprint)s?$|(?-i:[a-z](Id|ID)s?)$",
        r"(?i)[_.\[-]?(old|new|current|plain|plain_?text|raw|string|binary|live|test|prod)\]?$",
    ]
    .map(|pattern| Regex::new(pattern).expect("a fixed pattern"))
});

fn bare(name: &str) -> String {
    name.chars().filter(char::is_ascii_alphanumeric).collect::<String>().to_lowercase()
}

/// A name may end in a word that says which credential it is, as `password_old` or `SecretString` do.
pub fn rank(name: &str) -> Rank {
    match PATTERNS[5].find(name) {
        Some(qualifier) => rank_by_end(&name[..qualifier.start()]).min(Rank::Sure),
        None => rank_by_end(name),
    }
}

fn rank_by_end(name: &str) -> Rank {
    let ([issued, ordinary, _, short, ..], bare) = (&*PATTERNS, bare(name));
    if issued.is_match(&bare) {
        Rank::Issued
    } else if name::is_surely_credential(name) || short.is_match(name) {
        Rank::Sure
    } else if ordinary.is_match(&bare) && !bare.contains("sess") {
        Rank::Plain
    } else if name::is_credential(name) {
        Rank::IfMadeUp
    } else if name::is_credential_if_random(name) {
        Rank::IfRandom
    } else {
        Rank::Plain
    }
}

pub fn is_cursor(name: &str) -> bool {
    PATTERNS[2].is_match(&bare(name))
}

pub fn is_id(name: &str) -> bool {
    PATTERNS[4].is_match(name)
}

/// A person chooses these, so one that looks random may still be guessed.
pub fn is_password(name: &str) -> bool {
    ["pass", "pw", "pin"].iter().any(|word| bare(name).contains(word))
}

/// Random, and not the name of a file.
pub fn looks_generated(value: &str) -> bool {
    let is_extension = |end: &str| {
        (2..=4).contains(&end.len())
            && end.starts_with(char::is_lowercase)
            && !end.contains(char::is_uppercase)
    };
    // Generators of passwords and of Django's keys use these too.
    let without_symbols = value.replace(|char| "!#&*@^?()".contains(char), "");
    value.len() >= 12
        && is_random(&without_symbols)
        && !value.rsplit_once('.').is_some_and(|(_, end)| is_extension(end))
}

pub fn looks_made_up(value: &str) -> bool {
    value.len() >= 8
        && !is_word(value)
        && !value.contains(char::is_whitespace)
        && !value.contains("://")
}

/// Ordinary text, as a language model's "token" is, or a code such as `too_short` or `APPROVED`.
pub fn is_word(value: &str) -> bool {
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
