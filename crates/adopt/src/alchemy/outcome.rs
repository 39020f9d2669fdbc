//! What the hook hands back: the `Outcome` of hook/main.ts.

use std::path::Path;

use serde::Deserialize;

use super::installation::supported_help;
use crate::error::CheckError;
use crate::plan::{DeployPlan, Row};

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum HookOutcome {
    Planned { stack: String, stage: String, declared: usize, refused: bool, rows: Vec<Row> },
    Stopped(Stop),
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

impl HookOutcome {
    /// `see_plan` says how to get Alchemy's own message.
    pub fn into_plan(self, config: &Path, see_plan: String) -> Result<DeployPlan, CheckError> {
        match self {
            Self::Planned { stack, stage, declared, refused, rows } => Ok(DeployPlan {
                stack: Some(stack),
                stage: Some(stage),
                declared,
                rows,
                doubts: Vec::from_iter(refused.then(|| REFUSED.into())),
                warnings: Vec::new(),
            }),
            Self::Stopped(stop) => Err(stop.failure(config, see_plan)),
        }
    }
}

impl Stop {
    fn failure(self, config: &Path, see_plan: String) -> CheckError {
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
        CheckError::new(cause).help(help)
    }
}
