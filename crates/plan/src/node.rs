//! A planned test, as far as the order of work depends on it.

use forkspec_model::tree::Tree;

/// In a list, parents come before their children.
#[derive(Debug, Clone, Copy, Default)]
pub struct Node {
    pub parent: Option<usize>,
    /// If not, none of its descendants runs either.
    pub runs: bool,
    /// Whether it runs only because a descendant needs its end state.
    pub prerequisite: bool,
    /// Whether a stored state may stand in for it.
    pub reusable: bool,
    /// The likelier it is to fail, the higher. 0 if nothing points at it.
    pub suspicion: u8,
}

/// The way to the end of `last`, or else of the boot. Whoever wants that state is one more node,
/// after the tree's own.
pub fn path_to(tree: &Tree, last: Option<usize>) -> Vec<Node> {
    let path = last.map_or(Vec::new(), |last| tree.path(last));
    let tests = tree.tests().iter().enumerate().map(|(index, test)| Node {
        parent: test.parent,
        runs: path.contains(&index),
        prerequisite: true,
        reusable: true,
        suspicion: 0,
    });
    tests.chain([Node { parent: last, runs: true, ..Node::default() }]).collect()
}

/// Leaves the settled tests out of the next repeat, with the ancestors that ran only for them.
pub fn leave_out(nodes: &mut [Node], is_settled: impl Fn(usize) -> bool) {
    let mut is_needed: Vec<_> = nodes.iter().map(|node| !node.prerequisite).collect();
    for (test, node) in nodes.iter_mut().enumerate().rev() {
        node.runs = is_needed[test] && !is_settled(test);
        if let Some(parent) = node.parent.filter(|_| node.runs) {
            is_needed[parent] = true;
        }
    }
}
