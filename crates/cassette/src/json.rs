//! JSON that keeps the order of its keys, and stays JSON when a secret is taken out.

use forkspec_model::{Problem, Result};
use forkspec_secret::replace::Replacer;
use indexmap::IndexMap;
use regex::bytes::Regex;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use crate::private_key::in_lines_like;

/// Well within [`crate::limits::DEEPEST`], since a cassette adds some levels of its own.
const DEEPEST: u32 = 64;
const LARGEST_EXACT: f64 = 9_007_199_254_740_991.0;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Json {
    Null,
    Bool(bool),
    Number(serde_json::Number),
    String(String),
    Array(Vec<Json>),
    Object(IndexMap<String, Json>),
}

impl Json {
    /// An object or an array. Anything else is better kept as text.
    pub fn document(bytes: &[u8]) -> Option<Self> {
        bytes.trim_ascii_start().first().filter(|first| matches!(first, b'{' | b'['))?;
        serde_json::from_slice(bytes).ok()
    }

    /// As `JSON.stringify` lays it out.
    pub fn print(&self, indent: Option<u8>) -> Vec<u8> {
        let Some(indent) = indent else { return serde_json::to_vec(self).unwrap_or_default() };
        let indent = vec![b' '; indent.into()];
        let formatter = serde_json::ser::PrettyFormatter::with_indent(&indent);
        let mut serializer = serde_json::Serializer::with_formatter(Vec::new(), formatter);
        self.serialize(&mut serializer).map(|()| serializer.into_inner()).unwrap_or_default()
    }

    /// Sorts keys, and drops the fields with these names, at every depth.
    pub fn normalize(&mut self, ignored: &[String]) {
        match self {
            Self::Array(items) => items.iter_mut().for_each(|item| item.normalize(ignored)),
            Self::Object(fields) => {
                fields.retain(|key, _| !ignored.contains(key));
                fields.sort_keys();
                fields.values_mut().for_each(|value| value.normalize(ignored));
            }
            _ => {}
        }
    }

    /// Whether a cassette can hold its value. An integer beyond 64 bits has been rounded.
    pub fn is_storable(&self) -> bool {
        self.all(DEEPEST, &|json| match json {
            Self::Number(number) if number.is_f64() => {
                number.as_f64().is_some_and(|n| n.abs() <= LARGEST_EXACT)
            }
            _ => true,
        })
    }

    /// Whether JavaScript prints it as we do. It moves keys that are numbers to the front, and has
    /// its own ways with `1.0` and exponents.
    pub fn prints_alike(&self) -> bool {
        self.all(DEEPEST, &|json| match json {
            Self::Number(number) if number.is_f64() => {
                let text = number.to_string();
                !text.contains('e') && !text.ends_with(".0")
            }
            Self::Object(fields) => fields.keys().all(|key| key.parse::<u32>().is_err()),
            _ => true,
        })
    }

    fn all(&self, depth: u32, holds: &impl Fn(&Self) -> bool) -> bool {
        let inner = |json: &Self| depth > 0 && json.all(depth - 1, holds);
        holds(self)
            && match self {
                Self::Array(items) => items.iter().all(inner),
                Self::Object(fields) => fields.values().all(inner),
                _ => true,
            }
    }
}

pub fn is_json(bytes: &[u8]) -> bool {
    serde_json::from_slice::<IgnoredAny>(bytes).is_ok()
}

/// A body that was JSON still is. A number that holds a secret becomes a string.
pub fn replace_in_body(hider: &Replacer, body: &[u8]) -> Result<Vec<u8>> {
    let replaced = hider.replace_with(body, in_lines_like)?;
    if replaced == body || is_json(&replaced) || !is_json(body) {
        return Ok(replaced);
    }
    let scalars = Regex::new(r#"(?-u)"(?:[^"\\]|\\.)*"|[\w.+-]+"#).expect("a fixed pattern");
    let (mut result, mut done) = (Vec::new(), 0);
    for scalar in scalars.find_iter(body).filter(|scalar| hider.finds(scalar.as_bytes())) {
        let text = serde_json::from_slice::<String>(scalar.as_bytes());
        let hidden = hider.replace(text.as_ref().map_or(scalar.as_bytes(), String::as_bytes))?;
        result.extend(&body[done..scalar.start()]);
        result.extend(Json::String(String::from_utf8_lossy(&hidden).into()).print(None));
        done = scalar.end();
    }
    result.extend(&body[done..]);
    if hider.finds(&result) {
        return Err(Problem::new(
            "a secret can't be taken out of a body without breaking its JSON",
        )
        .help("use `defineFake` for this service"));
    }
    Ok(result)
}
