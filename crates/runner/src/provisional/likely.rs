//! The test whose result the author of an edit most likely waits for.

use std::path::Path;

use forkspec_model::Result;
use forkspec_plan::{Changes, Criteria, Filtered, Plan, Skip};
use forkspec_select::Selection;

use super::Edit;
use crate::states::Inputs;
use crate::suite::LoadedSuite;

/// Shorter words, such as `app` and `src`, say nothing.
const SHORTEST_WORD: usize = 4;

/// Of those that the edit affects, one that fails, or else one that is named as a changed file is.
/// The nearer to its root the better, since a child may be affected only through its parent.
pub fn test(
    suite: &LoadedSuite,
    filtered: &Filtered,
    index: Option<&Path>,
    Edit { paths, failed, .. }: &Edit,
) -> Result<Option<usize>> {
    let (tree, settings) = (&suite.tree, Inputs::defined(suite)?.for_selection());
    let selection = Selection::open(suite.view(), index, settings, None)?;
    let reasons = selection.decide(|test| filtered.runs(test), || None).0.reasons;
    let changes = Changes { reasons, others: Skip::Unaffected, boot: None };
    let criteria = Criteria { changes: Some(&changes), ..Criteria::default() };
    let nodes = Plan::new(tree, filtered, criteria).nodes(false, |_| 0);

    let stems = paths.iter().filter_map(|path| path.file_stem()?.to_str());
    let edited: Vec<_> = stems.flat_map(words).collect();
    let is_named_alike = |test: usize| {
        let own = &tree.tests()[test];
        let module = Path::new(&own.module).file_stem().and_then(|stem| stem.to_str());
        let names = own.group.iter().chain([&own.name]).map(String::as_str).chain(module);
        names.flat_map(words).any(|word| edited.contains(&word))
    };
    let asked = (0..nodes.len())
        .filter(|&test| nodes[test].runs && !nodes[test].prerequisite && !tree.tests()[test].fails);
    Ok(asked.min_by_key(|&test| {
        (!failed.contains(tree.id(test)), !is_named_alike(test), tree.path(test).len())
    }))
}

/// In lower case, and without a plural's s.
fn words(text: &str) -> impl Iterator<Item = String> {
    let words = text.split(|c: char| !c.is_alphanumeric()).map(str::to_lowercase);
    words
        .map(|word| word.trim_end_matches('s').to_owned())
        .filter(|word| word.len() >= SHORTEST_WORD && word != "index")
}
