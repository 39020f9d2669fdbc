//! What is decided about one test.

use std::fmt;

use forkspec_model::run::Status;
use forkspec_model::tree::Tree;

/// Why a test doesn't run.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Skip {
    Marked,
    /// The ancestor of this name is marked.
    Ancestor(String),
    Filter,
    Tag,
    Only,
    Unaffected,
    Unchanged,
    LastFailed,
    Shard,
}

impl Skip {
    pub fn status(&self) -> Status {
        match self {
            Self::Unaffected | Self::Unchanged => Status::Unaffected,
            _ => Status::Skipped,
        }
    }
}

impl fmt::Display for Skip {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Marked => "marked skip",
            Self::Ancestor(name) => return write!(f, "{name:?} is skipped"),
            Self::Filter => "left out by --filter",
            Self::Tag => "left out by --tag",
            Self::Only => "another test is marked only",
            Self::Unaffected => "no change can affect it",
            Self::Unchanged => "its file and its imports are as in the branch's base",
            Self::LastFailed => "left out by --last-failed",
            Self::Shard => "in another shard",
        })
    }
}

/// The fields are those of [`PlannedTest`](forkspec_model::run::PlannedTest).
#[derive(Debug, Clone)]
pub(crate) struct Choice {
    pub selected: bool,
    pub skip: Option<Skip>,
    pub prerequisite: bool,
    pub because: Option<String>,
}

impl Choice {
    pub fn runs(&self) -> bool {
        self.skip.is_none()
    }

    /// Whether it runs for its own sake.
    pub fn is_wanted(&self) -> bool {
        self.runs() && !self.prerequisite
    }
}

/// Leaves out the tests that are neither `wanted` nor an ancestor of one that is. It never adds a
/// test, and never makes a prerequisite a wanted test.
pub(crate) fn narrow(
    tree: &Tree,
    choices: &mut [Choice],
    why: &Skip,
    wanted: impl Fn(usize) -> bool,
) {
    let mut is_needed = vec![false; choices.len()];
    for (test, choice) in choices.iter_mut().enumerate().rev().filter(|(_, choice)| choice.runs()) {
        let is_wanted = !choice.prerequisite && wanted(test);
        choice.selected = is_wanted || is_needed[test];
        choice.prerequisite = choice.selected && !is_wanted;
        match (choice.selected, tree.tests()[test].parent) {
            (true, Some(parent)) => is_needed[parent] = true,
            (true, None) => {}
            (false, _) => choice.skip = Some(why.clone()),
        }
    }
}
