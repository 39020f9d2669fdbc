//! The tree of tests.

use std::collections::HashMap;

use sha2::{Digest, Sha256};

use crate::suite::TestDefinition;
use crate::{Problem, Result, problem};

/// A suite's tests in depth-first order. Each `parent` is an index into that order.
#[derive(Debug, Clone, PartialEq)]
pub struct Tree {
    tests: Vec<TestDefinition>,
    ids: Vec<String>,
}

/// A test's name after its groups'.
pub fn test_title(group: &[String], name: &str) -> String {
    Vec::from_iter(group.iter().map(String::as_str).chain([name])).join(" / ")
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
        Ok(Self { ids: tests.iter().map(|test| test_id(&test.group, &test.name)).collect(), tests })
    }

    pub fn tests(&self) -> &[TestDefinition] {
        &self.tests
    }

    /// From the test's parent up to its root.
    pub fn ancestors(&self, test: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(self.tests[test].parent, |&index| self.tests[index].parent)
    }

    /// From the test's root down to it.
    pub fn path(&self, test: usize) -> Vec<usize> {
        let mut path: Vec<_> = [test].into_iter().chain(self.ancestors(test)).collect();
        path.reverse();
        path
    }

    pub fn descendants(&self, test: usize) -> impl Iterator<Item = usize> {
        (test + 1..self.tests.len()).take_while(move |&at| self.tests[at].parent >= Some(test))
    }

    pub fn id(&self, test: usize) -> &str {
        &self.ids[test]
    }

    pub fn name(&self, test: usize) -> &str {
        &self.tests[test].name
    }
}

fn refuse_duplicates(tests: &[TestDefinition]) -> Result<()> {
    let mut seen = HashMap::new();
    for test in tests {
        if let Some(first) = seen.insert((&test.group, &test.name), test) {
            let place = first.location.as_ref().map_or(first.module.clone(), ToString::to_string);
            return Err(problem!("two tests are named {:?}", test.name)
                .at(test.location.clone())
                .detail(format!("the first is at {place}"))
                .help("rename one, or put them in different groups"));
        }
    }
    Ok(())
}
