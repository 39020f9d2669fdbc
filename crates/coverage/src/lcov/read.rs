//! Reads tracefiles in every dialect. An entry that makes no sense costs only itself.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// What a report says of one source file. Lines count from 1.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct FileRecord {
    pub path: PathBuf,
    pub lines: BTreeMap<u32, u64>,
    pub functions: Vec<Function>,
    /// Something ran at a place that could not be read.
    pub doubtful: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Function {
    pub name: String,
    pub line: u32,
    pub end: Option<u32>,
    pub hits: u64,
}

#[derive(Default)]
struct Open {
    record: FileRecord,
    /// FNDA may come before its FN.
    calls: Vec<(String, u64)>,
    /// The places given by FNL, by their index.
    places: HashMap<String, (u32, Option<u32>)>,
}

pub fn read(bytes: &[u8]) -> Result<Vec<FileRecord>, String> {
    let bytes = forkspec_host::text::without_mark(bytes);
    let (mut records, mut open) = (Vec::new(), None::<Open>);
    let mut naming = false;
    for (index, raw) in bytes.split(|&byte| byte == b'\n').enumerate() {
        let raw = raw.strip_suffix(b"\r").unwrap_or(raw);
        let line = String::from_utf8_lossy(raw.trim_ascii());
        let is_tag = |tag: &str| !tag.is_empty() && tag.bytes().all(|b| b.is_ascii_uppercase());
        let entry = line.split_once(':').filter(|(tag, _)| is_tag(tag));
        match (entry, &mut open) {
            (Some(("SF" | "KF", _)), _) => {
                let path = OsStr::from_bytes(&raw.trim_ascii_start()[3..]).into();
                let record = FileRecord { path, ..FileRecord::default() };
                records.extend(open.replace(Open { record, ..Open::default() }).map(Open::close));
            }
            (None, _) if line == "end_of_record" => records.extend(open.take().map(Open::close)),
            (Some((tag, value)), Some(open)) => open.add(tag, value),
            (Some(("DA" | "FNDA", _)), None) => {
                return Err(format!(
                    "line {} has hits, but no SF line names their file",
                    index + 1
                ));
            }
            _ if line.is_empty() || line.starts_with('#') || entry.is_some() => {}
            // Tools write a line break in a file's name as it is.
            (_, Some(open)) if naming => {
                let path = open.record.path.as_mut_os_string();
                path.push("\n");
                path.push(OsStr::from_bytes(raw));
            }
            (_, Some(open)) => open.record.doubtful = true,
            (_, None) => return Err(format!("line {} is neither lcov nor V8's JSON", index + 1)),
        }
        naming = entry.map_or(naming, |(tag, _)| tag == "SF");
    }
    match open {
        Some(_) => Err("it is cut short: its last record has no end_of_record".into()),
        None => Ok(records),
    }
}

impl Open {
    fn add(&mut self, tag: &str, value: &str) {
        let (first, rest) = value.split_once(',').unwrap_or((value, ""));
        let (second, name) = rest.split_once(',').unwrap_or((rest, ""));
        match tag {
            "DA" => match (line(first), hits(second)) {
                (Some(line), Some(hits)) => {
                    let sum = self.record.lines.entry(line).or_default();
                    *sum = sum.saturating_add(hits);
                }
                // Compilers put code of their own at lines 0 and below.
                (None, _) if first.trim().parse::<i64>().is_ok_and(|line| line <= 0) => {}
                _ => self.record.doubtful = true,
            },
            "FN" => {
                // A name may have commas, but doesn't begin with a number and a comma.
                let has_end = !name.is_empty() && second.parse::<i64>().is_ok();
                let (name, end) = if has_end { (name, line(second)) } else { (rest, None) };
                let function = |line| Function { name: name.into(), line, end, hits: 0 };
                self.record.functions.extend(line(first).map(function));
            }
            "FNDA" => self.calls.push((rest.into(), hits(first).unwrap_or(1))),
            "FNL" => self.places.extend(line(second).map(|at| (first.into(), (at, line(name))))),
            "FNA" => {
                let hits = hits(second).unwrap_or(1);
                let function = |&(line, end)| Function { name: name.into(), line, end, hits };
                self.record.functions.extend(self.places.get(first).map(function));
            }
            _ => {}
        }
    }

    /// Functions that share a name get its hits in their order.
    fn close(mut self) -> FileRecord {
        let mut named = HashMap::<String, Vec<usize>>::new();
        for (index, function) in self.record.functions.iter().enumerate().rev() {
            named.entry(function.name.clone()).or_default().push(index);
        }
        for (name, hits) in self.calls {
            let Some(left) = named.get_mut(&name) else { continue };
            let function = &mut self.record.functions[left[left.len() - 1]];
            function.hits = function.hits.saturating_add(hits);
            left.truncate(left.len().max(2) - 1);
        }
        self.record
    }
}

fn line(text: &str) -> Option<u32> {
    text.trim().parse().ok().filter(|&line| line > 0)
}

/// A negative count is one that has overflowed, so it did run.
fn hits(text: &str) -> Option<u64> {
    let count = text.trim().parse::<f64>().ok().filter(|count| !count.is_nan())?;
    Some(count.abs().ceil() as u64)
}
