//! What the hooks in a service, and the browser, log about the code that ran: one record a line.

use std::path::PathBuf;

use serde::Deserialize;

#[derive(Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct CoverageRecord {
    #[serde(rename = "type")]
    pub kind: CoverageRecordKind,
    #[serde(default)]
    pub pid: u32,
    #[serde(default)]
    pub thread: u32,
    pub why: Option<String>,
    /// What the image lacks for coverage by function. Nothing is missed without it.
    pub lacks: Option<String>,
    /// Its thread runs nothing more.
    #[serde(default)]
    pub last: bool,
    #[serde(default)]
    pub scripts: Vec<ScriptRun>,
    /// The browser's scripts, once for each time that a service sent one.
    #[serde(default)]
    pub served: Vec<ScriptRun>,
    /// And once for each time that a service answered that one had not changed.
    #[serde(default)]
    pub confirmed: Vec<ScriptRun>,
    /// Files that were read other than to load them, and how often.
    #[serde(default)]
    pub texts: Vec<(PathBuf, u32)>,
    /// A file that is about to be loaded.
    pub loads: Option<PathBuf>,
    pub file: Option<PathBuf>,
    /// A line of `file`.
    pub ran: Option<u32>,
    /// Lines of `file`, and how often each ran.
    #[serde(default)]
    pub hits: Vec<(u32, u64)>,
    /// Any part of `file` may have run.
    #[serde(default)]
    pub whole: bool,
    /// All the lines of `file` that can run.
    pub all: Option<Vec<u32>>,
    /// Names, lines and hits.
    #[serde(default)]
    pub functions: Vec<(String, u32, u64)>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "lowercase")]
pub enum CoverageRecordKind {
    /// A thread's hook is in place.
    Start,
    /// A worker has been made, with or without a hook.
    Expect,
    Scripts,
    Lines,
    Open,
    /// PHP has begun a request or, if it is `last`, has reported on one.
    Request,
    Unknown,
}

#[derive(Default, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct ScriptRun {
    pub url: String,
    /// Where its text is kept, if that is not the file at its URL. The name is the text's hash.
    #[cfg_attr(test, ts(optional))]
    pub source: Option<PathBuf>,
    #[serde(default)]
    #[cfg_attr(test, ts(as = "Option<_>", optional))]
    pub functions: Vec<V8Function>,
    #[serde(default)]
    #[cfg_attr(test, ts(as = "Option<_>", optional))]
    pub whole: bool,
    /// The functions whose text was asked for, in UTF-16 units.
    #[serde(default)]
    #[cfg_attr(test, ts(as = "Option<_>", optional))]
    pub shown: Vec<(u32, u32)>,
}

#[derive(Debug, Clone, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct V8Function {
    #[serde(default, rename = "functionName")]
    pub name: String,
    /// The whole function, then the blocks in it that ran another number of times.
    pub ranges: Vec<V8Range>,
}

/// In UTF-16 units.
#[derive(Debug, Clone, Copy, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct V8Range {
    #[serde(rename = "startOffset")]
    pub start: u32,
    #[serde(rename = "endOffset")]
    pub end: u32,
    pub count: u64,
}
