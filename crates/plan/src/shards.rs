//! Splits a plan into shards of whole subtrees. Each machine works the split out for itself, so it
//! depends only on the plan and the times, and uses whole numbers.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::str::FromStr;

use forkspec_model::run::TestRecord;
use forkspec_model::tree::Tree;

use crate::choice::{Choice, Skip};

const MOST_SHARDS: usize = 1_000;
/// A subtree that is this much smaller than a shard's share isn't worth splitting.
const GRAIN: u64 = 16;
/// Keeps sums from overflowing, whatever the file says.
const LONGEST_MS: u64 = 86_400_000;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct ShardNumber {
    /// From 1.
    pub index: usize,
    pub count: usize,
}

impl FromStr for ShardNumber {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let numbers = text.split_once('/');
        match numbers.and_then(|(index, count)| Some((index.parse().ok()?, count.parse().ok()?))) {
            None => Err("give a shard's number and the number of shards, such as 2/4".into()),
            Some((_, count)) if !(1..=MOST_SHARDS).contains(&count) => {
                Err(format!("there can be 1 to {MOST_SHARDS} shards"))
            }
            Some((index, count)) if (1..=count).contains(&index) => Ok(Self { index, count }),
            Some((_, count)) => Err(format!("the shards are 1/{count} to {count}/{count}")),
        }
    }
}

/// What each test took in an earlier run, by its id.
#[derive(Debug, Default)]
pub struct Times(HashMap<String, u64>);

impl Times {
    pub fn new(tests: Vec<TestRecord>) -> Self {
        let ran = tests.into_iter().filter(|test| test.outcome.status.ran());
        let time = |TestRecord { test, outcome }| {
            let took = outcome.duration_ms.saturating_add(outcome.fork_ms.unwrap_or(0));
            (test.id, took.clamp(1, LONGEST_MS))
        };
        Self(ran.map(time).collect())
    }

    fn median(&self) -> u64 {
        let mut times: Vec<_> = self.0.values().copied().collect();
        times.sort_unstable();
        times.get(times.len() / 2).copied().unwrap_or(1)
    }
}

pub struct Sharding {
    pub number: ShardNumber,
    pub times: Times,
}

impl Sharding {
    /// Leaves the other shards' tests out. Gives the ids that each shard runs.
    pub(crate) fn narrow(&self, tree: &Tree, choices: &mut [Choice]) -> Vec<Vec<String>> {
        let ShardNumber { index, count } = self.number;
        let shards = Forest::new(tree, choices, &self.times).split(count);
        let (earlier, own) = (&shards[..index - 1], &shards[index - 1]);
        for (test, definition) in tree.tests().iter().enumerate() {
            let is_led_to = definition.parent.map_or(index == 1, |up| choices[up].selected);
            let choice = &mut choices[test];
            if !choice.runs() {
                choice.selected &= is_led_to;
            } else if own.contains(&test) {
                // A shared ancestor is the first shard's to repeat. The others only need its state.
                choice.prerequisite |= earlier.iter().any(|shard| shard.contains(&test));
            } else {
                (choice.selected, choice.prerequisite) = (false, false);
                choice.skip = Some(Skip::Shard);
            }
        }
        let ids =
            |shard: &BTreeSet<usize>| shard.iter().map(|&test| tree.id(test).into()).collect();
        shards.iter().map(ids).collect()
    }
}

/// The tests that are to run, by their place in the plan.
struct Forest<'a> {
    tree: &'a Tree,
    roots: Vec<usize>,
    children: Vec<Vec<usize>>,
    own_ms: Vec<u64>,
    subtree_ms: Vec<u64>,
}

#[derive(Clone, Default)]
struct Load {
    ms: u64,
    subtrees: Vec<usize>,
    ancestors: BTreeSet<usize>,
}

impl<'a> Forest<'a> {
    fn new(tree: &'a Tree, choices: &[Choice], times: &Times) -> Self {
        let (all, usual) = (0..choices.len(), times.median());
        let own_ms =
            Vec::from_iter(all.clone().map(|test| *times.0.get(tree.id(test)).unwrap_or(&usual)));
        let (mut roots, mut children) = (Vec::new(), vec![Vec::new(); all.len()]);
        let mut subtree_ms = own_ms.clone();
        for test in all.rev().filter(|&test| choices[test].runs()) {
            match tree.tests()[test].parent {
                None => roots.push(test),
                Some(parent) => {
                    children[parent].push(test);
                    subtree_ms[parent] += subtree_ms[test];
                }
            }
        }
        Self { tree, roots, children, own_ms, subtree_ms }
    }

    /// Breaks the longest subtree into its children's again and again, and keeps the split whose
    /// longest shard is shortest. Of equal ones the coarsest wins, since it repeats the least.
    fn split(&self, count: usize) -> Vec<BTreeSet<usize>> {
        let longest = |loads: &[Load]| loads.iter().map(|load| load.ms).max();
        let total: u64 = self.roots.iter().map(|&root| self.subtree_ms[root]).sum();
        let is_worth_splitting = |&test: &usize| {
            !self.children[test].is_empty() && self.subtree_ms[test] * GRAIN * count as u64 > total
        };
        let mut subtrees = self.roots.clone();
        let mut best = self.deal(&mut subtrees, count);
        while let Some(place) = subtrees.iter().position(is_worth_splitting) {
            let parent = subtrees.remove(place);
            subtrees.extend(&self.children[parent]);
            let loads = self.deal(&mut subtrees, count);
            if longest(&loads) < longest(&best) {
                best = loads;
            }
        }
        best.into_iter().map(|load| self.tests(load)).collect()
    }

    /// Sorts the subtrees longest first, and gives each to the shard that would end it soonest.
    fn deal(&self, subtrees: &mut [usize], count: usize) -> Vec<Load> {
        subtrees.sort_by_key(|&test| (Reverse(self.subtree_ms[test]), test));
        let mut loads = vec![Load::default(); count];
        for &test in &*subtrees {
            let end = |load: &Load| {
                let new =
                    self.tree.ancestors(test).take_while(|above| !load.ancestors.contains(above));
                load.ms + self.subtree_ms[test] + new.map(|above| self.own_ms[above]).sum::<u64>()
            };
            let Some(load) = loads.iter_mut().min_by_key(|load| end(load)) else { break };
            load.ms = end(load);
            load.subtrees.push(test);
            load.ancestors.extend(self.tree.ancestors(test));
        }
        loads
    }

    fn tests(&self, Load { mut subtrees, ancestors: mut tests, .. }: Load) -> BTreeSet<usize> {
        while let Some(test) = subtrees.pop() {
            tests.insert(test);
            subtrees.extend(&self.children[test]);
        }
        tests
    }
}

#[cfg(test)]
mod tests {
    use forkspec_model::suite::TestDefinition;
    use forkspec_model::tree::test_id;
    use proptest::prelude::*;

    use super::*;
    use crate::{Criteria, Filter, Filtered, Plan};

    /// Each test's name is its path, so `ab` is a child of `a`.
    fn tree(names: &[&str], skipped: &str) -> Tree {
        let test = |name: &&str| TestDefinition {
            name: name.to_string(),
            parent: names.iter().position(|other| *other == &name[..name.len() - 1]),
            skip: *name == skipped,
            ..TestDefinition::default()
        };
        Tree::new(names.iter().map(test).collect()).unwrap()
    }

    fn shard<'a>(tree: &'a Tree, index: usize, count: usize, times: &[(&str, u64)]) -> Plan<'a> {
        let times = Times(times.iter().map(|&(name, ms)| (test_id(&[], name), ms)).collect());
        let sharding = Some(&Sharding { number: ShardNumber { index, count }, times });
        Plan::new(
            tree,
            &Filtered::new(tree, &Filter::default()).unwrap(),
            Criteria { sharding, ..Criteria::default() },
        )
    }

    fn split(names: &str, count: usize, times: &[(&str, u64)]) -> Vec<String> {
        let names: Vec<_> = names.split(' ').collect();
        let name = |id: &String| *names.iter().find(|name| test_id(&[], name) == *id).unwrap();
        let shards = shard(&tree(&names, ""), 1, count, times).shards;
        shards.iter().map(|shard| Vec::from_iter(shard.iter().map(name)).join(" ")).collect()
    }

    #[test]
    fn subtrees_stay_whole_where_that_is_even() {
        assert_eq!(split("a aa ab b ba bb", 2, &[]), ["a aa ab", "b ba bb"]);
        assert_eq!(split("a aa aaa", 3, &[]), ["a aa aaa", "", ""]);
    }

    #[test]
    fn a_single_root_is_shared() {
        let tree = "a aa aaa aaaa aab aaba";
        assert_eq!(split(tree, 2, &[]), ["a aa aaa aaaa", "a aa aab aaba"]);
    }

    #[test]
    fn times_decide_and_a_new_test_takes_the_median() {
        let times = [("a", 10), ("aa", 900), ("ab", 300), ("ac", 300)];
        assert_eq!(split("a aa ab ac ad", 2, &times), ["a aa", "a ab ac ad"]);
        // Repeating a slow ancestor would gain nothing.
        let times = [("a", 900), ("aa", 1), ("ab", 1), ("b", 900)];
        assert_eq!(split("a aa ab b", 2, &times), ["a aa ab", "b"]);
    }

    #[test]
    fn a_bad_part_is_explained() {
        let errors =
            ["2", "0/3", "4/3", "1/0", "-1/2"].map(|text| ShardNumber::from_str(text).unwrap_err());
        insta::assert_snapshot!(errors.join("\n"), @r"
        give a shard's number and the number of shards, such as 2/4
        the shards are 1/3 to 3/3
        the shards are 1/3 to 3/3
        there can be 1 to 1000 shards
        give a shard's number and the number of shards, such as 2/4
        ");
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(64))]

        #[test]
        fn each_test_is_wanted_in_one_shard_and_has_its_ancestors(
            paths in prop::collection::btree_map("[abc]{1,5}", 1..2_000_u64, 1..30),
            skipped in "[abc]{2}",
            count in 1..6_usize,
        ) {
            let ids: BTreeSet<_> =
                paths.keys().flat_map(|path| (1..=path.len()).map(|end| &path[..end])).collect();
            let tree = tree(&Vec::from_iter(ids), &skipped);
            let whole = Plan::new(&tree, &Filtered::new(&tree, &Filter::default()).unwrap(), Criteria::default()).tests();
            let times: Vec<_> = paths.iter().map(|(name, ms)| (name.as_str(), *ms)).collect();
            let (mut wanted, mut shown, mut splits) = (Vec::new(), BTreeSet::new(), BTreeSet::new());
            for index in 1..=count {
                let plan = shard(&tree, index, count, &times);
                let (mut own, split) = (plan.tests(), plan.shards);
                own.retain(|test| test.selected);
                shown.extend(own.iter().map(|test| test.id.clone()));
                own.retain(|test| test.skip.is_none());
                let runs = &split[index - 1];
                prop_assert!(own.iter().map(|test| &test.id).eq(runs));
                prop_assert!(own.iter().flat_map(|test| &test.parent).all(|up| runs.contains(up)));
                wanted.extend(own.into_iter().filter(|test| !test.prerequisite).map(|test| test.id));
                splits.insert(split);
            }
            wanted.sort();
            prop_assert_eq!((splits.len(), shown.len()), (1, whole.len()));
            let all: BTreeSet<_> = whole.iter().filter(|t| t.skip.is_none()).map(|t| &t.id).collect();
            prop_assert!(all.into_iter().eq(&wanted));
        }
    }
}
