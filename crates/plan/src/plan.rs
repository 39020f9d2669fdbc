//! The plan of a run. It is made once, and nothing changes it.

use forkspec_model::run::PlannedTest;
use forkspec_model::tree::Tree;

use crate::changes::{Changes, explain};
use crate::choice::{Choice, Skip};
use crate::filter::Filtered;
use crate::last_failed::LastFailed;
use crate::node::Node;
use crate::shards::Sharding;

/// Each leaves more tests out, in this order.
#[derive(Default, Clone, Copy)]
pub struct Criteria<'a> {
    pub changes: Option<&'a Changes>,
    pub last_failed: Option<&'a LastFailed>,
    pub sharding: Option<&'a Sharding>,
}

pub struct Plan<'a> {
    tree: &'a Tree,
    choices: Vec<Choice>,
    /// Whether a test runs, or the environment must boot even so.
    pub has_work: bool,
    /// Which changes select tests.
    pub reasons: Vec<String>,
    /// Why nothing runs, or more than was asked.
    pub remark: Option<&'static str>,
    /// For each shard, the ids of the tests that it runs.
    pub shards: Vec<Vec<String>>,
}

impl<'a> Plan<'a> {
    pub fn new(tree: &'a Tree, filtered: &Filtered, criteria: Criteria) -> Self {
        let (mut choices, Criteria { changes, last_failed, sharding }) =
            (filtered.0.clone(), criteria);
        changes.inspect(|changes| changes.narrow(tree, &mut choices));
        let mut remark = last_failed.and_then(|failed| failed.narrow(tree, &mut choices));
        let shards = sharding.map(|it| it.narrow(tree, &mut choices)).unwrap_or_default();
        let is_idle = !choices.iter().any(Choice::runs);
        if is_idle && sharding.is_some() {
            remark = Some("no test is left for this shard");
        }
        let boot = changes.and_then(|changes| changes.boot.as_deref());
        let reasons = changes.map(|_| explain(&choices, boot)).unwrap_or_default();
        Self { tree, choices, has_work: !is_idle || boot.is_some(), reasons, remark, shards }
    }

    pub fn skip(&self, test: usize) -> Option<&Skip> {
        self.choices[test].skip.as_ref()
    }

    /// As reports show them.
    pub fn tests(&self) -> Vec<PlannedTest> {
        let tests = self.tree.tests().iter().zip(&self.choices).enumerate();
        Vec::from_iter(tests.map(|(index, (test, choice))| PlannedTest {
            id: self.tree.id(index).into(),
            name: test.name.clone(),
            group: test.group.clone(),
            parent: test.parent.map(|parent| self.tree.id(parent).into()),
            location: test.location.clone(),
            tags: test.tags.clone(),
            selected: choice.selected,
            skip: choice.skip.as_ref().map(Skip::to_string),
            prerequisite: choice.prerequisite,
            because: choice.because.clone(),
        }))
    }

    /// As the executor needs them. With `reuse`, stored states may stand in for prerequisites.
    pub fn nodes(&self, reuse: bool, suspicion: impl Fn(usize) -> u8) -> Vec<Node> {
        let tests = self.tree.tests().iter().zip(&self.choices).enumerate();
        Vec::from_iter(tests.map(|(index, (test, choice))| Node {
            suspicion: suspicion(index),
            parent: test.parent,
            runs: choice.runs(),
            prerequisite: choice.prerequisite,
            reusable: reuse && choice.prerequisite && !test.always,
        }))
    }
}
