//! Ties the sources of a map to the project's files, where the map can be believed.

use std::path::{Path, PathBuf};

use crate::location::{beside, path_of_url};
use crate::origins::Origins;
use crate::source_map::{MapSource, Reader, Segment, SourceMap};
use crate::take::Span;
use crate::text::Text;

/// A project file, and where the script has code from it.
pub(crate) struct MappedFile {
    pub paths: Vec<PathBuf>,
    /// In the order of the project's file.
    pub points: Vec<Point>,
    /// None for a script that is the file itself.
    pub visible: Option<Vec<Span>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Point {
    /// A byte of the project's file.
    pub original: u32,
    /// A byte of the script.
    pub generated: u32,
    pub line: u32,
    /// Whether its line belongs in a report.
    pub is_code: bool,
}

#[derive(Default)]
pub(crate) struct Mapping {
    pub parts: Vec<MappedFile>,
    pub doubtful: Vec<PathBuf>,
    /// Some source is neither the project's nor a package's, and its text is not known.
    pub has_strangers: bool,
    /// The bytes of the script at which code from any other source begins, in the sources' order.
    pub foreign: Vec<u32>,
    /// The name of each source, or the text of one that a build may have written.
    pub modules: Vec<u8>,
}

impl Mapping {
    pub fn new(map: SourceMap, at: &Path, script: &Text, origins: &Origins, read: Reader) -> Self {
        let mut segments: Vec<Vec<&Segment>> = vec![Vec::new(); map.sources.len()];
        for segment in &map.segments {
            segments[segment.source].push(segment);
        }
        let mut mapping = Self::default();
        for (MapSource { name, content }, segments) in map.sources.into_iter().zip(segments) {
            let named = path_of_url(&name);
            let path = beside(map.path.as_deref().unwrap_or(at), &named);
            let is_package = name.contains("node_modules/");
            let is_given = content.is_some();
            let content = content.map(String::into_bytes).or_else(|| read(&path));
            let same = content.as_ref().map(|content| origins.by_content(content, &path));
            let same = same.filter(|same| !same.is_empty());
            let is_known = same.is_some() || is_package || is_bundlers_own(&name);
            let made = content.as_deref().filter(|_| !is_known);
            // A bundler may give its own modules other names in each build.
            let label = if same.is_none() && is_bundlers_own(&name) { "" } else { &name };
            mapping.modules.extend(made.unwrap_or(label.as_bytes()).iter().chain(b"\0"));
            if same.is_none() && (is_known || made.is_some()) {
                let mut segments = segments.clone();
                segments.sort_by_key(|segment| segment.original);
                let starts = segments.iter().map(|at| script.find(at.generated.0, at.generated.1));
                // Turbopack has places in the middle of an action's id.
                let is_cut = |at: u32| {
                    at > 0 && [at - 1, at].iter().all(|&it| script.byte(it).is_ascii_alphanumeric())
                };
                mapping.foreign.extend(starts.flatten().filter(|&at| !is_cut(at)));
            }
            let (paths, content) = match same {
                Some(same) => (same, content),
                None if is_known => continue,
                None => {
                    let mut alike = origins.by_path(&path);
                    if alike.is_empty() {
                        alike = origins.by_path(&named);
                    }
                    mapping.has_strangers |= alike.is_empty() && content.is_none();
                    let only = (content.is_none() && alike.len() == 1).then(|| &alike[0]);
                    let content = only.and_then(|path| origins.read(path));
                    (alike, content)
                }
            };
            let text = content.and_then(|content| String::from_utf8(content).ok()).map(Text::new);
            match text.and_then(|text| Some((points(&segments, script, &text, is_given)?, text))) {
                Some((points, text)) => {
                    let visible = Some(visible(&points, &text));
                    mapping.parts.push(MappedFile { paths, points, visible });
                }
                None => mapping.doubtful.extend(paths),
            }
        }
        mapping
    }
}

fn is_bundlers_own(name: &str) -> bool {
    let marks = ["\0", "/webpack/", "/external ", "<", "vite/", "commonjsHelpers"];
    marks.iter().any(|mark| name.contains(mark)) && !name.contains("/src/")
}

/// None if the map is for another script or another source: its places then miss the tokens.
fn points(
    segments: &[&Segment],
    script: &Text,
    source: &Text,
    is_given: bool,
) -> Option<Vec<Point>> {
    // Tools disagree on whether these end a line.
    if source.content.contains(['\u{2028}', '\u{2029}']) {
        return None;
    }
    let mut points = Vec::with_capacity(segments.len());
    for Segment { generated, original, .. } in segments {
        let (line, original) = (original.0.checked_add(1)?, source.find(original.0, original.1)?);
        let generated = script.find(generated.0, generated.1)?;
        points.push(Point { original, generated, line, is_code: source.is_code(line) });
    }
    let count = |test: &dyn Fn(&Point) -> bool| points.iter().filter(|point| test(point)).count();
    let astray =
        count(&|at| script.is_inside_a_word(at.generated) || source.is_inside_a_word(at.original));
    let alike = count(&|at| script.byte(at.generated) == source.byte(at.original));
    let fits = astray * 20 <= points.len() && (is_given || alike * 2 >= points.len());
    points.sort_unstable();
    fits.then_some(points)
}

/// Neighbouring points are joined unless a function's body may begin or end between them.
fn visible(points: &[Point], source: &Text) -> Vec<Span> {
    let mut spans = Vec::<Span>::new();
    for &Point { original, .. } in points {
        match spans.last_mut() {
            Some(last) if !source.slice((last.1, original)).iter().any(|b| b"{}>)".contains(b)) => {
                last.1 = original + 1
            }
            _ => spans.push((original, original + 1)),
        }
    }
    spans
}
