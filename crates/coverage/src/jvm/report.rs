//! What the agent keeps for a JVM: a list of the classes that it has loaded, and a byte for each
//! class and method, which is set as that loads or runs.
//!
//! A line of the list has these, between tabs: the place of the class's byte, the class, its
//! source's name, and then `name:line,line` for each method. Their bytes follow the class's.

use super::sources::{Source, Sources};
use crate::take::{FileCoverage, FunctionHits, tidy};
use crate::text::Text;

/// Stands for all the methods of a class that the agent couldn't rewrite.
const UNCOUNTED: &str = "?";

pub struct Report<'a>(Vec<LoadedClass<'a>>);

struct LoadedClass<'a> {
    first: usize,
    name: &'a str,
    file: &'a str,
    methods: Vec<&'a str>,
}

/// What ran since the bytes were last cleared.
#[derive(Debug, Default)]
pub struct Ran {
    pub files: Vec<FileCoverage>,
    /// A class of the project's that doesn't name its source.
    pub stripped: Option<String>,
}

impl<'a> Report<'a> {
    /// A last line that isn't complete is left for later. None if it is damaged.
    pub fn read(list: &'a str) -> Option<Self> {
        let class = |line: &'a str| {
            let mut fields = line.split('\t');
            let first = fields.next()?.parse::<u32>().ok()? as usize;
            let (name, file) = (fields.next()?, fields.next()?);
            Some(LoadedClass { first, name, file, methods: fields.collect() })
        };
        let lines = list.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n'));
        lines.map(class).collect::<Option<_>>().map(Self)
    }

    /// How many bytes it describes. The first is set if the agent has failed.
    pub fn length(&self) -> usize {
        self.0.iter().map(|class| class.first + 1 + class.methods.len()).max().unwrap_or(1)
    }

    /// `hits` has [`Self::length`] bytes.
    pub fn cover(&self, hits: &[u8], sources: &Sources) -> Ran {
        let mut ran = Ran::default();
        for class in &self.0 {
            let hits = &hits[class.first..=class.first + class.methods.len()];
            if hits.iter().all(|&hit| hit == 0) {
                continue;
            }
            let outermost = class.name.rsplit('/').next().and_then(|it| it.split('$').next());
            let usual = format!("{}.java", outermost.unwrap_or_default());
            if class.file.is_empty() && !sources.of(class.name, &usual).is_empty() {
                ran.stripped = Some(class.name.replace('/', "."));
            }
            ran.files.extend(sources.of(class.name, class.file).iter().map(|source| {
                let whole = || FileCoverage::whole(source.path.clone());
                class.cover(source, &hits[1..]).unwrap_or_else(whole)
            }));
        }
        ran
    }
}

impl LoadedClass<'_> {
    /// None if the file must count whole. All lines of a method that began stand for it.
    fn cover(&self, source: &Source, hits: &[u8]) -> Option<FileCoverage> {
        let text = source.text.as_ref().filter(|_| self.methods != [UNCOUNTED])?;
        let mut file = FileCoverage { path: source.path.clone(), ..FileCoverage::default() };
        for (method, &hit) in self.methods.iter().zip(hits) {
            let (name, lines) = method.rsplit_once(':')?;
            let lines = lines.split(',').map(|line| line.parse().ok().filter(|&it| fits(text, it)));
            let lines: Vec<u32> = lines.collect::<Option<_>>()?;
            if hit != 0 {
                file.ran.extend(lines.iter().filter_map(|&line| text.line(line)));
            }
            let (line, hits) = (*lines.first()?, hit.min(1).into());
            file.lines.push((line, hits));
            file.functions.push(FunctionHits { name: name.into(), line, hits });
        }
        Some(FileCoverage { ran: tidy(file.ran), ..file })
    }
}

/// A build that formats or rewrites its sources moves code to lines where the project has none.
/// What the compiler makes up may be given the first line.
fn fits(text: &Text, line: u32) -> bool {
    text.line(line).map(|span| text.slice(span)).is_some_and(|code| {
        let is_comment = code.starts_with(b"//") || code.starts_with(b"/**") || code == b"*/";
        line == 1 || !code.is_empty() && !is_comment
    })
}
