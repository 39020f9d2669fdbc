//! A test that is named on the command line, and the way to its end.

use forkspec_model::problem::closest;
use forkspec_model::tree::{Tree, test_id};
use forkspec_model::{Problem, Result};

use crate::attempt;
use crate::engine::{Start, State};
use crate::keeper::Keeper;
use crate::live::Live;
use crate::run::Loaded;
use crate::states::reuse::Node;

/// By id or by name.
pub fn find(tree: &Tree, wanted: &str) -> Result<usize> {
    let tests = tree.tests();
    let id = |index: usize| test_id(&tests[index].group, &tests[index].name);
    let found: Vec<_> = (0..tests.len())
        .filter(|&index| tests[index].name == wanted || id(index) == wanted)
        .collect();
    match found[..] {
        [index] => Ok(index),
        [] => Err(Problem::new(format!("there is no test {wanted:?}")).help(
            match closest(wanted, tests.iter().map(|test| test.name.as_str())) {
                Some(name) => format!("did you mean {name:?}?"),
                None => "`forkspec list` shows their names".into(),
            },
        )),
        _ => {
            let mut problem = Problem::new(format!("{} tests are named {wanted:?}", found.len()));
            problem.details.extend(
                found
                    .iter()
                    .map(|&index| format!("{} in {:?}", id(index), tests[index].group.join(" > "))),
            );
            Err(problem.help("give the id of one"))
        }
    }
}

/// A fork in the state in which `last` ends, or else the boot, and why `last` failed if it did.
/// It starts from the nearest stored state, and stores the one that it reaches.
pub fn reach(
    loaded: &Loaded,
    keeper: &Keeper,
    last: Option<usize>,
) -> Result<(Live, Option<Problem>)> {
    let path = last.map_or(Vec::new(), |last| keeper.path(last));
    let on_path = |(test, parent)| Node { parent, runs: path.contains(&test), prerequisite: true };
    let parents = loaded.tree.tests().iter().map(|test| test.parent);
    let mut nodes: Vec<_> = parents.enumerate().map(on_path).collect();
    // Whoever asks is, to the plan, one more child.
    nodes.push(Node { parent: last, runs: true, prerequisite: false });
    let (mut state, mut start) = match keeper.origins(&nodes).1.pop() {
        Some((state, _)) => (state, None),
        None => {
            let (mut state, start) = keeper.booted()?;
            let fork = keeper.keep(start.fork, &mut state, false, true)?;
            (state, fork.map(Start::from))
        }
    };
    loop {
        let Start { fork, replay, .. } = start.take().map_or_else(|| keeper.start(&state), Ok)?;
        for &test in replay.iter().chain(&path[state.path.len()..]) {
            keeper.states.forget_failure(test);
            match run(loaded, &fork, test) {
                Err(problem) if Some(test) == last => return Ok((fork, Some(problem))),
                result => result?,
            }
        }
        state = State { path: path.clone(), ..state };
        // A keeper whose snapshot has failed tries no other, so this ends.
        if let Some(fork) = keeper.keep(fork, &mut state, false, true)? {
            return Ok((fork, None));
        }
    }
}

fn run(loaded: &Loaded, fork: &Live, test: usize) -> Result<()> {
    let test = &loaded.tree.tests()[test];
    loaded.workshop.events.task(&format!("run {:?}", test.name), |progress| {
        progress("");
        attempt::run(fork, test).failure.map_or(Ok(()), |failure| {
            Err(Problem::new(format!("test {:?} failed", test.name))
                .at(failure.location)
                .detail(failure.message))
        })
    })
}
