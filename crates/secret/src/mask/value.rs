//! What a value's own letters say about it.

use crate::shape;

/// Shorter values would be found by chance.
pub const SHORTEST: usize = 6;
/// What a variable is set to when it chooses a mode.
const SETTINGS: &str = "production development staging testing preview sandbox default enabled \
    disabled verbose silent warning localhost 127.0.0.1 0.0.0.0 headless chromium latest true false";
/// What stands under a credential's name where there is none.
const ABSENCES: &str = "null nil none undefined true false yes no on off string required optional \
    invalid missing blank empty expired deleted redacted filtered hidden include omit same-origin";
/// Passwords that are also words of any report.
const COMMON: &str = "password secret postgres forkspec spectest example default administrator";
/// A phrase with one of these is a message, such as "is too short".
const PROSE: &str = "is be are was has must not no too the your a an of or and password required \
    invalid can't doesn't";

fn is_among(list: &str, value: &str) -> bool {
    list.split(' ').any(|word| word.eq_ignore_ascii_case(value))
}

pub fn is_setting(value: &str) -> bool {
    is_among(SETTINGS, value)
}

pub fn is_common(value: &str) -> bool {
    is_among(COMMON, value) || is_setting(value)
}

/// It says that there is no value, or stands for one, or says where one is.
pub fn is_stand_in(value: &str) -> bool {
    let inner = value.trim_matches(['[', ']', '<', '>', '(', ')']);
    let variable = value.strip_prefix('$').map(str::bytes);
    is_among(ABSENCES, inner)
        || (inner.len() + 2 == value.len() && is_wordy(inner))
        || value.chars().all(|char| "*•.?".contains(char))
        || value.contains("${")
        || value.starts_with("forkspec-token-")
        || value.ends_with("placeholder")
        || variable.is_some_and(|mut it| it.all(|byte| byte.is_ascii_uppercase() || byte == b'_'))
        || (value.starts_with('/') && is_wordy(value))
        || value.contains("://")
}

pub fn is_prose(value: &str) -> bool {
    value.contains(' ') && value.split([' ', '.', ',', '?']).any(|word| is_among(PROSE, word))
}

/// One word, or a code such as `too_short`.
pub fn is_word(value: &str) -> bool {
    value.len() < 20
        && value.chars().all(|char| char.is_alphabetic() || char == '_')
        && is_wordy(value)
}

/// Words and small numbers, as a test's name or a path is.
pub fn is_wordy(value: &str) -> bool {
    let is_usual = |word: &str| {
        (word.chars().count() < 16 && word.chars().all(char::is_alphabetic))
            || (word.len() < 4 && word.chars().all(char::is_alphanumeric))
            || (word.len() == 4 && word.bytes().all(|byte| byte.is_ascii_digit()))
    };
    value.split(|char| " -_./:,'".contains(char)).all(is_usual) && !shape::is_random(value)
}

/// Neither a word, a phrase nor a count.
pub fn is_made_up(value: &str) -> bool {
    let is_count = value.len() < 12 && value.bytes().all(|byte| byte.is_ascii_digit());
    value.len() >= 6 && !value.contains(char::is_whitespace) && !is_word(value) && !is_count
}
