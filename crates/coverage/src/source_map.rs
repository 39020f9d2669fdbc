//! Finds and decodes a script's source map.

use std::path::{Path, PathBuf};

use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use oxc_sourcemap::JSONSourceMap;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::location::{beside, decode};

/// Gives the content of a file in the service's container.
pub type Reader<'a> = &'a dyn Fn(&Path) -> Option<Vec<u8>>;

#[derive(Default)]
pub(crate) struct SourceMap {
    /// In the container. None if it is inline.
    pub path: Option<PathBuf>,
    pub sources: Vec<MapSource>,
    pub segments: Vec<Segment>,
    /// Rollup and webpack name the file that they made, and esbuild doesn't.
    pub names_its_file: bool,
}

pub(crate) struct MapSource {
    pub name: String,
    pub content: Option<String>,
}

/// Places are a line and a column of UTF-16 units, from 0.
pub(crate) struct Segment {
    pub generated: (u32, u32),
    pub source: usize,
    pub original: (u32, u32),
}

/// The library takes neither an index map's sections nor a source without a name.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct MapJson {
    file: Option<String>,
    source_root: Option<String>,
    sources: Vec<Option<String>>,
    sources_content: Option<Vec<Option<String>>>,
    names: Option<Vec<IgnoredAny>>,
    mappings: String,
    sections: Vec<Section>,
}

#[derive(Deserialize)]
struct Section {
    offset: Offset,
    map: MapJson,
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
        let written: MapJson = serde_json::from_slice(&bytes).ok()?;
        let mut map = Self { path, names_its_file: written.file.is_some(), ..Self::default() };
        map.add(written, (0, 0)).map(|()| map)
    }

    fn add(&mut self, written: MapJson, offset: (u32, u32)) -> Option<()> {
        let (first, count) = (self.sources.len(), written.sources.len());
        let root = written.source_root.filter(|root| !root.is_empty());
        let root = root.map(|root| format!("{}/", root.trim_end_matches('/'))).unwrap_or_default();
        let mut contents = written.sources_content.into_iter().flatten();
        self.sources.extend(written.sources.into_iter().map(|name| MapSource {
            name: format!("{root}{}", name.unwrap_or_default()),
            content: contents.next().flatten(),
        }));
        // It would read any other byte as a digit.
        let is_valid = |byte: u8| byte.is_ascii_alphanumeric() || b"+/,;".contains(&byte);
        let decoded = oxc_sourcemap::SourceMap::from_json(JSONSourceMap {
            version: 3,
            mappings: Some(written.mappings).filter(|text| text.bytes().all(is_valid))?,
            sources: vec![String::new(); count],
            names: vec![String::new(); written.names.map_or(0, |names| names.len())],
            file: None,
            source_root: None,
            sources_content: None,
            debug_id: None,
            x_google_ignore_list: None,
        });
        for token in decoded.ok()?.get_tokens() {
            let Some(source) = token.get_source_id() else { continue };
            let line = token.get_dst_line();
            let column = token.get_dst_col().checked_add(if line == 0 { offset.1 } else { 0 })?;
            self.segments.push(Segment {
                generated: (offset.0.checked_add(line)?, column),
                source: first + source as usize,
                original: (token.get_src_line(), token.get_src_col()),
            });
        }
        let mut sections = written.sections.into_iter();
        sections.try_for_each(|Section { offset, map }| self.add(map, (offset.line, offset.column)))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn decoded(map: &Value) -> Option<SourceMap> {
        SourceMap::of("/out.js".as_ref(), "", &|_| Some(map.to_string().into()))
    }

    #[test]
    fn a_section_moves_its_lines_and_the_columns_of_its_first() {
        let first = json!({ "sources": [null], "names": ["a"], "mappings": "AAAAA,E" });
        let second = json!({ "sourceRoot": "src/", "sources": ["b"], "mappings": "CACE;EACD" });
        let map = decoded(&json!({ "sections": [
            { "offset": { "line": 0, "column": 0 }, "map": first },
            { "offset": { "line": 3, "column": 10 }, "map": second },
        ] }))
        .unwrap();
        assert_eq!(Vec::from_iter(map.sources.iter().map(|it| &*it.name)), ["", "src/b"]);
        let found =
            Vec::from_iter(map.segments.iter().map(|it| (it.generated, it.source, it.original)));
        assert_eq!(found, [((0, 0), 0, (0, 0)), ((3, 11), 1, (1, 2)), ((4, 2), 1, (2, 1))]);
    }

    #[test]
    fn a_damaged_map_is_none() {
        for mappings in ["ACAA", "AADA", "AAAg", "AAAg!A"] {
            let map = json!({ "sources": ["a"], "mappings": mappings });
            assert!(decoded(&map).is_none(), "{mappings}");
        }
    }
}
