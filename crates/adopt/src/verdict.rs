//! The verdict: a pure function over rows. A row passes only by a rule that says so.

use serde::Serialize;

use crate::plan::{DeployPlan, Diff, Fact, Planned, Read, Recheck, Row};

/// Ordered so that the greatest wins: a certain write outranks a doubt.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum AdoptVerdict {
    Pass,
    Doubt,
    Write,
}

impl AdoptVerdict {
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Pass => 0,
            Self::Write => 1,
            Self::Doubt => 2,
        }
    }
}

/// A row's verdict and its reason.
pub type Judgement = (AdoptVerdict, &'static str);

use AdoptVerdict::{Doubt, Pass, Write};

pub fn of_plan(plan: &DeployPlan) -> AdoptVerdict {
    let floor = if plan.doubts.is_empty() { Pass } else { Doubt };
    plan.rows.iter().map(|row| of_row(row).0).fold(floor, AdoptVerdict::max)
}

pub fn of_row(row: &Row) -> Judgement {
    match of_action(row) {
        write @ (Write, _) => write,
        _ if row.bindings > 0 => (Write, "a binding changes, and the deploy applies it"),
        judgement => failure(row).map_or(judgement, |why| (Doubt, why)),
    }
}

fn failure(row: &Row) -> Option<&'static str> {
    if row.read == Read::Failed {
        return Some("the provider's read failed; its error may hold a secret, so it is not shown");
    }
    row.facts.iter().find_map(|fact| match fact {
        Fact::Failed => {
            Some("comparing it failed; the error may hold a secret, so it is not shown")
        }
        Fact::Contradicted => Some("the plan calls it unchanged, yet shows a difference"),
        Fact::WarnedOfReplacement => Some(
            "the tool warns that the import would replace the live object, or doesn't match it",
        ),
        Fact::Warned => Some("the tool warns about this import: read the warning in its preview"),
        _ => None,
    })
}

fn of_action(row: &Row) -> Judgement {
    if row.has(&Fact::Interrupted) {
        return (
            Write,
            "an earlier deploy was interrupted here, and this one would finish its work",
        );
    }
    if row.has(&Fact::Bookkeeping) {
        return (Pass, "not infrastructure: it exists only in the tool's state");
    }
    match row.planned {
        Planned::Adopted => of_adoption(row),
        Planned::Create => of_create(row),
        Planned::Update => of_update(row),
        Planned::Replace => (Write, "the deploy would replace it: a delete and a create"),
        Planned::Delete if row.has(&Fact::Task) => {
            (Write, "the task is no longer declared: the deploy would delete its record")
        }
        Planned::Delete => (Write, "the deploy would delete it"),
        Planned::Orphaned => (Write, "no longer declared: the deploy would drop it from the state"),
        Planned::Run => (Write, "the deploy would run it, and it may do anything"),
        Planned::Missing => (
            Doubt,
            "the plan leaves it out: a targeted or refresh-only plan, or a count that the plan doesn't show",
        ),
        Planned::Read => (Pass, "only read"),
        Planned::Forget => (Pass, "leaves the state; the live object stays"),
        Planned::Noop if !row.state_row => (Doubt, "planned as a no-op, but it has no state"),
        Planned::Noop if row.has(&Fact::Moved) => (Pass, "moves within the state"),
        Planned::Noop if row.changed.is_empty() => {
            (Pass, "already managed, and the deploy skips it")
        }
        Planned::Noop => (Pass, "the live object has drifted, but the deploy skips it"),
    }
}

fn of_create(row: &Row) -> Judgement {
    match row.read {
        Read::Failed => (Doubt, "it may or may not exist"),
        Read::Absent => (Write, "no live object was found: the deploy would create it"),
        _ if row.has(&Fact::Unresolved) => (
            Doubt,
            "a prop is another resource's output, so nothing has looked for the live object yet",
        ),
        _ => (Write, "the deploy would create it"),
    }
}

fn of_update(row: &Row) -> Judgement {
    if row.has(&Fact::MarksOnly) {
        (Pass, "no difference, except in which values are marked sensitive")
    } else if row.has(&Fact::Unresolved) {
        (Doubt, "it differs only in values that are unknown until the deploy")
    } else {
        (Write, "the deploy would update it")
    }
}

fn of_adoption(row: &Row) -> Judgement {
    match (row.diff, row.recheck) {
        (Diff::Update | Diff::Replace, _) => of_update(row),
        (Diff::None | Diff::NotRun, _) => {
            (Doubt, "the provider's diff gave no answer, so nothing vouches for the live object")
        }
        (Diff::Noop, Some(Recheck::Update | Recheck::Replace)) => (
            Write,
            "the provider's diff saw only recorded props; given the live values, it would write",
        ),
        (Diff::Noop, Some(Recheck::None)) => {
            (Doubt, "given the live values, the provider's diff gave no answer")
        }
        (Diff::Noop, Some(Recheck::Failed)) => {
            (Doubt, "given the live values, the provider's diff failed; its error is not shown")
        }
        (Diff::Noop, _) if row.has(&Fact::Blind) && row.unknown.is_empty() => {
            (Doubt, "the provider's diff can't be shown to look at the live object")
        }
        (Diff::Noop, _) if row.has(&Fact::Blind) => {
            (Doubt, "the provider's diff checks some fields against recorded props only")
        }
        (Diff::Noop, _) if !row.is_adoption() => (Doubt, "the live object was never read"),
        (Diff::Noop, Some(Recheck::Noop)) => (
            Pass,
            "no difference in what the provider manages; it doesn't manage the changed fields",
        ),
        (Diff::Noop, None) if row.changed.is_empty() => (Pass, "no difference"),
        (Diff::Noop, None) => (Doubt, "fields differ, and the provider's diff was not asked again"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn row(planned: Planned) -> Row {
        Row::new("a".into(), "t".into(), planned)
    }

    /// Every combination of a row's answers.
    fn every_row() -> Vec<Row> {
        let answers =
            [Recheck::Noop, Recheck::Update, Recheck::Replace, Recheck::None, Recheck::Failed];
        let rechecks: Vec<_> = answers.into_iter().map(Some).chain([None]).collect();
        let mut rows = Vec::new();
        for &planned in Planned::ALL {
            for &read in Read::ALL {
                for &diff in Diff::ALL {
                    for &recheck in &rechecks {
                        for state_row in [false, true] {
                            let plain = Row { read, diff, recheck, state_row, ..row(planned) };
                            rows.push(Row { changed: vec!["size".into()], ..plain.clone() });
                            rows.push(plain);
                        }
                    }
                }
            }
        }
        rows
    }

    #[test]
    fn an_adoption_passes_only_on_the_providers_own_noop() {
        for row in every_row().iter().filter(|row| row.planned == Planned::Adopted) {
            let cleared = match row.recheck {
                Some(recheck) => recheck == Recheck::Noop,
                None => row.changed.is_empty(),
            };
            let proven = row.is_adoption() && row.diff == Diff::Noop && cleared;
            assert_eq!(of_row(row).0 == Pass, proven, "{row:?}");
            assert_ne!(of_row(&Row { facts: vec![Fact::Blind], ..row.clone() }).0, Pass);
        }
    }

    #[test]
    fn bindings_and_interruptions_always_write_and_failures_never_pass() {
        for row in every_row() {
            assert_eq!(of_row(&Row { bindings: 1, ..row.clone() }).0, Write);
            assert_eq!(of_row(&Row { facts: vec![Fact::Interrupted], ..row.clone() }).0, Write);
            assert_ne!(of_row(&Row { facts: vec![Fact::Failed], ..row.clone() }).0, Pass);
            assert_ne!(of_row(&Row { read: Read::Failed, ..row }).0, Pass);
        }
    }

    #[test]
    fn a_certain_write_outranks_a_doubt() {
        let mut plan = DeployPlan { rows: vec![row(Planned::Read)], ..DeployPlan::default() };
        assert_eq!(of_plan(&plan).exit_code(), 0);
        plan.doubt("the plan errored");
        assert_eq!(of_plan(&plan).exit_code(), 2);
        plan.rows.extend([row(Planned::Delete), row(Planned::Missing)]);
        assert_eq!(of_plan(&plan).exit_code(), 1);
    }
}
