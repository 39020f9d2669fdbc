//! What stands in a cassette for a credential that the app sent, such as `forkspec-secret-password-1~`.
//! A check after a dot says which values it matches. sdk/src/features/fakes/marks.ts follows the same rules.

use std::sync::LazyLock;

use forkspec_host::digest;
use regex::bytes::{Captures, Regex};

/// The hex digits in the check of a value that can't be guessed. Any other's is shorter, or empty.
pub const FULL_CHECK: usize = 8;

static MARK: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)(forkspec-secret-[a-z0-9-]+)(?:\.([0-9a-f]+))?~").expect("a fixed pattern")
});

/// All of a stem but its number.
pub fn family(name: &str) -> String {
    let name = name.to_lowercase();
    let words = name.split(|char: char| !char.is_ascii_alphanumeric());
    words
        .filter(|word| !word.is_empty())
        .fold("forkspec-secret-".into(), |all, word| all + word + "-")
}

pub fn write(stem: &str, value: &str, digits: usize) -> String {
    match digits {
        0 => format!("{stem}~"),
        _ => format!("{stem}.{}~", &check(value)[..digits]),
    }
}

pub fn check(value: &str) -> String {
    digest::of(format!("forkspec-secret:{value}"))
}

/// Each mark's stem and check.
pub fn all(text: &[u8]) -> impl Iterator<Item = (String, String)> {
    MARK.captures_iter(text).map(|mark| {
        let part = |at| mark.get(at).map_or(&[][..], |part| part.as_bytes());
        (String::from_utf8_lossy(part(1)).into(), String::from_utf8_lossy(part(2)).into())
    })
}

/// Leaves out the stems, which differ from one recording to the next, and checks that are shorter
/// than `digits`.
pub fn reduce(text: &[u8], digits: usize) -> Vec<u8> {
    let reduced = |mark: &Captures| match mark.get(2).filter(|check| check.len() >= digits) {
        Some(check) => [b"forkspec-secret-0.", check.as_bytes(), b"~"].concat(),
        None => b"forkspec-secret-0~".to_vec(),
    };
    MARK.replace_all(text, reduced).into()
}
