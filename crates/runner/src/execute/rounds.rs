//! The executor's two entry points: a plan's rounds, and the way to one state.

use forkspec_model::run::Status;
use forkspec_model::{Problem, Result};
use forkspec_plan::node::{self, Node};

use super::dispatch::{self, End};
use super::executor::Executor;
use super::results::{Listener, Results};
use crate::fork::Runtime;

impl<R: Runtime> Executor<'_, R> {
    /// Boots, even if no test is to run. Each repeat has a boot of its own, since the forks of one
    /// boot all have the same random numbers in their services' memory.
    pub fn run(&self, mut nodes: Vec<Node>, listener: Listener) -> Result<()> {
        let rounds = self.pace.repeat.max(1);
        let results = &Results::new(&nodes, rounds, listener);
        for round in 1..=rounds {
            let run = || dispatch::run(self, results, &nodes, round == 1);
            let end = match round < rounds {
                true => self.states.engine.events.task(
                    &format!("run {round} of {rounds}"),
                    |progress| {
                        progress("");
                        run()
                    },
                )?,
                false => run()?,
            };
            if let End::FailedFast = end {
                let mut ticket = results.ticket();
                (0..nodes.len()).for_each(|test| {
                    ticket.not_run(test, Status::Skipped, "--fail-fast stopped the run")
                });
            }
            let End::Done = end else { break };
            node::leave_out(&mut nodes, |test| results.is_reported(test));
            (0..nodes.len()).filter(|&test| !nodes[test].runs).for_each(|test| results.close(test));
            if !nodes.iter().any(|node| node.runs) {
                break;
            }
        }
        Ok(())
    }

    /// A fork in the state in which `last` ends, or else the boot. If a test on the way fails, it is
    /// the fork in which it did.
    pub fn hold(&self, last: Option<usize>, listener: Listener) -> Result<R::Fork> {
        let nodes = node::path_to(self.states.tree, last);
        match dispatch::run(self, &Results::new(&nodes, 1, listener), &nodes, true)? {
            End::Held(fork) => Ok(fork),
            _ => Err(Problem::new("the run was interrupted")),
        }
    }
}
