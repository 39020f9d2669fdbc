//! The bytes of a file, from the updates that name it. Each problem continues the file's path.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use forkspec_model::golden::{GoldenContent, GoldenUpdate};
use forkspec_model::{Problem, Result, problem};
use forkspec_secret::files::screenshot;
use forkspec_secret::mask::{Masker, Place};

use super::destination::FileKind;

const CALL: &str = "toMatchAriaSnapshot(";

/// A golden file is committed. With a secret painted over, it would match only while the same
/// secrets are known.
pub fn refuse_secrets(masker: &mut Masker, update: &GoldenUpdate) -> Result<()> {
    let (found, help) = match &update.content {
        GoldenContent::Picture { shown, .. } => (
            shown.iter().find_map(|texts| screenshot::secret_in_view(masker, texts)),
            "cover it: toHaveScreenshot({ mask: [locator] })",
        ),
        GoldenContent::Tree { plain, .. } => {
            let masked = masker.mask(plain, Place::Text);
            let changed = masked.lines().zip(plain.lines()).find(|(masked, own)| masked != own);
            (
                changed.map(|(masked, _)| masked.trim().to_owned()),
                "match a part of the page without it, or write the tree by hand with a pattern there",
            )
        }
    };
    found.map_or(Ok(()), |text| {
        Err(problem!("would show a secret").detail(text).help(help).at(update.location.clone()))
    })
}

/// `frozen` is the file as the tests saw it.
pub fn assemble(frozen: Option<&[u8]>, updates: &[GoldenUpdate]) -> Result<(FileKind, Vec<u8>)> {
    let mut parts = BTreeMap::new();
    for GoldenUpdate { content, location, .. } in updates {
        let (place, own) = match content {
            GoldenContent::Picture { base64, .. } => (None, (FileKind::Picture, base64)),
            GoldenContent::Tree { yaml, inline, .. } => (*inline, (FileKind::Tree, yaml)),
        };
        if *parts.entry(place).or_insert(own) != own {
            return Err(problem!("is given two different contents")
                .at(location.clone())
                .help("give each its own name, such as the test's"));
        }
    }
    match parts.remove(&None) {
        Some((FileKind::Picture, base64)) => BASE64_STANDARD
            .decode(base64)
            .map(|png| (FileKind::Picture, png))
            .map_err(|_| Problem::new("came damaged from the test")),
        Some((kind, yaml)) => Ok((kind, format!("{yaml}\n").into())),
        None => {
            let trees = parts.into_iter().filter_map(|(at, (_, yaml))| Some((at?, &**yaml)));
            let source = frozen.and_then(|bytes| str::from_utf8(bytes).ok());
            let edited = source.and_then(|source| with_trees(source, trees));
            let edited = edited.ok_or_else(|| {
                problem!("has no string just after `{CALL}`").help("remove what stands between")
            })?;
            Ok((FileKind::Module, edited.into()))
        }
    }
}

/// Puts each tree in the place of the matcher's string. The places are in order.
fn with_trees<'a>(
    source: &str,
    trees: impl Iterator<Item = ((usize, usize), &'a str)>,
) -> Option<String> {
    let newline = if source.contains("\r\n") { "\r\n" } else { "\n" };
    let (mut edited, mut done) = (String::new(), 0);
    for ((start, end), yaml) in trees {
        let (before, old) = (source.get(done..start)?, source.get(start..end)?);
        let quote = old.chars().next().filter(|first| "`\"'".contains(*first))?;
        if !old[1..].ends_with(quote) || !before.trim_end().ends_with(CALL) {
            return None;
        }
        let line = source[..start].rsplit('\n').next()?;
        let indent = &line[..line.len() - line.trim_start_matches([' ', '\t']).len()];
        let escaped = yaml.replace('\\', r"\\").replace('`', r"\`").replace("${", r"\${");
        edited.extend([before, "`", newline]);
        escaped.lines().for_each(|line| edited.extend([indent, "  ", line, newline]));
        edited.extend([indent, "`"]);
        done = end;
    }
    Some(edited + &source[done..])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tree(yaml: &str, inline: Option<(usize, usize)>) -> GoldenUpdate {
        let content = GoldenContent::Tree { yaml: yaml.into(), plain: yaml.into(), inline };
        GoldenUpdate { path: String::new(), location: None, content }
    }

    fn edited(source: &str, updates: &[GoldenUpdate]) -> String {
        match assemble(Some(source.as_bytes()), updates) {
            Ok((_, bytes)) => String::from_utf8(bytes).unwrap(),
            Err(problem) => problem.message,
        }
    }

    #[test]
    fn a_pages_text_stays_text_in_a_module() {
        let source = "// é\r\n\ta.toMatchAriaSnapshot('', x); b.toMatchAriaSnapshot(`old`);\r\n";
        let at = |text: &str| source.find(text).map(|start| (start, start + text.len()));
        let updates = [tree("- b", at("`old`")), tree("- `${x}` /\\d/:\n  - a", at("''"))];
        assert_eq!(
            edited(source, &updates),
            "// é\r\n\ta.toMatchAriaSnapshot(`\r\n\t  - \\`\\${x}\\` /\\\\d/:\r\n\t    - a\r\n\t`, x); \
             b.toMatchAriaSnapshot(`\r\n\t  - b\r\n\t`);\r\n"
        );
    }

    #[test]
    fn only_the_matchers_string_is_replaced() {
        let source = "é('a'); toMatchAriaSnapshot('b');";
        let places = (0..40).flat_map(|start| (0..40).map(move |end| (start, end)));
        let fits = |&at: &_| assemble(Some(source.as_bytes()), &[tree("- a", Some(at))]).is_ok();
        let taken: Vec<_> = places.filter(fits).map(|(start, end)| &source[start..end]).collect();
        assert_eq!(taken, ["'b'"]);
    }

    #[test]
    fn tests_that_share_a_file_must_agree() {
        assert_eq!(edited("", &[tree("- a", None), tree("- a", None)]), "- a\n");
        let refused = edited("", &[tree("- a", None), tree("- b", None)]);
        assert_eq!(refused, "is given two different contents");
    }
}
