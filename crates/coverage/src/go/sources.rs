//! Ties the files that a Go program names to the project's. The image need not have them.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use super::binary::Binary;
use super::counters::Counts;
use super::meta::{Function, Meta};
use crate::origins::Origins;
use crate::take::{FileCoverage, FunctionHits, tidy};
use crate::text::Text;

pub struct Sources {
    pub meta: Meta,
    /// By the program's name for a file. There is no text where the program doesn't fit it.
    files: HashMap<String, Vec<(PathBuf, Option<Text>)>>,
    modules: Modules,
    /// A file of the project's modules that the project lacks, so the build wrote it.
    pub generated: Option<String>,
}

/// The path and the folder of each of the project's modules.
struct Modules(Vec<(String, PathBuf)>);

impl Modules {
    fn of(origins: &Origins) -> Self {
        let module = |file: &PathBuf| {
            let text = String::from_utf8(origins.read(file)?).ok()?;
            let line = text.lines().find_map(|line| line.trim().strip_prefix("module"))?;
            let path = line.split_whitespace().next()?.trim_matches('"');
            Some((path.to_owned(), file.parent()?.to_owned()))
        };
        Self(origins.named("go.mod").iter().filter_map(module).collect())
    }

    /// Where the project would have a package or its file.
    fn places(&self, name: &str) -> Vec<PathBuf> {
        let place = |(module, folder): &(String, PathBuf)| {
            Some(folder.join(Path::new(name).strip_prefix(module).ok()?))
        };
        self.0.iter().filter_map(place).collect()
    }
}

impl Sources {
    pub fn new(meta: Meta, origins: &Origins) -> Self {
        let (modules, mut files, mut generated) = (Modules::of(origins), HashMap::new(), None);
        let main = meta.packages.last().map(|package| &package.module);
        for package in &meta.packages {
            let mut functions = BTreeMap::<&str, Vec<_>>::new();
            package.functions.iter().for_each(|it| functions.entry(&it.file).or_default().push(it));
            let is_known = modules.0.iter().any(|(module, _)| *module == package.module);
            if !is_known && Some(&package.module) != main {
                continue;
            }
            for (name, functions) in functions {
                let fitted = |path: &PathBuf| {
                    let text = String::from_utf8(origins.read(path)?).ok().map(Text::new);
                    Some((path.clone(), text.filter(|text| fits(&functions, text))))
                };
                let mut found = Vec::from_iter(modules.places(name).iter().filter_map(fitted));
                // Without a go.mod, or if the build named its files, only their texts can tell.
                if modules.places(name).is_empty() {
                    let alike = origins.named(name.rsplit('/').next().unwrap_or(name));
                    found.extend(alike.iter().filter_map(fitted).filter(|it| it.1.is_some()));
                }
                if found.is_empty() {
                    generated.get_or_insert(name.to_owned());
                }
                files.insert(name.to_owned(), found);
            }
        }
        Self { meta, files, modules, generated }
    }

    /// Every file of the program, with nothing run.
    pub fn loaded(&self) -> Vec<FileCoverage> {
        let functions = self.meta.packages.iter().flat_map(|package| &package.functions);
        self.cover_each(functions.map(|function| (function, &[][..])), true)
    }

    pub fn cover(&self, counts: &[Counts]) -> Vec<FileCoverage> {
        let each = counts
            .iter()
            .filter_map(|it| Some((self.meta.function(it.package, it.function)?, &*it.blocks)));
        self.cover_each(each, false)
    }

    /// The project's files whose package is in `binary` with no counters, as `-coverpkg` allows.
    pub fn uncounted(&self, binary: &Binary, origins: &Origins) -> Vec<PathBuf> {
        let mut packages = binary.packages();
        for package in self.meta.packages.iter().filter(|it| !it.functions.is_empty()) {
            packages.remove(&package.path);
        }
        let folders = BTreeSet::from_iter(packages.iter().flat_map(|it| self.modules.places(it)));
        let is_there = |file: &&PathBuf| file.parent().is_some_and(|it| folders.contains(it));
        origins.with_extension("go").filter(is_there).cloned().collect()
    }

    fn cover_each<'a>(
        &self,
        functions: impl Iterator<Item = (&'a Function, &'a [u32])>,
        lists_all: bool,
    ) -> Vec<FileCoverage> {
        let mut by_file = BTreeMap::<&str, Vec<_>>::new();
        functions.for_each(|it| by_file.entry(&it.0.file).or_default().push(it));
        let mut files = Vec::new();
        for (name, functions) in by_file {
            files.extend(self.files.get(name).into_iter().flatten().map(
                |(path, text)| match text {
                    Some(text) => cover_file(path, text, &functions, lists_all),
                    None => FileCoverage::whole(path.clone()),
                },
            ));
        }
        files
    }
}

/// A block's first byte stands for it. That is always in the innermost function's own body.
fn cover_file(
    path: &Path,
    text: &Text,
    functions: &[(&Function, &[u32])],
    lists_all: bool,
) -> FileCoverage {
    let mut file = FileCoverage { path: path.into(), ..FileCoverage::default() };
    let (mut lines, mut visible) = (BTreeMap::<u32, u32>::new(), Vec::new());
    for (function, counts) in functions {
        for (index, block) in function.blocks.iter().enumerate() {
            let hits = counts.get(index).copied().unwrap_or(0);
            let first = byte_at(text, block.start).map(|byte| (byte, byte + 1));
            visible.extend(first);
            file.ran.extend(first.filter(|_| hits > 0));
            for line in (block.start.0..=block.end.0).filter(|_| block.statements > 0) {
                lines.entry(line).and_modify(|most| *most = hits.max(*most)).or_insert(hits);
            }
            if index == 0 {
                let name = function.name.clone();
                file.functions.push(FunctionHits { name, line: block.start.0, hits });
            }
        }
    }
    let (ran, visible) = (tidy(file.ran), lists_all.then(|| tidy(visible)));
    FileCoverage { ran, visible, lines: lines.into_iter().collect(), ..file }
}

fn byte_at(text: &Text, (line, column): (u32, u32)) -> Option<u32> {
    let start = text.find(line.checked_sub(1)?, 0)?;
    let byte = start.checked_add(column.checked_sub(1)?)?;
    (byte as usize <= text.content.len() && text.line_at(byte) == line).then_some(byte)
}

/// Whether the program was compiled from this text, as far as its blocks' places tell.
fn fits(functions: &[&Function], text: &Text) -> bool {
    let is_place = |place| byte_at(text, place).is_some_and(|at| !text.is_inside_a_word(at));
    let mut blocks = functions.iter().flat_map(|function| &function.blocks);
    let is_named = |function: &&Function| {
        let name = function.name.rsplit('.').next().unwrap_or_default();
        function.name.starts_with("func.") || text.content.contains(name)
    };
    // These give the lines after them other numbers.
    !["//line ", "/*line "].iter().any(|directive| text.content.contains(directive))
        && blocks.all(|block| is_place(block.start) && is_place(block.end))
        && functions.iter().all(is_named)
}
