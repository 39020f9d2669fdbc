//! A script that V8 ran, and the way from its offsets back to the project's files.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::fragments::{self, Fragment};
use crate::mapping::{MappedFile, Mapping, Point};
use crate::origins::Origins;
use crate::source_map::{Reader, SourceMap};
use crate::take::{FileCoverage, Form, FunctionHits, Span, tidy};
use crate::text::Text;
use crate::v8::{self, Function, Piece};

/// Nobody writes lines that are this long on average.
const LONG_LINE: usize = 120;

pub struct Script {
    text: Text,
    mapping: Mapping,
    outputs: Vec<PathBuf>,
    /// Its bundler may have put a function's constant result in place of a call.
    folds_results: bool,
}

/// One take of a script, in bytes.
struct Run<'a> {
    pieces: Vec<Piece>,
    functions: Vec<(&'a str, Span, u32)>,
    /// Whether its top level ran.
    loaded: bool,
}

impl Script {
    /// `content` is what V8 was given, which a loader may have made from the file at `path`.
    pub fn new(path: &Path, content: &[u8], origins: &Origins, read: Reader) -> Self {
        let mut text = Text::new(String::from_utf8_lossy(content).into_owned());
        let mut own = origins.by_content(content, path);
        let map = SourceMap::of(path, &text.content, read);
        let folds_results = map.as_ref().is_some_and(|m| m.names_its_file && m.sources.len() > 1);
        let (mut mapping, mut outputs) = (Mapping::default(), Vec::new());
        if let Some(map) = map {
            outputs.extend([path.to_owned()].into_iter().chain(map.path.clone()));
            mapping = Mapping::new(map, path, &text, origins, read);
        } else if own.is_empty()
            && let Some(typed) = read(path).and_then(|bytes| String::from_utf8(bytes).ok())
            && is_stripped(&typed, &text.content)
        {
            own = origins.by_content(typed.as_bytes(), path);
            // The script goes on after the file's end, with a comment that names it.
            let padding = " ".repeat(text.units() as usize - typed.encode_utf16().count());
            text = Text::new(typed + &padding);
        }
        if mapping.has_strangers || mapping.parts.is_empty() && mapping.doubtful.is_empty() {
            outputs.clear();
        }
        if own.is_empty() && mapping.parts.is_empty() && mapping.doubtful.is_empty() {
            // A loader may have changed it on its way from a copy.
            let copied = read(path).map(|content| origins.by_content(&content, path));
            let copied = copied.filter(|paths| !paths.is_empty());
            mapping.doubtful = copied.unwrap_or_else(|| origins.by_path(path));
        } else if std::str::from_utf8(content).is_err() {
            mapping.doubtful.extend(own);
        } else if !own.is_empty() {
            mapping.parts.push(MappedFile {
                paths: own,
                points: line_starts(&text),
                visible: None,
            });
        }
        Self { text, mapping, outputs, folds_results }
    }

    /// The script and its map, if the map tells all that they are made from.
    pub fn outputs(&self) -> &[PathBuf] {
        &self.outputs
    }

    /// The project's files that it is made from.
    pub fn sources(&self) -> BTreeSet<PathBuf> {
        let exact = self.mapping.parts.iter().flat_map(|part| &part.paths);
        exact.chain(&self.mapping.doubtful).cloned().collect()
    }

    /// The project's files from which some stretches of its text come. They are in UTF-16 units.
    pub fn sources_of(&self, stretches: &[Span]) -> BTreeSet<PathBuf> {
        let bytes = |&(start, end): &Span| self.text.byte_at(start)..self.text.byte_at(end);
        let is_shown = |part: &&MappedFile| {
            let mut stretches = stretches.iter().map(bytes);
            part.visible.is_none()
                || stretches.any(|shown| part.points.iter().any(|at| shown.contains(&at.generated)))
        };
        let exact = self.mapping.parts.iter().filter(is_shown).flat_map(|part| &part.paths);
        exact.chain(&self.mapping.doubtful).cloned().collect()
    }

    /// What its compiler made of each place in its sources.
    pub fn fragments(&self) -> Vec<Fragment<'_>> {
        fragments::cut(&self.text, &self.mapping)
    }

    /// Differs once a module has come, gone or moved, or one that the build wrote has changed.
    pub fn modules(&self) -> &[u8] {
        &self.mapping.modules
    }

    pub fn text(&self) -> &str {
        &self.text.content
    }

    pub fn is_minified(&self) -> bool {
        self.text.content.len() > self.text.line_count() as usize * LONG_LINE
    }

    /// For a script that is no file of the container.
    pub fn without_outputs(self) -> Self {
        Self { outputs: Vec::new(), ..self }
    }

    /// With `whole`, more may have run than `functions` says.
    pub fn cover(&self, functions: &[Function], whole: bool) -> Vec<FileCoverage> {
        let ends = functions.iter().flat_map(|function| &function.ranges).map(|range| range.end);
        let overruns = ends.max().is_some_and(|end| end > self.text.units());
        let run = self.run(if overruns { &[] } else { functions });
        let mut files: Vec<_> =
            self.mapping.doubtful.iter().cloned().map(FileCoverage::whole).collect();
        let mapped = self.with_folded(&run);
        for part in &self.mapping.parts {
            let ran = match part.visible {
                Some(_) => ran_points(&part.points, &mapped),
                None => v8::ran(&run.pieces),
            };
            let whole = whole || overruns;
            if ran.is_empty() && !run.loaded && !whole {
                continue;
            }
            let file = FileCoverage {
                path: PathBuf::new(),
                whole,
                ran,
                visible: part.visible.clone().filter(|_| run.loaded),
                lines: run.lines(&part.points),
                functions: run.functions(part, &self.text),
                form: match part.visible {
                    Some(_) => {
                        self.outputs.first().cloned().map_or(Form::Unknown, Form::CompiledInto)
                    }
                    None => Form::AsWritten,
                },
            };
            let named = |path: &PathBuf| FileCoverage { path: path.clone(), ..file.clone() };
            files.extend(part.paths.iter().map(named));
        }
        files
    }

    fn run<'a>(&self, functions: &'a [Function]) -> Run<'a> {
        let bytes = |(start, end): Span| (self.text.byte_at(start), self.text.byte_at(end));
        let mut run = Run { pieces: v8::pieces(functions), functions: Vec::new(), loaded: false };
        for piece in &mut run.pieces {
            piece.span = bytes(piece.span);
        }
        for function in functions {
            let Some(range) = function.ranges.first() else { continue };
            if !run.loaded && range.start == 0 && range.end >= self.text.units() {
                run.loaded = true;
            } else {
                let hits = u32::try_from(range.count).unwrap_or(u32::MAX);
                run.functions.push((&function.name, bytes((range.start, range.end)), hits));
            }
        }
        run
    }

    /// What ran, and the functions whose calls a bundler may have worked out ahead.
    fn with_folded(&self, run: &Run) -> Vec<Span> {
        let spans = run.functions.iter().map(|function| function.1);
        let folded = spans.filter(|&span| can_fold(self.text.slice(span), self.folds_results));
        tidy(v8::ran(&run.pieces).into_iter().chain(folded).collect())
    }
}

impl Run<'_> {
    /// A line has the hits of its first code. Lines that didn't run are told once, at the load.
    fn lines(&self, points: &[Point]) -> Vec<(u32, u32)> {
        let mut lines = BTreeMap::new();
        for point in points.iter().filter(|point| point.is_code) {
            let piece = self.pieces.partition_point(|piece| piece.span.1 <= point.generated);
            let piece = self.pieces.get(piece).filter(|piece| piece.span.0 <= point.generated);
            let first = lines.entry(point.line).or_insert((point.original, 0));
            if first.0 == point.original {
                first.1 = piece.map_or(0, |piece| piece.count).max(first.1);
            }
        }
        let lines = lines.into_iter().map(|(line, (_, hits))| (line, hits));
        lines.filter(|line| self.loaded || line.1 > 0).collect()
    }

    fn functions(&self, part: &MappedFile, script: &Text) -> Vec<FunctionHits> {
        let starts: BTreeMap<_, _> = part.points.iter().map(|at| (at.generated, at.line)).collect();
        let hits = |&(name, (start, end), hits): &(&str, Span, u32)| {
            let line = match part.visible {
                // Some compilers mark the name or the bracket, and not the keyword before it.
                Some(_) => *starts.range(start..end.clamp(start, start + 24)).next()?.1,
                None => script.line_at(start),
            };
            let name = if name.is_empty() { "(anonymous)" } else { name };
            // V8 makes these up for a class's fields.
            (!name.starts_with('<')).then(|| FunctionHits { name: name.into(), line, hits })
        };
        self.functions.iter().filter_map(hits).collect()
    }
}

/// The stretches of a source in which every point ran.
fn ran_points(points: &[Point], ran: &[Span]) -> Vec<Span> {
    let (mut spans, mut joins) = (Vec::<Span>::new(), false);
    for point in points {
        let next = ran.partition_point(|span| span.1 <= point.generated);
        let did_run = ran.get(next).is_some_and(|span| span.0 <= point.generated);
        match spans.last_mut() {
            Some(last) if did_run && joins => last.1 = point.original + 1,
            _ if did_run => spans.push((point.original, point.original + 1)),
            _ => {}
        }
        joins = did_run;
    }
    tidy(spans)
}

fn line_starts(text: &Text) -> Vec<Point> {
    let point = |line| {
        let (start, _) = text.line(line).filter(|_| text.is_code(line))?;
        Some(Point { original: start, generated: start, line, is_code: true })
    };
    (1..=text.line_count()).filter_map(point).collect()
}

/// Whether a function does nothing, or returns a name. With `results`, a literal counts too.
fn can_fold(function: &[u8], results: bool) -> bool {
    let Some(text) = str::from_utf8(function).ok().filter(|text| text.len() < 200) else {
        return false;
    };
    let body = text.split_once("=>").or_else(|| text.split_once(')')).map_or(text, |split| split.1);
    let body = body.trim_matches(|c: char| c.is_whitespace() || "{};".contains(c));
    let value = body.strip_prefix("return").unwrap_or(body).trim();
    let is_word = value.chars().all(|c| c.is_alphanumeric() || "_$!".contains(c));
    let is_literal = value.starts_with(['"', '\'']) || value.parse::<f64>().is_ok();
    if is_literal { results } else { is_word }
}

/// Whether Node.js has only put spaces in place of the types, so that every offset still holds.
fn is_stripped(typed: &str, script: &str) -> bool {
    let is_blank = |unit| char::from_u32(u32::from(unit)).is_some_and(char::is_whitespace);
    let mut units = script.encode_utf16();
    let mut kept = |unit| {
        units.next().is_some_and(|now| {
            now == unit || is_blank(now) || [0xfeff, 0x3b, 0x28, 0x29].contains(&now)
        })
    };
    typed.encode_utf16().all(&mut kept)
}
