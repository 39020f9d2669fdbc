//! The file to which a container's hooks append their records, one JSON object a line.

use std::io::{Read, Seek, SeekFrom};
use std::path::PathBuf;

use forkspec_coverage::v8::Function;
use forkspec_coverage::{CAP_MIB, Span};
use rustix::fs::OFlags;
use serde::Deserialize;

use super::root::Root;

pub const LOG: &str = "/.forkspec/coverage/log";

#[derive(Deserialize)]
pub struct Record {
    #[serde(rename = "type")]
    pub kind: Kind,
    #[serde(default)]
    pub pid: u32,
    #[serde(default)]
    pub thread: u32,
    pub why: Option<String>,
    /// Its thread runs nothing more.
    #[serde(default)]
    pub last: bool,
    #[serde(default)]
    pub scripts: Vec<Ran>,
    /// The browser's scripts, once for each time that a service sent one.
    #[serde(default)]
    pub served: Vec<Ran>,
    /// Files that were read other than to load them, and how often.
    #[serde(default)]
    pub texts: Vec<(PathBuf, u32)>,
    /// A file that is about to be loaded.
    pub loads: Option<PathBuf>,
    pub file: Option<PathBuf>,
    /// A line of `file`.
    pub ran: Option<u32>,
    /// All the lines of `file` that can run.
    pub all: Option<Vec<u32>>,
    /// Names, lines and hits.
    #[serde(default)]
    pub functions: Vec<(String, u32, u64)>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// A thread's hook is in place.
    Start,
    /// A worker has been made, with or without a hook.
    Expect,
    Scripts,
    Lines,
    OpenedFile,
    Unknown,
}

#[derive(Default, Deserialize)]
pub struct Ran {
    pub url: String,
    /// Where its text is kept, if that is not the file at its URL. The name is the text's hash.
    pub source: Option<PathBuf>,
    #[serde(default)]
    pub functions: Vec<Function>,
    #[serde(default)]
    pub whole: bool,
    /// The functions whose text was asked for, in UTF-16 units.
    #[serde(default)]
    pub shown: Vec<Span>,
}

/// The whole records from `offset` on, which it moves past them.
pub fn read(root: &Root, offset: &mut u64) -> Result<Vec<Record>, String> {
    let failed = |error| format!("{LOG} can't be read: {error}");
    let mut file = root.open(LOG, OFlags::RDONLY).map_err(failed)?;
    let size = file.metadata().map_err(failed)?.len();
    let Some(length) = size.checked_sub(*offset).filter(|&length| length <= CAP_MIB << 20) else {
        let shrank = size < std::mem::replace(offset, size);
        return Err(if shrank { format!("{LOG} was cut") } else { over_the_cap() });
    };
    let mut bytes = Vec::new();
    file.seek(SeekFrom::Start(*offset)).map_err(failed)?;
    file.take(length).read_to_end(&mut bytes).map_err(failed)?;
    let whole = bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |last| last + 1);
    *offset += whole as u64;
    let records = serde_json::Deserializer::from_slice(&bytes[..whole]).into_iter();
    records.collect::<Result<_, _>>().map_err(|error| format!("{LOG} is damaged: {error}"))
}

pub fn over_the_cap() -> String {
    format!("its reports are over the cap of {CAP_MIB} MiB")
}
