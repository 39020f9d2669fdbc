//! Cuts compiled code into the pieces that each place in a source gave rise to.
//!
//! A piece is reduced to what an edit elsewhere leaves alone. Layout, comments and brackets go, and
//! so do short names, which a minifier deals out afresh in every build.

use std::path::Path;

use crate::mapping::Mapping;
use crate::text::Text;

const LONGEST_MINIFIED_NAME: usize = 3;
/// A longer stretch with no place in it is a package's code.
const LONGEST_TEMPLATE: usize = 2048;

pub struct Fragment<'a> {
    /// A project file, and a byte of it. None for code that the map doesn't lead back to one.
    pub origin: Option<(&'a Path, u32)>,
    pub code: Vec<u8>,
}

/// Where a stretch of the script is from.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Source<'a> {
    Unknown,
    /// Its turn among the pieces of packages and the like.
    Foreign(usize),
    Project(&'a Path, u32),
}

/// In the order of the script. Packages' code comes last and in its own order, since a minifier
/// moves a function to the place of its only call.
pub(crate) fn cut<'a>(script: &Text, mapping: &'a Mapping) -> Vec<Fragment<'a>> {
    let mut starts = vec![(0, Source::Unknown)];
    starts.extend(mapping.foreign.iter().zip(0..).map(|(&at, turn)| (at, Source::Foreign(turn))));
    for part in mapping.parts.iter().filter(|part| part.visible.is_some()) {
        let Some(path) = part.paths.first() else { continue };
        let points = part.points.iter();
        starts.extend(points.map(|at| (at.generated, Source::Project(path, at.original))));
    }
    starts.sort_unstable();
    let ends = starts[1..].iter().map(|start| start.0).chain([script.content.len() as u32]);
    let mut fragments = Vec::with_capacity(starts.len());
    let mut foreign = vec![Vec::new(); mapping.foreign.len()];
    for (&(start, source), end) in starts.iter().zip(ends) {
        let (mut code, mut strays) = (Vec::new(), Vec::new());
        // A place in a map speaks only for the rest of its line.
        let mut is_mapped = source != Source::Unknown;
        let mut rest = script.slice((start, end));
        while !rest.is_empty() {
            let (kind, length) = next_token(rest);
            let token;
            (token, rest) = rest.split_at(length.min(rest.len()));
            match (kind, is_mapped) {
                (Token::LineEnd, _) => is_mapped = false,
                (Token::Value, false) => strays.extend(token.iter().chain(b" ")),
                (Token::Value | Token::Other, true) => code.extend(token.iter().chain(b" ")),
                (Token::ShortName, true) => code.push(b'_'),
                _ => {}
            }
        }
        match source {
            Source::Project(path, at) => {
                fragments.push(Fragment { origin: Some((path, at)), code })
            }
            Source::Foreign(turn) => foreign[turn] = code,
            Source::Unknown => {}
        }
        fragments.extend((!strays.is_empty()).then_some(Fragment { origin: None, code: strays }));
    }
    fragments.push(Fragment { origin: None, code: foreign.concat() });
    fragments
}

enum Token {
    Value,
    ShortName,
    LineEnd,
    Layout,
    Other,
}

/// Its kind and its length, which may reach past the end.
fn next_token(code: &[u8]) -> (Token, usize) {
    let find = |end: &[u8]| code.windows(end.len()).position(|at| at == end);
    let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || b"_$".contains(byte) || *byte > 127;
    match code {
        [b'\n', ..] => (Token::LineEnd, 1),
        [b'/', b'/', ..] => (Token::Layout, find(b"\n").unwrap_or(code.len())),
        [b'/', b'*', ..] => (Token::Layout, find(b"*/").map_or(code.len(), |end| end + 2)),
        [quote @ (b'"' | b'\'' | b'`'), ..] => (Token::Value, quoted(code, *quote)),
        // A template goes on after the value in it.
        [b'}', ..] if is_in_template(code) => (Token::Value, quoted(code, b'`')),
        [first, ..] if first.is_ascii_whitespace() || b"(){},;".contains(first) => {
            (Token::Layout, 1)
        }
        [first, ..] if is_word(first) => {
            let word = &code[..code.iter().take_while(|byte| is_word(byte)).count()];
            let kind = match word {
                [b'0'..=b'9', ..] | b"true" | b"false" | b"null" => Token::Value,
                _ if word.len() <= LONGEST_MINIFIED_NAME => Token::ShortName,
                _ => Token::Other,
            };
            (kind, word.len())
        }
        _ => (Token::Other, 1),
    }
}

fn is_in_template(code: &[u8]) -> bool {
    let has_lone_tick = || code.iter().filter(|&&byte| byte == b'`').count() == 1;
    code.len() <= LONGEST_TEMPLATE && (code.ends_with(b"${") || has_lone_tick())
}

fn quoted(code: &[u8], quote: u8) -> usize {
    let mut at = 1;
    while let Some(&byte) = code.get(at).filter(|&&byte| byte != quote) {
        at += if byte == b'\\' { 2 } else { 1 };
    }
    at + 1
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn values(code: String) -> Vec<u8> {
        let mapping = Mapping::default();
        cut(&Text::new(code), &mapping).into_iter().flat_map(|fragment| fragment.code).collect()
    }

    proptest! {
        #[test]
        fn any_text_is_cut_and_comments_make_no_difference(
            junk in "[a1é'\"`\\\\/*${} \n]{0,20}",
            words in prop::collection::vec(prop::sample::select(&["a", "12", "'//'", "true", "+", "("][..]), 0..9),
        ) {
            values(junk);
            prop_assert_eq!(values(words.join(" ")), values(words.join(" /* 1 ' */\n// 2\n")));
        }
    }
}
