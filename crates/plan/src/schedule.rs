//! Which test runs next, and which states are worth keeping.

use std::cmp::Reverse;
use std::collections::HashSet;

use crate::node::Node;

/// With this many states waiting, finishing with one comes before starting long paths.
const CROWDED: usize = 8;

/// `S` stands for the state that a test starts from.
pub struct Schedule<S> {
    nodes: Vec<Node>,
    /// The number of tests on the longest path down from each test, and in all below it.
    sizes: Vec<(usize, usize)>,
    /// The highest suspicion at or below each test, and how many tests lead down to the nearest such.
    leads: Vec<(Reverse<u8>, usize)>,
    waiting: Vec<(usize, S)>,
    one_at_a_time: bool,
}

/// What follows a boot, or a test that passed.
#[derive(Debug, PartialEq, Eq)]
pub struct Branch {
    /// The child that goes on in the live fork.
    pub heir: usize,
    pub others: Vec<usize>,
}

impl<S> Schedule<S> {
    pub fn new(nodes: Vec<Node>, jobs: usize) -> Self {
        let mut sizes = vec![(1, 1); nodes.len()];
        let mut leads = Vec::from_iter(nodes.iter().map(|node| (Reverse(node.suspicion), 0)));
        for (index, node) in nodes.iter().enumerate().rev().filter(|(_, node)| node.runs) {
            if let Some(parent) = node.parent {
                let ((height, count), above) = (sizes[index], sizes[parent]);
                sizes[parent] = (above.0.max(height + 1), above.1 + count);
                leads[parent] = leads[parent].min((leads[index].0, leads[index].1 + 1));
            }
        }
        Self { nodes, sizes, leads, waiting: Vec::new(), one_at_a_time: jobs == 1 }
    }

    /// Nothing follows a leaf.
    pub fn branch(&self, parent: Option<usize>) -> Option<Branch> {
        let mut others: Vec<_> = self.children(parent).collect();
        let heir = others.remove(self.most_urgent(others.iter().copied())?);
        Some(Branch { heir, others })
    }

    pub fn offer(&mut self, test: usize, state: S) {
        self.waiting.push((test, state));
    }

    pub fn take(&mut self) -> Option<(usize, S)> {
        let place = self.most_urgent(self.waiting.iter().map(|(test, _)| *test))?;
        Some(self.waiting.remove(place))
    }

    fn children(&self, parent: Option<usize>) -> impl Iterator<Item = usize> {
        (0..self.nodes.len())
            .filter(move |&index| self.nodes[index].runs && self.nodes[index].parent == parent)
    }

    /// A place in `tests`. Ties go to the test that was defined first.
    fn most_urgent(&self, tests: impl Iterator<Item = usize>) -> Option<usize> {
        let states: HashSet<_> =
            self.waiting.iter().map(|(test, _)| self.nodes[*test].parent).collect();
        let rank = |test: usize| match self.sizes[test] {
            (_, count) if states.len() >= CROWDED => (Default::default(), count),
            // The order can't shorten the run, so it is the one that the user reads.
            _ if self.one_at_a_time => Default::default(),
            (height, _) => (self.leads[test], usize::MAX - height),
        };
        tests.enumerate().min_by_key(|&(_, test)| (rank(test), test)).map(|(place, _)| place)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn schedule(parents: &[Option<usize>], jobs: usize) -> Schedule<Option<usize>> {
        Schedule::new(
            parents.iter().map(|&parent| Node { parent, runs: true, ..Node::default() }).collect(),
            jobs,
        )
    }

    #[derive(Default)]
    struct Tally {
        order: Vec<usize>,
        dumps: usize,
        restores: usize,
        most_states: usize,
    }

    /// One worker, on whom every test passes. A state is the test that left it.
    fn simulate(parents: &[Option<usize>], jobs: usize) -> Tally {
        let (mut schedule, mut tally, mut state) =
            (schedule(parents, jobs), Tally::default(), None);
        loop {
            let test = match schedule.branch(state) {
                Some(Branch { heir, others }) => {
                    tally.dumps += usize::from(!others.is_empty());
                    others.into_iter().for_each(|other| schedule.offer(other, state));
                    heir
                }
                None => {
                    let Some((test, from)) = schedule.take() else { return tally };
                    (state, tally.restores) = (from, tally.restores + 1);
                    test
                }
            };
            assert_eq!(state, parents[test]);
            let states: HashSet<_> = schedule.waiting.iter().map(|(_, state)| state).collect();
            tally.most_states = tally.most_states.max(states.len());
            tally.order.push(test);
            state = Some(test);
        }
    }

    #[test]
    fn the_longest_path_goes_first_unless_there_is_one_job() {
        let parents = [None, None, Some(1), Some(1), Some(3)];
        assert_eq!(simulate(&parents, 2).order, [1, 3, 4, 0, 2]);
        assert_eq!(simulate(&parents, 1).order, [0, 1, 2, 3, 4]);
    }

    #[test]
    fn the_way_to_the_likeliest_failure_goes_first_and_then_the_shortest() {
        let parents = [None, Some(0), Some(1), None, Some(3), None, Some(5), Some(6), None];
        let order = |suspicions: [u8; 9], jobs| {
            let node =
                |(parent, suspicion)| Node { parent, runs: true, suspicion, ..Node::default() };
            let mut schedule =
                Schedule::new(parents.into_iter().zip(suspicions).map(node).collect(), jobs);
            [0, 3, 5, 8].into_iter().for_each(|root| schedule.offer(root, ()));
            Vec::from_iter(std::iter::from_fn(|| schedule.take()).map(|(test, ())| test))
        };
        assert_eq!(order([0, 0, 1, 0, 1, 0, 0, 2, 0], 2), [5, 3, 0, 8]);
        assert_eq!(order([0, 0, 1, 0, 1, 0, 0, 2, 0], 1), [0, 3, 5, 8]);
    }

    #[test]
    fn a_deep_comb_keeps_few_states_at_once() {
        let parents: Vec<_> =
            (0..200_usize).map(|index| (index / 2).checked_sub(1).map(|level| level * 2)).collect();
        assert!(simulate(&parents, 2).most_states <= CROWDED + 1);
    }

    proptest! {
        #[test]
        fn every_test_runs_once_with_no_needless_dump_or_restore(
            picks in prop::collection::vec(any::<usize>(), 1..60),
            jobs in 1..3_usize,
        ) {
            let parents: Vec<_> = picks.iter().enumerate().map(|(index, pick)| (pick % (index + 1)).checked_sub(1)).collect();
            let all = || 0..parents.len();
            let children = |parent| parents.iter().filter(|&&other| other == parent).count();
            let mut tally = simulate(&parents, jobs);
            tally.order.sort_unstable();
            prop_assert_eq!(tally.order, all().collect::<Vec<_>>());
            prop_assert_eq!(tally.restores + 1, all().filter(|&test| children(Some(test)) == 0).count());
            prop_assert_eq!(tally.dumps, all().map(Some).chain([None]).filter(|&state| children(state) > 1).count());
        }
    }
}
