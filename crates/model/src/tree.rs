//! The tree of tests, and which of them a run is to make.

use std::collections::{HashMap, HashSet};

use regex::RegexBuilder;
use sha2::{Digest, Sha256};

use crate::run::PlannedTest;
use crate::suite::TestDefinition;
use crate::{Problem, Result};

/// A suite's tests in depth-first order. Each `parent` is an index into that order.
#[derive(Debug, Clone, PartialEq)]
pub struct Tree {
    tests: Vec<TestDefinition>,
}

/// A test's id. It depends on nothing else, so it survives a move to another file or parent.
pub fn test_id(group: &[String], name: &str) -> String {
    let mut hash = Sha256::new();
    for part in group.iter().map(String::as_str).chain([name]) {
        hash.update((part.len() as u64).to_le_bytes());
        hash.update(part);
    }
    hash.finalize()[..6].iter().map(|byte| format!("{byte:02x}")).collect()
}

impl Tree {
    pub fn new(defined: Vec<TestDefinition>) -> Result<Self> {
        refuse_duplicates(&defined)?;
        let mut children = vec![Vec::new(); defined.len()];
        let mut roots = Vec::new();
        for (index, test) in defined.iter().enumerate() {
            match test.parent {
                None => roots.push(index),
                Some(parent) if parent < index => children[parent].push(index),
                Some(_) => {
                    let message = format!("test {:?} is defined before its parent", test.name);
                    return Err(Problem::new(message)
                        .at(test.location.clone())
                        .help("define a test before those that depend on it"));
                }
            }
        }
        let mut tests = Vec::with_capacity(defined.len());
        let mut stack: Vec<_> = roots.into_iter().rev().map(|root| (root, None)).collect();
        while let Some((index, parent)) = stack.pop() {
            stack.extend(children[index].iter().rev().map(|&child| (child, Some(tests.len()))));
            tests.push(TestDefinition { parent, ..defined[index].clone() });
        }
        Ok(Self { tests })
    }

    pub fn tests(&self) -> &[TestDefinition] {
        &self.tests
    }

    /// From the test's parent up to its root.
    pub fn ancestors(&self, test: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(self.tests[test].parent, |&index| self.tests[index].parent)
    }

    /// Applies `filter`, `only` and `skip`. The result is in the tree's order.
    pub fn plan(&self, filter: Option<&str>) -> Result<Vec<PlannedTest>> {
        let mut selected = self.select(filter)?;
        let wanted: Vec<_> = selected.iter().map(Result::is_ok).collect();
        for (index, test) in self.tests.iter().enumerate().rev() {
            if let (Ok(()), Some(parent)) = (selected[index], test.parent) {
                selected[parent] = Ok(());
            }
        }
        let mut plan: Vec<PlannedTest> = Vec::with_capacity(self.tests.len());
        for (index, test) in self.tests.iter().enumerate() {
            let skipped_ancestor = self.ancestors(index).find(|&above| self.tests[above].skip);
            let skip = match (&selected[index], skipped_ancestor) {
                (Err(reason), _) => Some((*reason).to_owned()),
                (Ok(()), _) if test.skip => Some("marked skip".to_owned()),
                (Ok(()), Some(above)) => Some(format!("{:?} is skipped", self.tests[above].name)),
                (Ok(()), None) => None,
            };
            plan.push(PlannedTest {
                id: test_id(&test.group, &test.name),
                name: test.name.clone(),
                group: test.group.clone(),
                parent: test.parent.map(|parent| plan[parent].id.clone()),
                location: test.location.clone(),
                tags: test.tags.clone(),
                selected: selected[index].is_ok(),
                skip,
                prerequisite: selected[index].is_ok() && !wanted[index],
                because: None,
            });
        }
        Ok(plan)
    }

    /// For each test, nothing or the reason why it is left out.
    fn select(&self, filter: Option<&str>) -> Result<Vec<Result<(), &'static str>>> {
        let mut selected = vec![Ok(()); self.tests.len()];
        if let Some(filter) = filter {
            let regex =
                RegexBuilder::new(filter).case_insensitive(true).build().map_err(|error| {
                    Problem::new(format!("--filter {filter:?} is not a regular expression"))
                        .detail(error.to_string())
                        .help("put a backslash before a character that is meant literally")
                })?;
            for (test, selected) in self.tests.iter().zip(&mut selected) {
                if !test.group.iter().chain([&test.name]).any(|name| regex.is_match(name)) {
                    *selected = Err("left out by --filter");
                }
            }
            if !selected.iter().any(Result::is_ok) {
                return Err(Problem::new(format!("no test or group matches --filter {filter:?}"))
                    .help("`forkspec list` shows their names"));
            }
        }
        if self.tests.iter().zip(&selected).any(|(test, selected)| test.only && selected.is_ok()) {
            for (test, selected) in self.tests.iter().zip(&mut selected) {
                if !test.only && selected.is_ok() {
                    *selected = Err("another test is marked only");
                }
            }
        }
        Ok(selected)
    }

    /// An `only` that reached CI would silently leave the other tests out.
    pub fn refuse_only(&self) -> Result<()> {
        match self.tests.iter().find(|test| test.only) {
            None => Ok(()),
            Some(test) => {
                Err(Problem::new(format!("test {:?} is marked only, and CI is set", test.name))
                    .at(test.location.clone())
                    .help("remove `only`, so that CI runs every test"))
            }
        }
    }
}

/// Leaves out, for `reason`, the tests that are neither `wanted` nor an ancestor of one that is.
/// It never adds a test, and never makes a prerequisite a wanted test.
pub fn narrow(plan: &mut [PlannedTest], reason: &str, wanted: impl Fn(&PlannedTest) -> bool) {
    let mut needed = HashSet::new();
    for test in plan.iter_mut().rev().filter(|test| test.skip.is_none()) {
        let is_wanted = !test.prerequisite && wanted(test);
        test.selected = is_wanted || needed.contains(&test.id);
        test.prerequisite = test.selected && !is_wanted;
        match test.selected {
            true => needed.extend(test.parent.clone()),
            false => test.skip = Some(reason.into()),
        }
    }
}

fn refuse_duplicates(tests: &[TestDefinition]) -> Result<()> {
    let mut seen = HashMap::new();
    for test in tests {
        if let Some(first) = seen.insert((&test.group, &test.name), test) {
            let place = first.location.as_ref().map_or(first.module.clone(), ToString::to_string);
            return Err(Problem::new(format!("two tests are named {:?}", test.name))
                .at(test.location.clone())
                .detail(format!("the first is at {place}"))
                .help("rename one, or put them in different groups"));
        }
    }
    Ok(())
}
