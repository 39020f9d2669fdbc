//! Tells what a generator made from what a person wrote. Counting distinct characters can't: a short
//! phrase has as many as a short token. What differs is which characters stand side by side.

/// The letters that commonly follow each letter in English words and in names in code.
const FOLLOWERS: [&str; 26] = [
    "bcdgiklmnprstuvwxy",
    "aeijloruy",
    "acehiklortu",
    "adeiorsuy",
    "abcdefgilmnpqrstvwxy",
    "aefilortu",
    "aeghilnorsu",
    "aeiotu",
    "abcdefglmnoprstvz",
    "aeosu",
    "aeis",
    "adeilostuy",
    "abeilmopsu",
    "acdefgiknostuvy",
    "abcdfgiklmnoprstuvw",
    "adehiloprstu",
    "u",
    "acdegikmnorstuvy",
    "acehikopstuw",
    "acehilmoprstuy",
    "abcdegilmnprst",
    "aeio",
    "aehino",
    "ipt",
    "elmnops",
    "aeo",
];
const SEPARATORS: &str = "-_.~+/=:|%$";

/// Whether a value looks generated: unlike words, slugs, paths, dates and numbers. An id or a hash
/// looks so too. Of values with fewer than 12 characters, few can be told.
pub fn is_random(value: &str) -> bool {
    let is_separator = |char| SEPARATORS.contains(char);
    let is_token = value.chars().all(|char| char.is_ascii_alphanumeric() || is_separator(char));
    let mut long_parts = value.split(is_separator).filter(|part| part.len() >= 16);
    is_token && !value.contains("://") && (is_noise(value) || long_parts.any(is_noise))
}

fn is_noise(value: &str) -> bool {
    let bytes = value.as_bytes();
    let distinct = bytes.iter().fold(0u128, |seen, byte| seen | (1 << byte)).count_ones();
    let pairs = bytes.windows(2).filter(|pair| pair.iter().all(u8::is_ascii_alphanumeric));
    let odd = pairs.clone().filter(|pair| !is_usual(pair[0], pair[1])).count();
    distinct >= 6 && (is_hex(bytes) || (odd >= 7 && odd * 5 >= pairs.count() * 2))
}

/// With or without the dashes of a UUID.
fn is_hex(bytes: &[u8]) -> bool {
    bytes.iter().all(|&byte| byte.is_ascii_hexdigit() || byte == b'-')
        && bytes.iter().filter(|byte| byte.is_ascii_hexdigit()).count() >= 16
        && bytes.iter().any(u8::is_ascii_alphabetic)
        && bytes.iter().any(u8::is_ascii_digit)
}

fn is_usual(first: u8, second: u8) -> bool {
    if first.is_ascii_digit() || second.is_ascii_digit() {
        return first.is_ascii_digit() && second.is_ascii_digit();
    }
    let followers = FOLLOWERS[usize::from(first.to_ascii_lowercase() - b'a')];
    (first.is_ascii_uppercase() || second.is_ascii_lowercase())
        && followers.as_bytes().contains(&second.to_ascii_lowercase())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn what_people_write_is_not_random() {
        let values = "internationalization how-to-fork-a-process-in-2024 getUserByIdOrThrow \
            PAYMENT_METHOD_REQUIRED 2024-01-15T10:30:00.000Z 20240115T103000Z 4242424242424242 \
            uploads/2024/report-final.pdf x86_64-unknown-linux-gnu gpt-4o-mini-2024-07-18 \
            v1.22.3-beta.4 a1a1a1a1a1a1a1a1 someone@example.com XMLHttpRequestUpload eu-central-1";
        for value in values.split(' ') {
            assert!(!is_random(value), "{value}");
        }
    }

    proptest! {
        #[test]
        fn what_generators_make_is(bytes: [u8; 32], prefix in "(session_token_)?") {
            let alphanumerics = || ('0'..='9').chain('a'..='z').chain('A'..='Z');
            for size in [16, 36, 62] {
                let digits = bytes.iter().flat_map(|byte| alphanumerics().nth(usize::from(byte % size)));
                let value = prefix.clone() + &digits.collect::<String>();
                prop_assert!(is_random(&value), "{value}");
            }
        }
    }
}
