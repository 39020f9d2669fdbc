//! `--changed-only`: the tests whose own file, imports or golden files differ from the branch's base.

use std::collections::HashSet;
use std::path::Path;

use forkspec_host::{Caller, Repository};
use forkspec_model::Result;

use super::index_file::IndexFile;
use super::suite::SuiteView;
use crate::decide::needing_outside;

/// For each test, which of its modules differs, or else which real host it needs.
pub fn changed_modules(suite: SuiteView, index: Option<&Path>) -> Vec<Option<String>> {
    let changed = compare(suite).unwrap_or_else(|problem| {
        suite.events.warn(problem.within("--changed-only selects every test"));
        vec![Some("the branch's base is not known".into()); suite.tree.tests().len()]
    });
    if suite.environment.allowed_hosts.is_empty() {
        return changed;
    }
    let known = IndexFile::open(suite.project.root(), index, false, suite.events).known();
    let ids = || (0..changed.len()).map(|test| suite.tree.id(test));
    let outside = needing_outside(ids(), &known.unwrap_or_default())
        .unwrap_or_else(|_| vec![Some("the index is damaged".into()); changed.len()]);
    changed.into_iter().zip(outside).map(|(changed, outside)| changed.or(outside)).collect()
}

/// A file that git doesn't track, or ignores, differs. A submodule's files are judged by the
/// submodule as a whole.
fn compare(suite: SuiteView) -> Result<Vec<Option<String>>> {
    let repository = Repository::new(suite.project.root(), Caller::find());
    let base = repository.merge_base()?;
    let names = |args: &[&str]| -> Result<HashSet<Vec<u8>>> {
        Ok(repository.git(args)?.split(|byte| *byte == 0).map(Vec::from).collect())
    };
    let tracked = names(&["ls-tree", "-r", "-z", "--name-only", &base])?;
    let changed = names(&["diff", "-z", "--name-only", "--no-renames", "--relative", &base, "--"])?;
    let differs = |module: &String| {
        let folders = module.match_indices('/').map(|(end, _)| &module[..end]);
        let mut paths = folders.chain([module.as_str()]).map(str::as_bytes);
        !paths.any(|path| tracked.contains(path) && !changed.contains(path))
    };
    let mut touched = names(&["ls-files", "-z", "--others", "--exclude-standard"])?;
    touched.extend(changed.iter().cloned());
    let golden_file = |module: &str| {
        let folder = format!("{module}-snapshots/");
        let first = touched.iter().filter(|path| path.starts_with(folder.as_bytes())).min()?;
        Some(String::from_utf8_lossy(first).into_owned())
    };
    Ok(Vec::from_iter(suite.tree.tests().iter().enumerate().map(|(index, test)| {
        let found =
            [test.module.clone()].into_iter().chain(suite.modules(Some(index))).find(differs);
        let found = found.or_else(|| golden_file(&test.module));
        found.map(|file| format!("{file} differs from the branch's base"))
    })))
}
