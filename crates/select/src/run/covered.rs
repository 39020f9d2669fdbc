//! A run's coverage, for people: merged lcov, and which tests ran which code.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use forkspec_host::Caller;
use forkspec_model::run::{CoveredFile, CoveredFunction};
use forkspec_model::{Annotate, Context, Problem, Result};
use forkspec_observe::Footprint;

use super::suite::SuiteView;
use crate::present::Present;

const MERGED: &str = "lcov.info";

/// By the test, or none for the boot.
pub type Takes = BTreeMap<Option<usize>, Arc<Footprint>>;

type Owners = BTreeSet<Option<usize>>;

pub fn by_file(takes: &Takes, suite: SuiteView, present: &dyn Present) -> Vec<CoveredFile> {
    let mut files = BTreeMap::<&Path, (Owners, BTreeMap<u32, Owners>)>::new();
    for (owner, footprint) in takes {
        for file in footprint.coverage.files() {
            let (owners, functions) = files.entry(&file.path).or_default();
            owners.insert(*owner);
            let outline = present.outline(&file.path).filter(|_| !file.whole);
            for function in outline.iter().flat_map(|outline| outline.ran_in(file)) {
                functions.entry(function).or_default().insert(*owner);
            }
        }
    }
    let split = |owners: &Owners| {
        let ids = owners.iter().flatten().map(|&test| suite.tree.id(test).to_owned());
        (owners.contains(&None), ids.collect())
    };
    let file = |(path, (owners, mut ran)): (&Path, (Owners, BTreeMap<u32, Owners>))| {
        let outline = present.outline(path);
        let all = outline.iter().flat_map(|outline| outline.functions.iter().zip(0..));
        let mut functions: Vec<_> = Vec::from_iter(all.map(|(function, index)| {
            let (boot, tests) = split(&ran.remove(&index).unwrap_or_default());
            let name = function.name.clone().unwrap_or_default();
            CoveredFunction { name, line: function.line, boot, tests }
        }));
        functions.sort_by_key(|function| function.line);
        let (boot, tests) = split(&owners);
        CoveredFile { path: path.to_string_lossy().into(), boot, tests, functions }
    };
    files.into_iter().map(file).collect()
}

pub fn write(takes: &Takes, suite: SuiteView, folder: &Path) -> Result<()> {
    let coverages = takes.values().map(|footprint| &footprint.coverage);
    let lcov = forkspec_coverage::lcov::write(coverages);
    if suite.environment.services.iter().all(|service| service.coverage.is_empty()) {
        let problem = Problem::new("--coverage: no service has a `coverage` setting")
            .help("give one an adapter from forkspec/coverage, as in `coverage: node()`");
        suite.events.warn(problem);
    }
    write_coverage(folder, &lcov)
}

/// It is also emptied at the start, so that a bad folder costs no run, and a killed run leaves no
/// earlier coverage.
pub fn write_coverage(folder: &Path, lcov: &str) -> Result<()> {
    let path = folder.join(MERGED);
    Caller::find()
        .write_file(&path, lcov)
        .path_context("--coverage: could not write", &path)
        .help("give --coverage a folder, which need not exist")
}
