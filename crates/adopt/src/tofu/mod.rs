//! Reads `show -json` of an OpenTofu or Terraform plan, one resource at a time.

mod change;
mod missing;
mod owners;
mod values;

use std::fmt;
use std::io::Read;

use serde::de::{IgnoredAny, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::flaw::Flaw;
use crate::plan::{DeployPlan, Planned, Row};
use change::{Mode, ResourceChange};
use missing::{Configuration, ExpectedResources, Listing, PriorState};
use owners::Owners;

/// Top-level keys that give the format away, in whatever order a tool has left them.
pub const KEYS: &[&str] = &[
    "format_version",
    "terraform_version",
    "planned_values",
    "resource_changes",
    "resource_drift",
    "prior_state",
    "configuration",
    "action_invocations",
    "applyable",
    "checks",
    "variables",
];

#[derive(Deserialize)]
struct Document {
    format_version: Option<String>,
    planned_values: Option<Listing>,
    prior_state: Option<PriorState>,
    configuration: Option<Configuration>,
    resource_changes: Option<Changes>,
    action_invocations: Option<Vec<Invocation>>,
    deferred_changes: Option<Vec<IgnoredAny>>,
    deferred_action_invocations: Option<Vec<IgnoredAny>>,
    #[serde(default)]
    errored: bool,
    /// Only Terraform says.
    complete: Option<bool>,
    /// Only a state has it.
    values: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Invocation {
    address: String,
    r#type: String,
}

/// A newer minor version is refused as well: it may add a kind of write that we would skip.
pub fn check_version(version: &str) -> Result<(), Flaw> {
    matches!(version, "1.0" | "1.1" | "1.2").then_some(()).ok_or(Flaw::UnknownVersion)
}

pub fn read(json: impl Read) -> Result<DeployPlan, Flaw> {
    let document: Document = serde_json::from_reader(json)?;
    check_version(document.format_version.as_deref().ok_or(Flaw::NotAPlan)?)?;
    if document.planned_values.is_none() && document.resource_changes.is_none() {
        return Err(if document.values.is_some() { Flaw::TofuState } else { Flaw::NotAPlan });
    }
    let Changes { mut rows, managed, declared, owners, flaw } =
        document.resource_changes.unwrap_or_default();
    flaw.map_or(Ok(()), Err)?;
    owners.mark_shared(&mut rows);

    let expected = ExpectedResources {
        configuration: document.configuration.as_ref(),
        listings: [document.planned_values, document.prior_state.and_then(|state| state.values)],
        // A refresh-only plan calls itself complete too, but it has no rows.
        expanded_everything: document.complete == Some(true) && managed > 0,
    };
    let missing = expected.missing_from(&rows);
    let mut plan = DeployPlan { declared: declared + missing.len(), rows, ..DeployPlan::default() };
    plan.rows.extend(missing);
    let invocations = document.action_invocations.into_iter().flatten();
    plan.rows.extend(invocations.map(|it| Row::new(it.address, it.r#type, Planned::Run)));

    if document.errored {
        plan.doubt("planning ended in an error, so the plan may stop short");
    }
    let deferred = [document.deferred_changes, document.deferred_action_invocations];
    if document.complete == Some(false) || deferred.iter().flatten().any(|list| !list.is_empty()) {
        plan.doubt("the plan is incomplete: it was targeted, or it defers changes");
    }
    if document.configuration.is_none() {
        plan.doubt("the plan has no configuration, so a resource left out can't be noticed: pass the whole output of `show -json`");
    }
    Ok(plan)
}

/// `resource_changes`, each entry reduced to a row as it is read, so no value stays in memory.
#[derive(Default)]
struct Changes {
    rows: Vec<Row>,
    managed: usize,
    declared: usize,
    owners: Owners,
    flaw: Option<Flaw>,
}

impl Changes {
    fn add(&mut self, entry: ResourceChange, number: usize) {
        let (managed, identity) = (entry.mode == Mode::Managed, entry.identity());
        let Some(row) = entry.into_row() else {
            self.flaw.get_or_insert(Flaw::UnknownAction { place: "resource change", number });
            return;
        };
        if managed {
            self.managed += 1;
            self.declared += usize::from(!matches!(row.planned, Planned::Delete | Planned::Forget));
            self.owners.add(self.rows.len(), identity.filter(|_| row.planned != Planned::Forget));
        }
        self.rows.push(row);
    }
}

impl<'de> Deserialize<'de> for Changes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Self::default())
    }
}

impl<'de> Visitor<'de> for Changes {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of resource changes")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut entries: A) -> Result<Self, A::Error> {
        let mut number = 0;
        while let Some(entry) = entries.next_element()? {
            number += 1;
            self.add(entry, number);
        }
        Ok(self)
    }
}
