//! Which part of a named value is a credential.

use std::ops::Range;

use super::hit::Hit;
use super::layers::from_base64;
use super::place::Place;
use super::value::{self, SHORTEST};
use crate::{name, shape};

const COOKIE_ATTRIBUTES: &str = "path domain expires max-age samesite priority version comment";
/// After these comes one word. Other schemes have several.
const SCHEMES: [&str; 6] = ["bearer", "basic", "token", "apikey", "bot", "dpop"];
const LONG: usize = 16;

pub struct Credential {
    pub value: String,
    /// Whether it is masked where it stands without its name too. A plain word can't be.
    pub spreads: bool,
}

#[derive(Clone, Copy)]
pub struct FieldName<'a> {
    pub name: &'a str,
    /// False where what follows the name may be the rest of a sentence.
    pub is_delimited: bool,
    pub place: Place,
}

impl FieldName<'_> {
    /// Whether its value has spaces in it, and so ends only with its line.
    pub fn is_header(&self) -> bool {
        self.ends_with("cookie") || self.ends_with("cookies") || self.ends_with("authorization")
    }

    fn ends_with(&self, word: &str) -> bool {
        let name = self.name.as_bytes();
        name[name.len().saturating_sub(word.len())..].eq_ignore_ascii_case(word.as_bytes())
    }

    /// The credentials in the value, which is at `range`.
    pub fn read(&self, text: &[u8], range: Range<usize>) -> Vec<Hit<Credential>> {
        if !name::is_credential_if_random(self.name) {
            return Vec::new();
        }
        let Ok(whole) = str::from_utf8(&text[range.clone()]) else { return Vec::new() };
        let value =
            whole.split('…').next().and_then(|it| it.split("... (").next()).unwrap_or(whole);
        let found = if self.is_header() && !self.ends_with("authorization") && value.contains('=') {
            self.cookies(value)
        } else {
            Vec::from_iter(self.credential(value.trim()))
        };
        let place = |(part, what): (&str, Credential)| {
            let start = range.start + (part.as_ptr().addr() - whole.as_ptr().addr());
            Hit { range: start..start + part.len(), what }
        };
        found.into_iter().map(place).collect()
    }

    fn credential<'v>(&self, value: &'v str) -> Option<(&'v str, Credential)> {
        let is_authorization = self.ends_with("authorization");
        let (first, rest) = value.split_once(' ').unwrap_or((value, ""));
        let word = rest.trim_start().split(' ').next().unwrap_or_default();
        if SCHEMES.iter().any(|scheme| scheme.eq_ignore_ascii_case(first)) {
            let is_token = value::is_made_up(word) || (is_authorization && !value::is_prose(rest));
            let token = is_token.then(|| self.take(word)).flatten();
            return first
                .eq_ignore_ascii_case("basic")
                .then(|| self.basic(word))
                .flatten()
                .or(token);
        }
        if is_authorization && !rest.is_empty() {
            let is_credential = rest.contains('=') || value::is_made_up(rest);
            return is_credential.then(|| self.take(rest)).flatten();
        }
        let value = if self.is_header() && !self.is_delimited { first } else { value };
        let is_sent = self.is_delimited && self.place == Place::Request;
        let is_credential = if self.is_delimited && name::is_surely_credential(self.name) {
            value.len() >= 3 && (is_sent || !value::is_prose(value))
        } else if name::is_credential(self.name) {
            let is_token =
                value::is_made_up(value) && (self.is_delimited || !value::is_wordy(value));
            is_token || (is_sent && value.len() >= 4 && !value.contains(' '))
        } else {
            let is_file = value.contains('/') && value.contains('.');
            value.len() >= LONG && shape::is_random(value) && !is_file
        };
        is_credential.then(|| self.take(value)).flatten()
    }

    fn take<'v>(&self, value: &'v str) -> Option<(&'v str, Credential)> {
        // A server's word may be the name of its database, or of the application.
        let spreads = value.len() >= SHORTEST
            && !value::is_common(value)
            && (!value::is_word(value) || (self.place == Place::Request && self.is_sure()));
        let credential = Credential { value: value.into(), spreads };
        (!value::is_stand_in(value)).then_some((value, credential))
    }

    fn is_sure(&self) -> bool {
        name::is_surely_credential(self.name) || self.ends_with("authorization")
    }

    /// It gets the mark of the password. Many services take their key as the user's name instead.
    pub fn basic<'v>(&self, code: &'v str) -> Option<(&'v str, Credential)> {
        let is_code =
            code.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte));
        let pair = String::from_utf8(from_base64(code.as_bytes())).ok()?;
        let (user, password) = pair.split_once(':').filter(|_| is_code && code.len() >= 8)?;
        let is_key = password.len() < 2 || (shape::is_random(user) && !value::is_made_up(password));
        let field = FieldName { name: "password", ..*self };
        let (_, credential) = field.take(if is_key { user } else { password })?;
        (!pair.contains(char::is_control)).then_some((code, credential))
    }

    /// Every value is masked here. A setting, such as a language, is not looked for elsewhere.
    fn cookies<'v>(&self, header: &'v str) -> Vec<(&'v str, Credential)> {
        let read = |(index, pair): (usize, &'v str)| {
            let (name, value) = pair.trim_start().split_once('=')?;
            let name = name.to_ascii_lowercase();
            let is_attribute = index > 0 && COOKIE_ATTRIBUTES.split(' ').any(|it| it == name);
            let value = value.split(' ').next()?.trim_matches('"');
            let is_absent = ["", "deleted"].contains(&value) || value.contains("${");
            let is_named = name::is_credential(&name)
                || ["sess", "auth", "token"].iter().any(|word| name.contains(word));
            let spreads = value::is_made_up(value)
                && (is_named
                    || (value.len() >= LONG
                        && !value::is_wordy(value)
                        && !value.starts_with(['/', '%'])));
            (!is_attribute && !is_absent && !name.contains(' '))
                .then(|| (value, Credential { value: value.into(), spreads }))
        };
        header.split(';').flat_map(|part| part.split(", ")).enumerate().filter_map(read).collect()
    }
}
