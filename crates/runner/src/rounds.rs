//! Runs the plan: once, or with `--repeat` several times over. Each round has a boot of its own,
//! since the forks of one boot all have the same random numbers in their services' memory.

use forkspec_model::Result;
use forkspec_model::run::{PlannedTest, Status};

use crate::dispatch::{self, Flow};
use crate::keeper::Keeper;
use crate::options::Options;
use crate::results::{Results, Witness};
use crate::run::Loaded;
use crate::states::reuse::Node;
use crate::verdict::Judge;

/// Boots, even if the plan leaves every test out, and runs the rest.
pub fn execute(
    loaded: &Loaded,
    keeper: &Keeper,
    plan: &[PlannedTest],
    options: &Options,
    witness: Witness,
) -> Result<()> {
    let (tree, events) = (&loaded.tree, &loaded.workshop.events);
    let (judge, rounds) = (Judge { tree, plan, options, keeper, events }, options.repeat.max(1));
    let results = &Results::new(plan, rounds, events, witness);
    let nodes = tree.tests().iter().zip(plan).map(|(test, planned)| Node {
        parent: test.parent,
        runs: planned.skip.is_none(),
        prerequisite: options.reuse && rounds == 1 && planned.prerequisite && !test.always,
    });
    let mut nodes: Vec<_> = nodes.collect();
    for round in 1..=rounds {
        let run = || dispatch::run(judge, results, &nodes, round == 1);
        let flow = match round < rounds {
            true => events.task(&format!("run {round} of {rounds}"), |progress| {
                progress("");
                run()
            })?,
            false => run()?,
        };
        if flow == Flow::FailedFast {
            let mut ticket = results.ticket();
            for test in 0..plan.len() {
                ticket.not_run(test, Status::Skipped, "--fail-fast stopped the run");
            }
        }
        if flow != Flow::Done || !leave_out_the_settled(&mut nodes, plan, results) {
            break;
        }
    }
    Ok(())
}

/// A test that has failed is not repeated, nor are ancestors that ran only for its sake. False if
/// none is left.
fn leave_out_the_settled(nodes: &mut [Node], plan: &[PlannedTest], results: &Results) -> bool {
    let mut is_needed: Vec<_> = plan.iter().map(|test| !test.prerequisite).collect();
    for (test, node) in nodes.iter_mut().enumerate().rev() {
        node.runs = is_needed[test] && !results.is_reported(test);
        if let Some(parent) = node.parent.filter(|_| node.runs) {
            is_needed[parent] = true;
        }
    }
    (0..nodes.len()).filter(|&test| !nodes[test].runs).for_each(|test| results.close(test));
    nodes.iter().any(|node| node.runs)
}
