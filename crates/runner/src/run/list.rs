//! A plan, for which no service is built or booted.

use forkspec_host::Events;
use forkspec_model::Result;
use forkspec_model::run::{EngineKind, PlannedTest};
use forkspec_plan::{Changes, Criteria, Filtered, Plan, Skip};
use forkspec_sandbox::Host;
use forkspec_select::Selection;

use super::options::Selecting;
use crate::machine::Machine;
use crate::session::{Session, Setup};
use crate::states::Inputs;
use crate::suite::SuiteSource;

/// The environment's name and its tests.
pub fn list(
    host: &Host,
    source: &SuiteSource,
    selecting: &Selecting,
    events: &Events,
) -> Result<(String, Vec<PlannedTest>)> {
    let setup = Setup { engine: Some(EngineKind::Replay), ..Setup::default() };
    let machine = Machine::prepare(host, events)?;
    Session::run(machine, source, setup, events, |Session { suite, .. }| {
        let filtered = Filtered::new(&suite.tree, &selecting.filter)?;
        let mut changes = selecting.changed_modules(suite);
        if selecting.affected {
            let settings = Inputs::defined(suite)?.for_selection();
            let selection =
                Selection::open(suite.view(), selecting.index.as_deref(), settings, None)?;
            let reasons = selection.decide(|test| filtered.runs(test), || None).0.reasons;
            changes = Some(Changes { reasons, others: Skip::Unaffected, boot: None });
        }
        let criteria = Criteria { changes: changes.as_ref(), ..Criteria::default() };
        let plan = Plan::new(&suite.tree, &filtered, criteria);
        Ok((suite.environment.name.clone(), plan.tests()))
    })
}
