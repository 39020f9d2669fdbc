//! One entry of `resource_changes`, and the row that it makes.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::owners::Identity;
use super::values::{self, Difference};
use crate::plan::{Diff, Fact, Planned, Read, Row};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    Data,
    Ephemeral,
    #[default]
    #[serde(other)]
    Managed,
}

#[derive(Deserialize)]
pub struct ResourceChange {
    address: String,
    previous_address: Option<String>,
    #[serde(default)]
    pub mode: Mode,
    r#type: String,
    #[serde(default)]
    provider_name: String,
    deposed: Option<IgnoredAny>,
    change: Change,
}

#[derive(Deserialize)]
struct Change {
    actions: Vec<Action>,
    before: Option<Box<RawValue>>,
    after: Option<Box<RawValue>>,
    after_unknown: Option<Box<RawValue>>,
    before_sensitive: Option<Box<RawValue>>,
    after_sensitive: Option<Box<RawValue>>,
    /// Its id may be a password, unmarked.
    importing: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Action {
    NoOp,
    Create,
    Read,
    Update,
    Delete,
    Forget,
    Open,
    #[serde(other)]
    Unknown,
}

impl ResourceChange {
    pub fn identity(&self) -> Option<Identity> {
        let before = self.change.before.as_deref()?;
        Identity::of(&self.provider_name, &self.r#type, before)
    }

    /// `None` for an action, or a combination of them, that we don't know.
    pub fn into_row(self) -> Option<Row> {
        use Action::{Create, Delete, Forget};
        let change = &self.change;
        let importing = change.importing.is_some();
        let adopted_or = |planned| if importing { Planned::Adopted } else { planned };
        let (planned, diff) = match (change.actions.as_slice(), self.mode) {
            ([Action::NoOp], _) => (adopted_or(Planned::Noop), Diff::Noop),
            ([Action::Update], _) => (adopted_or(Planned::Update), Diff::Update),
            ([Create], _) => (Planned::Create, Diff::NotRun),
            ([Delete], _) => (Planned::Delete, Diff::NotRun),
            ([Forget], _) => (Planned::Forget, Diff::NotRun),
            ([Delete | Forget, Create] | [Create, Delete | Forget], _) => {
                (Planned::Replace, Diff::Replace)
            }
            ([Action::Read], Mode::Data) | ([Action::Open], Mode::Ephemeral) => {
                (Planned::Read, Diff::NotRun)
            }
            _ => return None,
        };
        let mut row = Row {
            state_row: !importing && !matches!(planned, Planned::Create | Planned::Read),
            // The JSON doesn't say whether a resource that has state was refreshed.
            read: if importing { Read::Found } else { Read::Skipped },
            diff,
            ..Row::new(self.address, self.r#type, planned)
        };
        if diff != Diff::NotRun {
            change.compare(&mut row);
        }
        if self.previous_address.is_some_and(|previous| previous != row.fqn) {
            row.facts.push(Fact::Moved);
        }
        if self.deposed.is_some() {
            row.fqn.push_str(" (deposed)");
        }
        Some(row)
    }
}

impl Change {
    fn compare(&self, row: &mut Row) {
        let (before, after) = (self.before.as_deref(), self.after.as_deref());
        let difference = values::difference(before, after, self.after_unknown.as_deref());
        let Difference { differs, has_unknown, changed, unknown } = difference;
        let fact = match row.diff {
            Diff::Noop if differs || has_unknown => Some(Fact::Contradicted),
            Diff::Update if differs => None,
            Diff::Update if has_unknown => Some(Fact::Unresolved),
            // With equal marks too, the update is for something that the plan doesn't show.
            Diff::Update if before.is_some() && self.marks_differ() => Some(Fact::MarksOnly),
            _ => None,
        };
        row.facts.extend(fact);
        (row.changed, row.unknown) = (changed, unknown);
    }

    fn marks_differ(&self) -> bool {
        values::marks_differ(self.before_sensitive.as_deref(), self.after_sensitive.as_deref())
    }
}
