//! Finds and decodes a script's source map.

use std::path::{Path, PathBuf};

use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use serde::Deserialize;

use crate::Reader;
use crate::location::{beside, decode};

#[derive(Default)]
pub(crate) struct SourceMap {
    /// In the container. None if it is inline.
    pub path: Option<PathBuf>,
    pub sources: Vec<Source>,
    pub segments: Vec<Segment>,
    /// Rollup and webpack name the file that they made, and esbuild doesn't.
    pub names_its_file: bool,
}

pub(crate) struct Source {
    pub name: String,
    pub content: Option<String>,
}

/// Places are a line and a column of UTF-16 units, from 0.
pub(crate) struct Segment {
    pub generated: (u32, u32),
    pub source: usize,
    pub original: (u32, u32),
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Written {
    file: Option<String>,
    source_root: Option<String>,
    sources: Vec<Option<String>>,
    sources_content: Option<Vec<Option<String>>>,
    mappings: String,
    sections: Vec<Section>,
}

#[derive(Deserialize)]
struct Section {
    offset: Offset,
    map: Written,
}

#[derive(Deserialize)]
struct Offset {
    line: u32,
    column: u32,
}

impl SourceMap {
    /// The map that the script's last lines name, or else the one with the script's own name.
    pub fn of(script: &Path, text: &str, read: Reader) -> Option<Self> {
        let comments = text.lines().rev().map(str::trim).filter(|line| !line.is_empty());
        let url = comments.take(4).find_map(|line| line.rsplit_once("//# sourceMappingURL="));
        let url = url.map_or("", |(_, url)| url);
        let (path, bytes) = if let Some(data) = url.strip_prefix("data:") {
            let (_, encoded) = data.split_once(";base64,")?;
            (None, BASE64_STANDARD_NO_PAD.decode(encoded.trim_end_matches('=')).ok()?)
        } else {
            let named = beside(script, &decode(url.split('?').next().unwrap_or_default()));
            let mut own = script.as_os_str().to_owned();
            own.push(".map");
            [named, own.into()].into_iter().find_map(|at| read(&at).map(|map| (Some(at), map)))?
        };
        let written: Written = serde_json::from_slice(&bytes).ok()?;
        let mut map = Self { path, names_its_file: written.file.is_some(), ..Self::default() };
        map.add(written, (0, 0)).map(|()| map)
    }

    fn add(&mut self, written: Written, offset: (u32, u32)) -> Option<()> {
        let (first, count) = (self.sources.len(), written.sources.len());
        let root = written.source_root.filter(|root| !root.is_empty());
        let root = root.map(|root| format!("{}/", root.trim_end_matches('/'))).unwrap_or_default();
        let mut contents = written.sources_content.into_iter().flatten();
        self.sources.extend(written.sources.into_iter().map(|name| Source {
            name: format!("{root}{}", name.unwrap_or_default()),
            content: contents.next().flatten(),
        }));
        let mut fields = [0_u32; 5];
        for (line, segments) in written.mappings.as_bytes().split(|&b| b == b';').enumerate() {
            fields[0] = if line == 0 { offset.1 } else { 0 };
            for segment in segments.split(|&byte| byte == b',') {
                if advance(&mut fields, segment)? >= 4 {
                    self.segments.push(Segment {
                        generated: (offset.0.checked_add(line as u32)?, fields[0]),
                        source: first + Some(fields[1] as usize).filter(|&index| index < count)?,
                        original: (fields[2], fields[3]),
                    });
                }
            }
        }
        let mut sections = written.sections.into_iter();
        sections.try_for_each(|Section { offset, map }| self.add(map, (offset.line, offset.column)))
    }
}

/// Adds a segment's base64 VLQ numbers to the running values, and tells how many it had.
fn advance(fields: &mut [u32; 5], segment: &[u8]) -> Option<usize> {
    let (mut count, mut value, mut shift) = (0, 0_i64, 0);
    for &byte in segment {
        let digit = match byte {
            b'A'..=b'Z' => byte - b'A',
            b'a'..=b'z' => byte - b'a' + 26,
            b'0'..=b'9' => byte - b'0' + 52,
            b'+' => 62,
            b'/' => 63,
            _ => return None,
        };
        value |= i64::from(digit & 31) << shift;
        shift += 5;
        if digit & 32 == 0 {
            let step = if value & 1 == 0 { value >> 1 } else { -(value >> 1) };
            let field = fields.get_mut(count)?;
            *field = u32::try_from(i64::from(*field) + step).ok()?;
            (count, value, shift) = (count + 1, 0, 0);
        } else if shift > 35 {
            return None;
        }
    }
    (shift == 0).then_some(count)
}
