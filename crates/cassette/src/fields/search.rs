//! Searches a text in each of its layers: as it is, unescaped, and decoded.

use std::ops::Range;
use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use forkspec_secret::replace::{gunzip, standard_base64};
use forkspec_secret::shape;
use forkspec_secret::view::{View, unescape};
use regex::bytes::Regex;

use super::field::{ClaimedRanges, Field, Form, Ranking};
use super::syntax;
use crate::names::Rank;

/// How many layers of escapes are undone.
const LAYERS: usize = 2;

/// What is plainly written comes first. Fields may overlap.
pub fn find(text: &[u8], rank: Ranking) -> Vec<Field> {
    let mut found = in_layers(text, rank, LAYERS);
    for (range, decoded) in decoded_parts(text) {
        let inner = in_layers(&decoded, rank, LAYERS).into_iter();
        found.extend(inner.map(|field| Field {
            range: range.clone(),
            form: Form::Encoded,
            ..field
        }));
    }
    found
}

fn in_layers(text: &[u8], rank: Ranking, layers: usize) -> Vec<Field> {
    let mut found = syntax::find(text, rank);
    // A name says more than a shape, but only a shape knows where a private key ends.
    let (keys, others): (Vec<_>, _) = shaped(text).partition(|field| field.name == PRIVATE_KEY);
    found.splice(..0, keys);
    found.extend(others);
    let Some(view) = (layers > 0).then(|| View::unescaped(text)).flatten() else { return found };
    let mut taken = ClaimedRanges::default();
    found.iter().for_each(|field| _ = taken.claim(&field.range));
    let inner = in_layers(&view.bytes, rank, layers - 1).into_iter();
    let inner = inner.map(|field| Field { range: view.origin(field.range.clone()), ..field });
    found.extend(inner.filter(|field| taken.is_free(&field.range)));
    found
}

/// The name of a private key that is found by its shape.
pub const PRIVATE_KEY: &str = "private key";

fn shaped(text: &[u8]) -> impl Iterator<Item = Field> {
    shape::find(text).into_iter().map(|range| {
        let value = String::from_utf8_lossy(&unescape(&text[range.clone()])).into_owned();
        let name = match &value {
            pem if pem.starts_with("-----") => PRIVATE_KEY,
            jwt if jwt.starts_with("eyJ") => "jwt",
            _ => "key",
        };
        Field { name: name.into(), rank: Rank::Issued, value, range, form: Form::Shaped }
    })
}

/// Where a text has a long run of base64, which may be escaped.
pub fn base64_runs(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    static RUN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i-u)(?:[\w+/-]|%2[bf]|\\/){12,}(?:=|%3d){0,2}").expect("a fixed pattern")
    });
    RUN.find_iter(text).map(|run| run.range())
}

fn decoded_parts(text: &[u8]) -> Vec<(Range<usize>, Vec<u8>)> {
    if let Some(plain) = gunzip(text) {
        return vec![(0..text.len(), plain)];
    }
    let decode = |range: Range<usize>| {
        // A JWT's claims are no secret, and apps read them.
        (text.get(range.end) != Some(&b'.')).then_some(())?;
        let mut standard = standard_base64(&unescape(&text[range.clone()]));
        standard.retain(|&byte| byte != b'=');
        let decoded = STANDARD_NO_PAD.decode(standard).ok()?;
        str::from_utf8(&decoded).is_ok().then_some((range, decoded))
    };
    base64_runs(text).filter_map(decode).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::fields::in_form;
    use crate::names::rank;

    proptest! {
        #[test]
        fn a_password_is_found_whole_in_any_syntax(password in "[!-~é]([ -~é]{0,12}[!-~é])?") {
            let json = serde_json::json!({ "a": [1], "password": password, "b": "c" }).to_string();
            let form = form_urlencoded::Serializer::new(String::new())
                .extend_pairs([("a", "1"), ("user[password]", &password)])
                .finish();
            let xml = password.replace('&', "&amp;").replace('<', "&lt;").replace('"', "&quot;");
            let texts = [
                serde_json::json!({ "inner": json }).to_string(),
                json,
                format!("<a><n:Password type=\"text\">{xml}</n:Password></a>"),
                format!("<login user=\"a\" password=\"{xml}\"/>"),
                format!("--b\r\nContent-Disposition: form-data; name=\"password\"\r\n\r\n{password}\r\n--b--"),
            ];
            let found = texts.iter().map(|text| find(text.as_bytes(), &rank));
            for (syntax, fields) in found.chain([in_form(form.as_bytes(), &rank)]).enumerate() {
                prop_assert!(fields.iter().any(|field| field.value == password), "{syntax}");
            }
        }

        #[test]
        fn a_range_is_inside_any_text(
            text in r#"("key"|token|tokens|[:=\[\]{}<>"'\\ ,/@é]|%22|&quot;|a1|\r\n|--){0,24}"#,
        ) {
            for Field { range, .. } in find(text.as_bytes(), &rank) {
                prop_assert!(!range.is_empty() && range.end <= text.len());
            }
        }
    }
}
