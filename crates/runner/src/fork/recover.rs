//! Makes a fork fit for a snippet after a crash, a timeout or an endless loop. No test runs in such
//! a fork.

use std::sync::Arc;
use std::time::{Duration, Instant};

use forkspec_model::Result;
use forkspec_model::wire::{FromHarness, ToHarness};

use super::link::Link;
use super::stack::Stack;
use crate::suite::harness;

/// How long the harness may compute without a break before it is taken to be stuck.
const STUCK: Duration = Duration::from_secs(5);
/// A job that is abandoned still takes its screenshots.
const WINDING_UP: Duration = Duration::from_secs(20);
const RESTARTED: &str = "the suite's process was stuck or had ended, and was started again: its pages, \
     terminals, variables and ctx.parent are gone, and its fakes start afresh";

/// Says which services have died. From now on they count as stopped, and can be restarted.
pub fn take_deaths(stack: &Stack) -> Result<Vec<String>> {
    let mut deaths = Vec::new();
    for (service, container) in stack.services() {
        if let Some(exit) = stack.death_of(&service, &container)? {
            container.agent.forget_exit()?;
            let (name, key) = (service.name(), service.definition.key());
            deaths.push(format!("service {name:?} {exit}; ctx.restartService({key:?}) starts it"));
        }
    }
    Ok(deaths)
}

/// Ends the job that the harness is running, if any, and leaves it with no link. Gives what its
/// user should know.
pub fn free_harness(stack: &Arc<Stack>) -> Result<Option<String>> {
    if let Some(unclaimed) = abandon(stack) {
        return Ok(unclaimed);
    }
    let agent = &stack.harness().agent;
    agent.end_service()?;
    agent.start(stack.blueprint().harness.clone())?;
    let link = Link::connect(stack)?;
    link.ask("the suite did not load", stack, |job| ToHarness::Load { job })?;
    link.record(stack, stack.recorder.get().cloned())?;
    link.hang_up().map(|()| Some(RESTARTED.into()))
}

/// Nothing if the harness doesn't answer. Otherwise the error that came while no job ran, if any.
fn abandon(stack: &Arc<Stack>) -> Option<Option<String>> {
    // A link would wait for one that isn't there.
    stack.harness().agent.connect(harness::NAME).ok()?;
    Link::connect(stack).ok()?.hang_up_within(STUCK).ok()?;
    let (link, deadline) = (Link::connect(stack).ok()?, Instant::now() + WINDING_UP);
    let reports = link.start(|job| ToHarness::Abandon { job });
    loop {
        let report = reports.recv_timeout(deadline.saturating_duration_since(Instant::now()));
        if let Ok(FromHarness::Done { failure, .. }) = report.ok()? {
            link.hang_up_within(STUCK).ok()?;
            return Some(failure.map(|failed| failed.failure.message));
        }
    }
}
