//! Which of the suite's modules a test is made of.

use std::collections::{BTreeSet, HashMap};

use forkspec_model::run::PlannedTest;
use forkspec_select::Digest;

use crate::run::Loaded;

/// A module, and all that it imports, directly or not.
pub fn closure<'a>(loaded: &'a Loaded, module: &'a str) -> BTreeSet<&'a str> {
    let (mut found, mut rest) = (BTreeSet::new(), vec![module]);
    while let Some(module) = rest.pop() {
        if found.insert(module) {
            rest.extend(loaded.imports.get(module).into_iter().flatten().map(String::as_str));
        }
    }
    found
}

pub fn entry(loaded: &Loaded) -> String {
    format!("{}/index.ts", loaded.source.suite)
}

/// For each test, a digest of its ancestors and of the names of their modules and its own.
pub fn lineages(loaded: &Loaded, plan: &[PlannedTest]) -> Vec<Digest> {
    let root = Digest::of_value(&closure(loaded, &entry(loaded)));
    let (mut modules, mut lineages) = (HashMap::new(), Vec::<Digest>::new());
    for (test, planned) in loaded.tree.tests().iter().zip(plan) {
        let own = modules
            .entry(&test.module)
            .or_insert_with(|| Digest::of_value(&closure(loaded, &test.module)));
        let above = test.parent.map_or(root, |parent| lineages[parent]);
        // Another module may have set these, through a group.
        let settings = (test.timeout_ms, test.fails);
        lineages.push(Digest::of_value(&(above, &planned.id, *own, settings)));
    }
    lineages
}
