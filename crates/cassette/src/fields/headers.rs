//! Where a header has a credential.

use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::field::{Field, Form, Ranking};
use super::search::find;
use crate::names::{self, Rank};

const BASIC: &str = "Basic ";

/// Basic authentication as `Basic user:password`.
pub fn decode_basic(value: &[u8]) -> Option<Vec<u8>> {
    let (scheme, code) = value.split_at_checked(BASIC.len())?;
    scheme.eq_ignore_ascii_case(BASIC.as_bytes()).then_some(())?;
    let pair = STANDARD.decode(code.trim_ascii()).ok().filter(|pair| pair.contains(&b':'))?;
    Some([BASIC.as_bytes(), &pair].concat())
}

/// Basic authentication is given as [`decode_basic`] gives it.
pub fn in_header(name: &str, value: &[u8], rank: Ranking) -> Vec<Field> {
    let Ok(text) = str::from_utf8(value) else { return find(value, rank) };
    let field = |name: &str, rank, range: Range<usize>| {
        let value = text[range.clone()].to_owned();
        (!value.is_empty()).then(|| Field {
            name: name.into(),
            rank,
            value,
            range,
            form: Form::Named,
        })
    };
    let mut found = Vec::new();
    if name == "cookie" || name == "set-cookie" {
        let (is_set, mut start) = (name == "set-cookie", 0);
        for cookie in text.split(';').take(if is_set { 1 } else { usize::MAX }) {
            if let Some((name, padded)) = cookie.split_once('=') {
                let value = padded.trim_matches([' ', '"']);
                let at = start + name.len() + 1 + padded.find(value).unwrap_or(0);
                let rank = cookie_rank(name.trim(), value, is_set, rank);
                found.extend(field(name.trim(), rank, at..at + value.len()));
            }
            start += cookie.len() + 1;
        }
        found.retain(|field| field.rank > Rank::Plain);
        found.extend(find(value, &|_| Rank::Plain));
        return found;
    }
    if let Some((user, password)) = text.strip_prefix(BASIC).and_then(|pair| pair.split_once(':')) {
        let colon = BASIC.len() + user.len();
        // Many services take their key as the user's name, with no password or a stand-in.
        let has_password = password.len() > 1 && password != "x-oauth-basic";
        found.extend(field("password", Rank::Sure, colon + 1..text.len()).filter(|_| has_password));
        let rank = if has_password { Rank::IfRandom } else { Rank::Sure };
        found.extend(field("user", rank, BASIC.len()..colon).filter(|_| !user.contains('@')));
        return found;
    }
    let rank_here = if name == "authorization" { Rank::Issued } else { rank(name) };
    if rank_here > Rank::Plain {
        found.extend(field(name, rank_here, text.rfind(' ').map_or(0, |at| at + 1)..text.len()));
    }
    found.extend(find(value, rank));
    found
}

/// Cookies hold settings too, such as a region, which must stay as they are.
fn cookie_rank(name: &str, value: &str, is_set: bool, rank: Ranking) -> Rank {
    let lower = name.to_lowercase();
    let is_session =
        lower.ends_with("sid") || ["sess", "token"].iter().any(|it| lower.contains(it));
    let is_likely = lower.contains("auth") || rank(name) >= Rank::IfMadeUp;
    match value.len() {
        8.. if is_session || rank(name) == Rank::Issued => Rank::Issued,
        8.. if is_likely => Rank::IfMadeUp,
        16.. if is_set && names::looks_made_up(value) => Rank::IfMadeUp,
        _ => Rank::Plain,
    }
}
