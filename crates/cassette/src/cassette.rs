//! The cassette's format, and how a new recording joins an old one.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use forkspec_model::fake::Matching;
use forkspec_model::shared::CASSETTE_VERSION as VERSION;
use forkspec_model::{Location, Result, problem};
use forkspec_secret::replace::Replacer;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::json::Json;
use crate::limits::{self, DEEPEST};
use crate::mark;
use crate::matching::{identity, normalize};
use crate::message::{Headers, Request, Response, from_text, to_text};

/// The sandbox says how often an old answer was repeated, and may say anything.
const MOST_REPEATS: usize = 1000;
const RESTORE: &str = "restore it from version control, or delete it and record again";

#[derive(Serialize, Deserialize)]
pub struct Cassette {
    version: u64,
    pub calls: Vec<Call>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Call {
    request: StoredRequest,
    response: StoredResponse,
}

#[derive(Clone, Serialize, Deserialize)]
struct StoredRequest {
    method: String,
    url: String,
    #[serde(flatten)]
    content: Content,
}

#[derive(Clone, Serialize, Deserialize)]
struct StoredResponse {
    status: u16,
    #[serde(flatten)]
    content: Content,
}

/// Headers, and a body in the most readable form that gives back its very bytes.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
struct Content {
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    headers: BTreeMap<String, Strings>,
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "present")]
    json: Option<Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    indent: Option<u8>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    newline: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<Strings>,
    #[serde(skip_serializing_if = "Option::is_none")]
    base64: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(untagged)]
enum Strings {
    One(String),
    Many(Vec<String>),
}

/// `"json": null` is a body too.
fn present<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Option<Json>, D::Error> {
    Json::deserialize(from).map(Some)
}

impl Cassette {
    pub fn empty() -> Self {
        Self { version: VERSION, calls: Vec::new() }
    }

    pub fn parse(path: &str, bytes: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            version: Option<u64>,
        }
        let bytes = forkspec_host::text::without_mark(bytes);
        let problem = |complaint: &str| problem!("the cassette {path} {complaint}");
        let damaged = |error: serde_json::Error| {
            let mut lines = bytes.split(|&byte| byte == b'\n');
            let (complaint, line, column) =
                match lines.position(|line| line.starts_with(b"<<<<<<<")) {
                    Some(index) => ("has merge-conflict marks", index + 1, 1),
                    None if error.is_eof() => ("is cut short", error.line(), error.column()),
                    None => ("is damaged", error.line(), error.column()),
                };
            let (line, column) = (line.max(1) as u32, column.max(1) as u32);
            problem(complaint)
                .at(Location { file: path.into(), line, column, text: None })
                .help(RESTORE)
        };
        if let Some(at) = limits::too_deep(bytes) {
            let lines = bytes[..at].split(|&byte| byte == b'\n');
            let (line, column) = lines.fold((0, 0), |(count, _), line| (count + 1, line.len() + 1));
            return Err(problem(&format!("is nested more than {DEEPEST} levels deep"))
                .at(Location { file: path.into(), line, column: column as u32, text: None })
                .help("give that body as \"text\""));
        }
        match serde_json::from_slice(bytes).map(|Versioned { version }| version) {
            Ok(Some(VERSION)) => serde_json::from_slice(bytes).map_err(damaged),
            Ok(Some(newer @ 1..)) => {
                let complaint =
                    format!("has version {newer}, and this forkspec reads up to {VERSION}");
                Err(problem(&complaint).help("upgrade forkspec"))
            }
            Err(error) if !error.is_data() => Err(damaged(error)),
            _ => Err(problem("is not one of forkspec's").help("give \"cassette\" another path")),
        }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = serde_json::to_vec_pretty(self).expect("a cassette is plain data");
        bytes.push(b'\n');
        bytes
    }

    /// Whether a request has the value before any reply does.
    pub fn is_first_in_a_request(&self, value: &Replacer) -> bool {
        let holds = |content: &Content| {
            let mut headers = content.headers.values().flat_map(Strings::items);
            value.finds(&content.body()) || headers.any(|text| value.finds(text.as_bytes()))
        };
        let first = self.calls.iter().position(|Call { request, .. }| {
            value.finds(request.url.as_bytes()) || holds(&request.content)
        });
        first.is_some_and(|at| !self.calls[..at].iter().any(|call| holds(&call.response.content)))
    }

    /// The stem and the check of each mark in its requests.
    pub fn marks(&self) -> Vec<(String, String)> {
        let requests = self.calls.iter().map(Call::request);
        requests.flat_map(|it| it.parts().flat_map(mark::all).collect::<Vec<_>>()).collect()
    }

    /// The new answers to a request replace the old ones from the first new position on, in their
    /// places. Earlier ones, which this fork replayed, and all other requests stay.
    pub fn merge(&mut self, recorded: Vec<(u32, Call)>, matching: &Matching) {
        let mut tracks = IndexMap::<_, Vec<_>>::new();
        for (turn, (position, call)) in recorded.into_iter().enumerate() {
            let track = tracks.entry(call.identity(matching)).or_default();
            track.push((position as usize, turn, call));
        }
        let identities: Vec<_> = self.calls.iter().map(|call| call.identity(matching)).collect();
        let mut slots: Vec<_> = self.calls.drain(..).map(Some).collect();
        let mut added = Vec::new();
        for (id, mut track) in tracks {
            track.sort_by_key(|(position, ..)| *position);
            let (first, turn, _) = track[0];
            let places: Vec<_> = (0..slots.len()).filter(|&at| identities[at] == id).collect();
            if let Some(last) = places.last().and_then(|&at| slots[at].clone()) {
                let repeats = first.saturating_sub(places.len()).min(MOST_REPEATS);
                added.extend(std::iter::repeat_n((turn, last), repeats));
            }
            let mut turns: Vec<_> = track.iter().map(|(_, turn, _)| *turn).collect();
            turns.sort_unstable();
            let mut calls = turns.into_iter().zip(track.into_iter().map(|(.., call)| call));
            for &at in places.iter().skip(first) {
                slots[at] = calls.next().map(|(_, call)| call);
            }
            // Repeats come before the first of these, whichever ended first.
            added.extend(calls.map(|(later, call)| (later.max(turn), call)));
        }
        added.sort_by_key(|(turn, _)| *turn);
        self.calls =
            slots.into_iter().flatten().chain(added.into_iter().map(|(_, call)| call)).collect();
    }
}

impl Call {
    pub fn new(request: &Request, response: &Response, matching: &Matching) -> Self {
        let Request { method, url, headers, body } = normalize(request, matching);
        // A request is only compared, so JavaScript needn't print it alike.
        let asked = match Json::document(&body).filter(Json::is_storable) {
            Some(json) => Content { json: Some(json), ..Content::new(&headers, b"") },
            None => Content::new(&headers, &body),
        };
        let answered = Content::new(&response.headers, &response.body);
        Self {
            request: StoredRequest { method, url, content: asked },
            response: StoredResponse { status: response.status, content: answered },
        }
    }

    pub fn request(&self) -> Request {
        let StoredRequest { method, url, content } = &self.request;
        let (method, url) = (method.clone(), url.clone());
        Request { method, url, headers: content.headers(), body: content.body() }
    }

    pub fn response(&self) -> Response {
        let content = &self.response.content;
        Response { status: self.status(), headers: content.headers(), body: content.body() }
    }

    pub fn status(&self) -> u16 {
        self.response.status
    }

    fn identity(&self, matching: &Matching) -> Vec<Vec<u8>> {
        identity(&self.request(), matching)
    }
}

impl Content {
    fn new(headers: &Headers, body: &[u8]) -> Self {
        let mut grouped = BTreeMap::<_, Vec<_>>::new();
        for (name, value) in headers {
            grouped.entry(name.clone()).or_default().push(to_text(value));
        }
        let headers =
            grouped.into_iter().map(|(name, values)| (name, Strings::new(values))).collect();
        let is_control = |char: char| char.is_control() && !char.is_ascii_whitespace();
        let content = Self::exact_json(body).unwrap_or_else(|| match str::from_utf8(body) {
            Ok("") => Self::default(),
            Ok(text) if !text.contains(is_control) => {
                let lines = Strings::new(text.split('\n').map(String::from).collect());
                Self { text: Some(lines), ..Self::default() }
            }
            _ => Self { base64: Some(STANDARD.encode(body)), ..Self::default() },
        });
        Self { headers, ..content }
    }

    /// Checksums and signatures are over bytes, so a layout that we can't repeat stays text.
    fn exact_json(body: &[u8]) -> Option<Self> {
        let json = Json::document(body).filter(|json| json.is_storable() && json.prints_alike())?;
        let bare = body.strip_suffix(b"\n").unwrap_or(body);
        let indent =
            [None, Some(2), Some(4)].into_iter().find(|&indent| json.print(indent) == bare)?;
        Some(Self { json: Some(json), indent, newline: bare != body, ..Self::default() })
    }

    fn headers(&self) -> Headers {
        let headers = self.headers.iter().flat_map(|(name, values)| {
            values.items().iter().map(|value| (name.to_lowercase(), from_text(value)))
        });
        headers.collect()
    }

    fn body(&self) -> Vec<u8> {
        let end: &[u8] = if self.newline { b"\n" } else { b"" };
        let json = self.json.as_ref().map(|json| [&json.print(self.indent), end].concat());
        let text = || Some(self.text.as_ref()?.items().join("\n").into_bytes());
        let binary = || STANDARD.decode(self.base64.as_ref()?).ok();
        json.or_else(text).or_else(binary).unwrap_or_default()
    }
}

impl Strings {
    fn new(items: Vec<String>) -> Self {
        <[String; 1]>::try_from(items).map_or_else(Self::Many, |[one]| Self::One(one))
    }

    fn items(&self) -> &[String] {
        match self {
            Self::One(one) => std::slice::from_ref(one),
            Self::Many(many) => many,
        }
    }
}
