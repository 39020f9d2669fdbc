//! Maps a report that speaks of lines, as lcov and Python's do.

use std::path::{Path, PathBuf};

use crate::lcov::FileRecord;
use crate::origins::Origins;
use crate::take::{FileCoverage, FunctionHits, tidy};
use crate::text::Text;

/// The project's files behind one file of a report.
pub struct LineMap {
    paths: Vec<PathBuf>,
    /// None unless it is certain that the report speaks of this text.
    text: Option<Text>,
}

impl LineMap {
    /// `content` is what the container has at `path`.
    pub fn new(path: &Path, content: Option<Vec<u8>>, origins: &Origins) -> Self {
        let same = content.as_ref().map(|content| origins.by_content(content, path));
        match same.filter(|paths| !paths.is_empty()) {
            Some(paths) => {
                let text = content.and_then(|content| String::from_utf8(content).ok());
                Self { paths, text: text.map(Text::new) }
            }
            None => Self { paths: origins.by_path(path), text: None },
        }
    }

    /// `lists_all` says that the record has every line that can run, not only those that did.
    pub fn cover(&self, record: &FileRecord, lists_all: bool) -> Vec<FileCoverage> {
        let spans = |least: u64| -> Option<_> {
            let text = self.text.as_ref().filter(|_| !record.doubtful)?;
            let lines = record.lines.iter().filter(|&(_, &hits)| hits >= least);
            lines.map(|(&line, _)| text.line(line)).collect::<Option<_>>().map(tidy)
        };
        let small = |hits: u64| u32::try_from(hits).unwrap_or(u32::MAX);
        let functions = record.functions.iter().map(|function| FunctionHits {
            name: function.name.clone(),
            line: function.line,
            hits: small(function.hits),
        });
        let visible = spans(0);
        let file = FileCoverage {
            whole: visible.is_none(),
            ran: spans(1).unwrap_or_default(),
            visible: visible.filter(|_| lists_all),
            lines: record.lines.iter().map(|(&line, &hits)| (line, small(hits))).collect(),
            functions: functions.collect(),
            ..FileCoverage::default()
        };
        self.paths.iter().map(|path| FileCoverage { path: path.clone(), ..file.clone() }).collect()
    }
}
