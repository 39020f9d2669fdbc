//! A loaded suite, and which of its modules each test is made of.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use forkspec_context::Project;
use forkspec_host::Events;
use forkspec_image::Images;
use forkspec_model::environment::Environment;
use forkspec_model::tree::Tree;
use forkspec_observe::coverage;

use crate::digest::Digest;

#[derive(Clone, Copy)]
pub struct SuiteView<'a> {
    pub project: &'a Project,
    pub environment: &'a Environment,
    pub tree: &'a Tree,
    /// For each module, the project's files that it imports directly.
    pub imports: &'a BTreeMap<String, Vec<String>>,
    pub images: &'a Images,
    pub coverage: &'a coverage::Cache,
    pub events: &'a Events,
}

impl SuiteView<'_> {
    /// The module of a test, or else index.ts, and all that it imports, directly or not.
    pub(super) fn modules(&self, test: Option<usize>) -> BTreeSet<String> {
        let entry = format!("{}/index.ts", self.project.suite());
        let first = test.map_or(&entry, |test| &self.tree.tests()[test].module);
        let (mut found, mut rest) = (BTreeSet::new(), vec![first]);
        while let Some(module) = rest.pop() {
            if found.insert(module.clone()) {
                rest.extend(self.imports.get(module).into_iter().flatten());
            }
        }
        found
    }

    /// For each test, a digest of its ancestors and of the names of their modules and its own.
    pub(super) fn lineages(&self) -> Vec<Digest> {
        let root = Digest::of_value(&self.modules(None));
        let (mut modules, mut lineages) = (HashMap::new(), Vec::<Digest>::new());
        for (index, test) in self.tree.tests().iter().enumerate() {
            let own = modules
                .entry(&test.module)
                .or_insert_with(|| Digest::of_value(&self.modules(Some(index))));
            let above = test.parent.map_or(root, |parent| lineages[parent]);
            // Another module may have set these, through a group.
            let settings = (test.timeout_ms, test.fails);
            lineages.push(Digest::of_value(&(above, self.tree.id(index), *own, settings)));
        }
        lineages
    }
}
