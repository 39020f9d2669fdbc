//! Where a request's URL has a credential: in its query, or as a segment of its path.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::field::{Field, Form, Ranking};
use super::syntax::in_form;
use crate::names::Rank;

/// As in `/token/…`, or Telegram's `/bot123:…`. What follows a plural, such as `/tokens/`, is an id.
static SEGMENT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i-u)/(?:((?:api[_-]?)?key|token|secret)/|(bot)\d+(?::|%3a))([\w.~-]+)")
        .expect("a fixed pattern")
});

pub fn in_url(url: &[u8], rank: Ranking) -> Vec<Field> {
    let query = memchr::memchr(b'?', url).map_or(url.len(), |at| at + 1);
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    let segments = SEGMENT.captures_iter(&url[..query]).filter_map(|found| {
        let (name, value) = (found.get(1).or(found.get(2))?, found.get(3)?);
        Some(Field {
            name: text(name.as_bytes()),
            rank: Rank::IfRandom,
            value: text(value.as_bytes()),
            range: value.range(),
            form: Form::Named,
        })
    });
    // OpenWeather and Wolfram take their keys under this name, which elsewhere is an id's.
    let rank = |name: &str| match name.eq_ignore_ascii_case("appid") {
        true => rank(name).max(Rank::IfRandom),
        false => rank(name),
    };
    let moved = |it: Field| Field { range: it.range.start + query..it.range.end + query, ..it };
    segments.chain(in_form(&url[query..], &rank).into_iter().map(moved)).collect()
}
