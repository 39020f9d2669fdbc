//! Finds where a text may hold a credential: under a name in any usual syntax, or by its shape. A body
//! is not parsed as its type says, since one syntax is often inside another.

mod headers;
mod syntax;
mod url;

use std::collections::BTreeMap;
use std::io::Read;
use std::ops::Range;
use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use flate2::read::MultiGzDecoder;
use forkspec_secret::replace::{GZIP, SIZE_LIMIT};
use forkspec_secret::shape;
use forkspec_secret::view::{View, unescape};
use regex::bytes::Regex;

pub use headers::{decode_basic, in_header};
pub use syntax::in_form;
pub use url::in_url;

use crate::names::Rank;

/// How many layers of escapes are undone.
const LAYERS: usize = 2;

#[derive(Clone)]
pub struct Field {
    pub name: String,
    pub rank: Rank,
    /// With its escapes undone.
    pub value: String,
    /// Where the value is written.
    pub range: Range<usize>,
    pub form: Form,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Named,
    /// In JSON, without quotes.
    Number,
    /// On a line of its own, as in YAML or an INI file, or in prose or code that looks like one.
    Line,
    /// Between the `:` and the `@` of a URL.
    UrlPassword,
    /// It is a credential by its shape.
    Shaped,
    /// Inside base64 or gzip, all of which is its range.
    Encoded,
}

/// Gives the rank of a name.
pub type Ranking<'a> = &'a dyn Fn(&str) -> Rank;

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
    let mut taken = Taken::default();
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
    if text.starts_with(GZIP) {
        let mut plain = Vec::new();
        // Whatever can be unpacked from a damaged stream is searched too.
        let _ = MultiGzDecoder::new(text).take(SIZE_LIMIT).read_to_end(&mut plain);
        return vec![(0..text.len(), plain)];
    }
    let decode = |range: Range<usize>| {
        // A JWT's claims are no secret, and apps read them.
        (text.get(range.end) != Some(&b'.')).then_some(())?;
        let standard = unescape(&text[range.clone()]).into_iter().filter_map(|byte| match byte {
            b'-' => Some(b'+'),
            b'_' => Some(b'/'),
            b'=' => None,
            other => Some(other),
        });
        let decoded = STANDARD_NO_PAD.decode(standard.collect::<Vec<_>>()).ok()?;
        str::from_utf8(&decoded).is_ok().then_some((range, decoded))
    };
    base64_runs(text).filter_map(decode).collect()
}

/// Ranges that don't overlap.
#[derive(Default)]
pub struct Taken(BTreeMap<usize, usize>);

impl Taken {
    fn is_free(&self, range: &Range<usize>) -> bool {
        self.0.range(..range.end).next_back().is_none_or(|(_, end)| *end <= range.start)
    }

    /// False if a part of it is taken.
    pub fn claim(&mut self, range: &Range<usize>) -> bool {
        self.is_free(range) && self.0.insert(range.start, range.end).is_none()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::names::rank;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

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
