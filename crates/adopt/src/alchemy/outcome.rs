//! What the hook hands back: the `Outcome` of hook/main.ts.

use std::path::Path;

use serde::Deserialize;

use super::installation::supported_help;
use crate::failure::Failure;
use crate::plan::{Diff, Fact, Plan, Planned, Read, Recheck, Row};

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    Planned { stack: String, stage: String, declared: usize, refused: bool, rows: Vec<HookRow> },
    Stopped(Stop),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct HookRow {
    fqn: String,
    r#type: String,
    state_row: bool,
    planned: Planned,
    read: Read,
    diff: Diff,
    recheck: Option<Recheck>,
    changed: Vec<String>,
    unknown: Vec<String>,
    bindings: u32,
    facts: Vec<Fact>,
}

/// A word from a fixed list, since an error's own text may hold a secret.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stop {
    Engine,
    Import,
    NotAStack,
    Unwatched,
    Refused,
    Bootstrap,
    NotAdoptable,
    Config,
    Credentials,
    Store,
    MissingProvider,
    Protected,
    Plan,
}

const REFUSED: &str = "a provider or the stack tried to write while planning, and was refused";

impl Outcome {
    /// `see_plan` says how to get Alchemy's own message.
    pub fn into_plan(self, config: &Path, see_plan: String) -> Result<Plan, Failure> {
        match self {
            Self::Planned { stack, stage, declared, refused, rows } => Ok(Plan {
                stack: Some(stack),
                stage: Some(stage),
                declared,
                rows: rows.into_iter().map(Row::from).collect(),
                doubts: Vec::from_iter(refused.then_some(REFUSED)),
                warnings: Vec::new(),
            }),
            Self::Stopped(stop) => Err(stop.failure(config, see_plan)),
        }
    }
}

impl Stop {
    fn failure(self, config: &Path, see_plan: String) -> Failure {
        let config = config.display();
        let (cause, help): (&str, &str) = match self {
            Self::Engine => (
                "can't load Alchemy's planner",
                &format!(
                    "check that `effect` is the version that Alchemy needs;\n{}",
                    supported_help()
                ),
            ),
            Self::Import => (&format!("{config} failed while it was being imported"), &see_plan),
            Self::NotAStack => (
                &format!("{config} does not export a stack"),
                "end it with `export default Alchemy.Stack(name, { providers, state }, program)`",
            ),
            Self::Unwatched => {
                ("can't watch this stack's providers and state store", &supported_help())
            }
            Self::Refused => {
                (REFUSED, "planning must only read: move the write into a resource or a task")
            }
            Self::Bootstrap => (
                "the state store would have to be deployed first, which is a write",
                "set it up with Alchemy's bootstrap command, then verify again",
            ),
            Self::NotAdoptable => (
                "a live object belongs to someone else, and its resource says adopt(false)",
                &see_plan,
            ),
            Self::Config => (
                "a setting that the stack needs is missing or invalid",
                &format!("check the environment and --env-file;\n{see_plan}"),
            ),
            Self::Credentials => (
                "a provider has no usable credentials",
                &format!("check the environment and --profile;\n{see_plan}"),
            ),
            Self::Store => ("the state store can't be read", &see_plan),
            Self::MissingProvider => ("the state holds a resource that has no provider", &see_plan),
            Self::Protected => {
                ("Alchemy refuses to replace or delete a protected resource", &see_plan)
            }
            Self::Plan => {
                ("planning failed; the error may hold a secret, so it is not shown", &see_plan)
            }
        };
        Failure::new(cause).help(help)
    }
}

impl From<HookRow> for Row {
    fn from(row: HookRow) -> Self {
        Self {
            fqn: row.fqn,
            resource_type: row.r#type,
            state_row: row.state_row,
            planned: row.planned,
            read: row.read,
            diff: row.diff,
            recheck: row.recheck,
            changed: row.changed,
            unknown: row.unknown,
            bindings: row.bindings,
            facts: row.facts,
        }
    }
}
