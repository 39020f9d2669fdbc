//! Reduces a request to what it is matched on. sdk/src/features/fakes/facts.ts follows the same rules.

use bstr::ByteSlice;
use forkspec_model::fake::Matching;

use crate::json::Json;
use crate::mark;
use crate::message::{Request, from_text, header};

const BOUNDARY: &str = "forkspec-boundary";

/// Equal for requests that match.
pub fn identity(request: &Request, matching: &Matching) -> Vec<Vec<u8>> {
    let mut request = normalize(request, matching);
    request.headers.retain(|(name, _)| matching.headers.contains(name));
    if let Some(mut json) = Json::document(&request.body) {
        json.normalize(&matching.ignore_body);
        request.body = json.print(None);
    }
    let headers = request.headers.into_iter().flat_map(|(name, value)| [name.into_bytes(), value]);
    [request.method.into_bytes(), request.url.into_bytes(), request.body]
        .into_iter()
        .chain(headers)
        .map(|part| mark::reduce(&part, 0))
        .collect()
}

/// Leaves out what doesn't count and orders the rest, so that a new recording reads the same.
/// Headers are left out too, which keeps credentials that nobody declared out of the cassette.
pub fn normalize(request: &Request, matching: &Matching) -> Request {
    let kind = header(&request.headers, "content-type").unwrap_or_default();
    // Only after its dashes or its `=`, since a short one may be a part of any word.
    let steady = |before: &[&str], bytes: Vec<u8>| {
        let Some(boundary) = boundary(&kind) else { return bytes };
        before.iter().fold(bytes, |bytes, before| {
            let [from, to] = [boundary, BOUNDARY].map(|text| format!("{before}{text}"));
            bytes.replace(from, to)
        })
    };
    let mut names: Vec<_> =
        matching.headers.iter().map(String::as_str).chain(["content-type"]).collect();
    names.sort_unstable();
    names.dedup();
    let kept = |name: &str| {
        Some((name.into(), steady(&["=", "=\""], from_text(&header(&request.headers, name)?))))
    };
    Request {
        method: request.method.to_uppercase(),
        url: url(&request.url, matching),
        headers: names.into_iter().filter_map(kept).collect(),
        body: body(steady(&["--"], request.body.clone()), &kind, &matching.ignore_body),
    }
}

fn url(url: &str, matching: &Matching) -> String {
    let (place, query) = url.split_once('?').unwrap_or((url, ""));
    let (origin, path) =
        place.split_at(place.match_indices('/').nth(2).map_or(place.len(), |(at, _)| at));
    let path = if path.is_empty() { "/" } else { path };
    let fits = |pattern: &&String| {
        pattern.split('/').count() == path.split('/').count()
            && pattern
                .split('/')
                .zip(path.split('/'))
                .all(|(part, segment)| part == "*" || part == segment)
    };
    let path = matching.paths.iter().find(fits).map_or(path, String::as_str);
    let query = parameters(query, &matching.ignore_query);
    format!("{origin}{path}{}{query}", if query.is_empty() { "" } else { "?" })
}

fn body(body: Vec<u8>, kind: &str, ignored: &[String]) -> Vec<u8> {
    if ignored.iter().any(|name| name == "*") {
        return Vec::new();
    }
    let is_form = kind.to_lowercase().starts_with("application/x-www-form-urlencoded");
    match (Json::document(&body), str::from_utf8(&body)) {
        (Some(mut json), _) if json.is_storable() => {
            json.normalize(ignored);
            json.print(None)
        }
        (None, Ok(form)) if is_form => parameters(form, ignored).into_bytes(),
        _ => body,
    }
}

fn parameters(text: &str, ignored: &[String]) -> String {
    let named = |pair| Some((form_urlencoded::parse(str::as_bytes(pair)).next()?.0, pair));
    let mut pairs: Vec<_> = text.split('&').filter_map(named).collect();
    // Forms spell a nested field as `metadata[sent_at]`.
    pairs.retain(|(name, _)| {
        !ignored
            .iter()
            .any(|other| other == "*" || other == name || name.contains(&format!("[{other}]")))
    });
    pairs.sort_by(|a, b| a.0.cmp(&b.0));
    pairs.into_iter().map(|(_, pair)| pair).collect::<Vec<_>>().join("&")
}

/// Clients make one up for each multipart request.
fn boundary(kind: &str) -> Option<&str> {
    let lower = kind.to_ascii_lowercase();
    let at = lower.starts_with("multipart/").then(|| lower.rfind("boundary="))??;
    let rest = kind[at + "boundary=".len()..].trim_start_matches('"');
    rest.split(['"', ';']).next().filter(|boundary| !boundary.is_empty())
}
