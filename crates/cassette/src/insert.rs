//! Puts real secrets where a request has their placeholders, written as each place needs.

use forkspec_model::Result;
use forkspec_secret::replace::{Escaper, Replacer, for_query};
use percent_encoding::{AsciiSet, CONTROLS, percent_encode};

use crate::json::is_json;
use crate::message::{Request, header};

/// What can't stand in a path. Telegram's tokens, for one, have a colon that must stay.
const NOT_IN_PATHS: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'#')
    .add(b'%')
    .add(b'<')
    .add(b'>')
    .add(b'?')
    .add(b'[')
    .add(b'\\')
    .add(b']')
    .add(b'^')
    .add(b'`')
    .add(b'{')
    .add(b'|')
    .add(b'}');
const NOT_IN_SEGMENTS: &AsciiSet = &NOT_IN_PATHS.add(b'/');

/// `request.url` is only a path and a query, so nothing here can change where the request goes.
pub fn insert(request: &Request, secrets: &Replacer) -> Result<Request> {
    let (path, query) = request.url.split_at(request.url.find('?').unwrap_or(request.url.len()));
    let mut url = secrets.replace_with(path.as_bytes(), for_path)?;
    url.extend(secrets.replace_with(query.as_bytes(), for_query)?);
    let headers =
        request.headers.iter().map(|(name, value)| Ok((name.clone(), secrets.replace(value)?)));
    Ok(Request {
        method: request.method.clone(),
        url: String::from_utf8_lossy(&url).into(),
        headers: headers.collect::<Result<_>>()?,
        body: secrets.replace_with(&request.body, body_escaper(request))?,
    })
}

fn body_escaper(request: &Request) -> Escaper {
    let kind = header(&request.headers, "content-type").unwrap_or_default().to_lowercase();
    let kind = kind.split(';').next().unwrap_or_default();
    // `curl -d` calls everything a form.
    if kind.contains("json") || is_json(&request.body) {
        for_json
    } else if kind.contains("x-www-form-urlencoded") {
        for_query
    } else if kind.ends_with("xml") {
        for_xml
    } else {
        |_, with| with
    }
}

/// A secret spans segments only if its placeholder does.
fn for_path(original: &[u8], with: Vec<u8>) -> Vec<u8> {
    let set = if original.contains(&b'/') { NOT_IN_PATHS } else { NOT_IN_SEGMENTS };
    percent_encode(&with, set).to_string().into_bytes()
}

fn for_json(_: &[u8], with: Vec<u8>) -> Vec<u8> {
    let quoted = serde_json::Value::from(String::from_utf8_lossy(&with)).to_string();
    quoted[1..quoted.len() - 1].into()
}

fn for_xml(_: &[u8], with: Vec<u8>) -> Vec<u8> {
    let escape = |byte: u8| match byte {
        b'&' | b'<' | b'>' | b'"' | b'\'' => format!("&#{byte};").into_bytes(),
        _ => vec![byte],
    };
    with.into_iter().flat_map(escape).collect()
}
