//! Which tests need not run, because stored states stand in for them.

use crate::node::Node;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Reuse {
    pub reused: Vec<bool>,
    /// The reused tests whose end states are needed, each with the children that start there.
    pub origins: Vec<(usize, Vec<usize>)>,
}

/// Below a test that runs, every test runs: it may fail, or leave another state than before.
/// `is_stored` is asked only where the answer matters, and for the deepest tests first.
pub fn plan(nodes: &[Node], mut is_stored: impl FnMut(usize) -> bool) -> Reuse {
    let mut reused = vec![false; nodes.len()];
    for (test, node) in nodes.iter().enumerate() {
        reused[test] = node.runs && node.reusable && node.parent.is_none_or(|up| reused[up]);
    }
    let mut starters = vec![Vec::new(); nodes.len()];
    for (test, node) in nodes.iter().enumerate().rev().filter(|(_, node)| node.runs) {
        reused[test] = reused[test] && (starters[test].is_empty() || is_stored(test));
        if let Some(parent) = node.parent.filter(|_| !reused[test]) {
            starters[parent].insert(0, test);
        }
    }
    for (test, node) in nodes.iter().enumerate() {
        reused[test] = reused[test] && node.parent.is_none_or(|up| reused[up]);
    }
    let origins = starters.into_iter().enumerate();
    let origins = origins.filter(|(test, starters)| reused[*test] && !starters.is_empty());
    Reuse { origins: origins.collect(), reused }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_path_starts_at_its_deepest_stored_state() {
        let node = |test: usize| Node {
            parent: test.checked_sub(1),
            runs: true,
            reusable: test < 4,
            ..Node::default()
        };
        let reuse = plan(&(0..5).map(node).collect::<Vec<_>>(), |test| test < 3);
        assert_eq!(reuse.reused, [true, true, true, false, false]);
        assert_eq!(reuse.origins, [(2, vec![3])]);
    }

    proptest! {
        #[test]
        fn no_wanted_test_is_reused_and_every_other_has_a_state_to_start_from(
            picks in prop::collection::vec((any::<usize>(), 0..4, any::<bool>()), 1..40),
        ) {
            let nodes: Vec<_> = picks.iter().enumerate().map(|(test, (pick, kind, _))| {
                Node { parent: (pick % (test + 1)).checked_sub(1), runs: true, reusable: *kind > 0, ..Node::default() }
            }).collect();
            let Reuse { reused, origins } = plan(&nodes, |test| picks[test].2);
            for (test, node) in nodes.iter().enumerate() {
                let follows_reused = node.parent.is_some_and(|up| reused[up]);
                prop_assert!(!reused[test] || (node.reusable && (follows_reused || node.parent.is_none())));
                let starts = origins.iter().filter(|(origin, starters)| {
                    Some(*origin) == node.parent && picks[*origin].2 && starters.contains(&test)
                });
                prop_assert_eq!(starts.count(), usize::from(!reused[test] && follows_reused));
            }
        }
    }
}
