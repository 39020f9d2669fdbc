//! The outside world, as an environment fakes it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::Location;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Fake {
    /// Its key in `fakes`.
    pub key: String,
    pub name: String,
    pub location: Option<Location>,
    /// In lower case. `*.example.com` stands for every name below example.com.
    pub hostnames: Vec<String>,
    /// Null for a fake with a handler.
    pub replay: Option<Replay>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Replay {
    pub mode: Mode,
    /// Relative to the project's root.
    pub cassette: String,
    /// Each secret's name, and the placeholder that the sandbox holds in its stead.
    pub secrets: BTreeMap<String, String>,
    /// More names of fields and headers in which the upstream issues a token.
    pub tokens: Vec<String>,
    pub matching: Matching,
}

/// When two requests count as the same.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Matching {
    /// Names of parameters; `*` is all.
    pub ignore_query: Vec<String>,
    /// Names of JSON or form fields, at any depth; `*` is the whole body.
    pub ignore_body: Vec<String>,
    /// Paths in which a `*` stands for any one segment.
    pub paths: Vec<String>,
    /// Request headers that count, in lower case.
    pub headers: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub enum Mode {
    Auto,
    Record,
    Replay,
}

/// A call that a recording fake wants made for real. It holds placeholders, never secrets.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct UpstreamRequest {
    /// The fake's key.
    pub fake: String,
    pub method: String,
    pub url: String,
    pub headers: Vec<(String, String)>,
    pub body_base64: String,
    /// How many matching calls this fork has made before.
    pub position: u32,
}

/// The real answer, with every secret taken out.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct UpstreamResponse {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body_base64: String,
}
