//! Merges takes into one tracefile.

use std::collections::{BTreeMap, HashSet};
use std::fmt::Write;

use crate::take::Coverage;

#[derive(Default)]
struct Merged<'a> {
    lines: BTreeMap<u32, u64>,
    functions: BTreeMap<(u32, &'a str), u64>,
}

/// Give each take once. Paths are relative to the project's root.
pub fn write<'a>(takes: impl IntoIterator<Item = &'a Coverage>) -> String {
    let mut files = BTreeMap::<_, Merged>::new();
    for file in takes.into_iter().flat_map(Coverage::files) {
        let merged = files.entry(&file.path).or_default();
        for &(line, hits) in &file.lines {
            *merged.lines.entry(line).or_default() += u64::from(hits);
        }
        for function in &file.functions {
            *merged.functions.entry((function.line, &function.name)).or_default() +=
                u64::from(function.hits);
        }
    }
    let mut text = String::new();
    for (path, merged) in files {
        // The format has no way to escape a line break.
        let path = path.to_str().filter(|path| !path.contains(['\n', '\r']));
        if let Some(path) = path.filter(|_| !merged.lines.is_empty()) {
            merged.write(path, &mut text).expect("a string takes any text");
        }
    }
    text
}

impl Merged<'_> {
    fn write(mut self, path: &str, text: &mut String) -> std::fmt::Result {
        writeln!(text, "TN:\nSF:{path}")?;
        // genhtml takes functions on one line for one, and refuses one that its line contradicts.
        let mut functions = BTreeMap::<u32, (&str, u64)>::new();
        for (&(line, name), &hits) in &self.functions {
            let first = functions.entry(line).or_insert((name, 0));
            first.1 = first.1.max(hits);
        }
        let mut names = HashSet::new();
        let mut calls = String::new();
        for (&line, &(name, hits)) in &functions {
            let own = self.lines.entry(line).or_default();
            *own = hits.max(*own);
            let mut name = name.replace(char::is_control, " ");
            if name.starts_with(|first: char| first.is_ascii_digit()) || !names.insert(name.clone())
            {
                name = format!("({name}, line {line})");
            }
            writeln!(text, "FN:{line},{name}")?;
            writeln!(calls, "FNDA:{hits},{name}")?;
        }
        let called = functions.values().filter(|function| function.1 > 0).count();
        writeln!(text, "{calls}FNF:{}\nFNH:{called}", functions.len())?;
        for (line, hits) in &self.lines {
            writeln!(text, "DA:{line},{hits}")?;
        }
        let hit = self.lines.values().filter(|&&hits| hits > 0).count();
        writeln!(text, "LF:{}\nLH:{hit}\nend_of_record", self.lines.len())
    }
}
