//! Groups a preview's steps by URN: a mismatched import is an `import`, then an `update`.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use serde::Deserialize;

use super::step::{Op, PreviewStep, Urn};
use crate::flaw::Flaw;
use crate::plan::{DeployPlan, Diff, Fact, Planned, Read, Row};

pub const FAILED: &str = "Pulumi reported an error, so the preview may stop short";

/// The engine's warnings that an import can't go through as it is.
const MISMATCH_WARNINGS: [&str; 2] = ["may not be replaced", "inputs to import do not match"];

#[derive(Deserialize)]
pub struct Diagnostic {
    urn: Option<String>,
    #[serde(default)]
    message: String,
    #[serde(default)]
    severity: String,
}

#[derive(Default)]
pub struct Preview {
    pub plan: DeployPlan,
    resources: BTreeMap<String, Resource>,
    parents: HashSet<String>,
    /// What diagnostics and failed steps said, by URN. One can come before the resource's step.
    facts: HashMap<String, Vec<Fact>>,
}

#[derive(Default)]
struct Resource {
    resource_type: String,
    ops: Vec<Op>,
    custom: bool,
    changed: BTreeSet<String>,
    unknown: BTreeSet<String>,
}

impl Preview {
    pub fn step(
        &mut self,
        step: PreviewStep,
        place: &'static str,
        number: usize,
    ) -> Result<(), Flaw> {
        if step.op == Op::Unknown {
            return Err(Flaw::UnknownAction { place, number });
        }
        if step.op == Op::ExtendParameterize {
            return Ok(());
        }
        let urn = Urn::parse(&step.urn).ok_or(Flaw::BadUrn { place, number })?;
        self.plan.stack.get_or_insert_with(|| urn.project.to_owned());
        self.plan.stage.get_or_insert_with(|| urn.stage.to_owned());
        let resource = self.resources.entry(step.urn.clone()).or_default();
        urn.resource_type.clone_into(&mut resource.resource_type);
        if !resource.ops.contains(&step.op) {
            resource.ops.push(step.op);
        }
        for field in step.fields().filter(|_| step.op != Op::Refresh) {
            let is_unknown = step.is_unknown(&field);
            if is_unknown { &mut resource.unknown } else { &mut resource.changed }.insert(field);
        }
        for state in [step.old, step.new].into_iter().flatten() {
            resource.custom |= state.custom;
            self.parents.extend(state.parent);
        }
        Ok(())
    }

    pub fn failed(&mut self, urn: &str) {
        self.facts.entry(urn.to_owned()).or_default().push(Fact::Failed);
    }

    pub fn diagnostic(&mut self, diagnostic: Diagnostic) {
        let mismatch = MISMATCH_WARNINGS.iter().any(|words| diagnostic.message.contains(words));
        let fact = match diagnostic.severity.as_str() {
            "error" => {
                self.plan.doubt(FAILED);
                Fact::Failed
            }
            _ if mismatch => Fact::WarnedOfReplacement,
            "warning" => Fact::Warned,
            _ => return,
        };
        self.facts.entry(diagnostic.urn.unwrap_or_default()).or_default().push(fact);
    }

    /// The summary must count nothing that the steps don't show.
    pub fn check_summary(&mut self, counts: &HashMap<Op, usize>) {
        for (&op, &count) in counts {
            let shown = self.resources.values().filter(|it| it.ops.contains(&op)).count();
            let is_idle = matches!(op, Op::Same | Op::Read | Op::Refresh | Op::ExtendParameterize);
            if count > shown && !is_idle {
                self.plan.doubt("the summary counts changes that the steps don't show");
            }
        }
    }

    pub fn finish(mut self) -> DeployPlan {
        let only_refreshed = |resource: &Resource| resource.ops == [Op::Refresh];
        if !self.resources.is_empty() && self.resources.values().all(only_refreshed) {
            self.plan.doubt("this is a refresh, which never compares the program");
        }
        for (urn, resource) in self.resources {
            let facts = self.facts.remove(&urn).unwrap_or_default();
            let is_parent = self.parents.contains(&urn);
            let row = resource.into_row(urn, is_parent, facts);
            let leaves = matches!(row.planned, Planned::Delete | Planned::Forget);
            self.plan.declared += usize::from(!leaves && row.resource_type != STACK);
            self.plan.rows.push(row);
        }
        if self.facts.values().flatten().any(|fact| *fact == Fact::WarnedOfReplacement) {
            self.plan
                .doubt("Pulumi warns that an import would replace its object, or doesn't match");
        }
        self.plan
    }
}

const STACK: &str = "pulumi:pulumi:Stack";

impl Resource {
    fn any(&self, ops: &[Op]) -> bool {
        ops.iter().any(|op| self.ops.contains(op))
    }

    /// The gravest of its steps.
    fn action(&self) -> (Planned, Diff) {
        use Op::{CreateReplacement, DeleteReplaced, ImportReplacement, ReadReplacement, Replace};
        let adopted_or = |planned| if self.any(&[Op::Import]) { Planned::Adopted } else { planned };
        if self.any(&[Replace, CreateReplacement, ImportReplacement, ReadReplacement]) {
            (Planned::Replace, Diff::Replace)
        } else if self.any(&[Op::Delete, DeleteReplaced]) {
            (Planned::Delete, Diff::NotRun)
        } else if self.any(&[Op::Create]) {
            (Planned::Create, Diff::NotRun)
        } else if self.any(&[Op::Update]) {
            (adopted_or(Planned::Update), Diff::Update)
        } else if self.any(&[Op::Import, Op::Same]) {
            (adopted_or(Planned::Noop), Diff::Noop)
        } else if self.any(&[Op::Read]) {
            (Planned::Read, Diff::NotRun)
        } else if self.any(&[Op::Discard, Op::DiscardReplaced, Op::RemovePendingReplace]) {
            (Planned::Forget, Diff::NotRun)
        } else {
            (Planned::Noop, Diff::NotRun)
        }
    }

    fn into_row(self, urn: String, is_parent: bool, mut facts: Vec<Fact>) -> Row {
        let (planned, diff) = self.action();
        let imported = self.any(&[Op::Import, Op::ImportReplacement]);
        facts.retain(|fact| imported || *fact != Fact::Warned);
        // Not being custom is too little to go on: a stream leaves the flag out when it is false,
        // and a provider's view of real infrastructure need not set it.
        let is_component = is_parent && !self.custom && planned == Planned::Create;
        let is_provider = self.resource_type.starts_with("pulumi:providers:");
        if planned != Planned::Noop && (self.resource_type == STACK || is_provider || is_component)
        {
            facts.push(Fact::Bookkeeping);
        }
        match (diff, self.changed.is_empty(), self.unknown.is_empty()) {
            (Diff::Update, true, false) => facts.push(Fact::Unresolved),
            (Diff::Noop, false, _) | (Diff::Noop, _, false) if imported => {
                facts.push(Fact::Contradicted);
            }
            _ => {}
        }
        Row {
            state_row: !imported && !matches!(planned, Planned::Create | Planned::Read),
            read: if imported { Read::Found } else { Read::Skipped },
            diff,
            changed: self.changed.into_iter().collect(),
            unknown: self.unknown.into_iter().collect(),
            facts,
            ..Row::new(urn, self.resource_type, planned)
        }
    }
}
