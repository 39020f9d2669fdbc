//! `--changed-only`: the tests whose own file or imports differ from the branch's base.

use std::collections::HashSet;

use forkspec_host::{Caller, Repository};
use forkspec_model::Result;
use forkspec_model::run::{PlannedTest, RunEvent};

use super::{UNCHANGED, imports, keep};
use crate::run::Loaded;

pub fn keep_changed(loaded: &Loaded, plan: &mut [PlannedTest]) {
    let reasons = match unchanged_files(loaded) {
        Ok(unchanged) => Vec::from_iter(loaded.tree.tests().iter().map(|test| {
            let mut modules =
                [&*test.module].into_iter().chain(imports::closure(loaded, &test.module));
            let changed = modules.find(|module| !unchanged.contains(module.as_bytes()));
            changed.map(|module| format!("{module} differs from the branch's base"))
        })),
        Err(problem) => {
            let warning = problem.within("--changed-only selects every test");
            loaded.workshop.events.send(RunEvent::Warning(warning));
            vec![Some("the branch's base is not known".into()); plan.len()]
        }
    };
    keep(plan, reasons, UNCHANGED);
}

/// A file that git doesn't track, or ignores, is not among these. A submodule's files are judged
/// by the submodule as a whole.
fn unchanged_files(loaded: &Loaded) -> Result<HashSet<Vec<u8>>> {
    let repository = Repository::new(&loaded.source.root, Caller::find());
    let base = repository.merge_base()?;
    let names = |args: &[&str]| -> Result<HashSet<Vec<u8>>> {
        Ok(repository.git(args)?.split(|byte| *byte == 0).map(Vec::from).collect())
    };
    let tracked = names(&["ls-tree", "-r", "-z", "--name-only", &base])?;
    let changed = names(&["diff", "-z", "--name-only", "--no-renames", "--relative", &base, "--"])?;
    let is_unchanged = |module: &&String| {
        let folders = module.match_indices('/').map(|(end, _)| &module[..end]);
        let mut paths = folders.chain([module.as_str()]).map(str::as_bytes);
        paths.any(|path| tracked.contains(path) && !changed.contains(path))
    };
    let tests = loaded.tree.tests().iter().map(|test| &test.module);
    let modules = loaded.imports.keys().chain(loaded.imports.values().flatten()).chain(tests);
    Ok(modules.filter(is_unchanged).map(|module| module.clone().into_bytes()).collect())
}
