//! What every reader produces: names and facts, without a single value.

use serde::{Deserialize, Serialize};

#[derive(Debug, Default)]
pub struct DeployPlan {
    pub stack: Option<String>,
    pub stage: Option<String>,
    /// How many resources the program declares.
    pub declared: usize,
    pub rows: Vec<Row>,
    /// Reasons to distrust the plan as a whole. Any of them rules out a pass.
    pub doubts: Vec<String>,
    pub warnings: Vec<&'static str>,
}

impl DeployPlan {
    pub fn doubt(&mut self, reason: &str) {
        if !self.doubts.iter().any(|known| known == reason) {
            self.doubts.push(reason.into());
        }
    }
}

/// The hook hands it over in this form, and `--json` prints it so.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Row {
    pub fqn: String,
    #[serde(rename = "type")]
    pub resource_type: String,
    /// Whether the tool's state already holds this row.
    pub state_row: bool,
    pub planned: Planned,
    pub read: Read,
    pub diff: Diff,
    /// Top-level fields whose live value differs from the declared one.
    pub changed: Vec<String>,
    /// Top-level fields that could not be compared.
    pub unknown: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recheck: Option<Recheck>,
    /// How many bindings the deploy would create, update or delete.
    pub bindings: u32,
    #[serde(skip_serializing)]
    pub facts: Vec<Fact>,
}

impl Row {
    pub fn new(fqn: String, resource_type: String, planned: Planned) -> Self {
        Self {
            fqn,
            resource_type,
            state_row: false,
            planned,
            read: Read::Skipped,
            diff: Diff::NotRun,
            recheck: None,
            changed: Vec::new(),
            unknown: Vec::new(),
            bindings: 0,
            facts: Vec::new(),
        }
    }

    pub fn has(&self, fact: &Fact) -> bool {
        self.facts.contains(fact)
    }

    /// Whether the deploy takes over a live object that its state doesn't hold yet.
    pub fn is_adoption(&self) -> bool {
        !self.state_row && matches!(self.read, Read::Found | Read::Unowned)
    }
}

/// Declares an enum whose variants each have one word, in our output and in the hook's.
macro_rules! words {
    ($(#[$doc:meta])* $name:ident { $($(#[$each:meta])* $variant:ident = $word:literal,)* }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
        pub enum $name { $($(#[$each])* #[serde(rename = $word)] $variant,)* }

        impl $name {
            #[cfg(test)]
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub fn word(self) -> &'static str {
                match self { $(Self::$variant => $word,)* }
            }
        }
    };
}

words! {
    /// What the tool's engine means to do.
    Planned {
        Noop = "noop",
        Adopted = "adopted",
        Create = "create",
        Update = "update",
        Replace = "replace",
        Delete = "delete",
        /// Alchemy's delete of a retained resource.
        Orphaned = "orphaned",
        /// A stack task or an action invocation.
        Run = "run",
        Read = "read",
        Forget = "forget",
        /// Configured or in the state, but left out of the plan.
        Missing = "missing",
    }
}

words! {
    /// What the provider found when it looked for the live object.
    Read {
        Found = "found",
        Unowned = "unowned",
        Absent = "absent",
        Failed = "failed",
        Skipped = "not-read",
    }
}

words! {
    /// The provider's own answer, before the engine overrules it.
    Diff {
        Noop = "noop",
        Update = "update",
        Replace = "replace",
        None = "none",
        NotRun = "not-run",
    }
}

/// The diff's answer with live values in place of the stored props.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Recheck {
    Noop,
    Update,
    Replace,
    None,
    Failed,
}

/// Something else that a reader saw.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Fact {
    /// The row is a stack task, not a resource.
    Task,
    /// An earlier deploy stopped part of the way through this row.
    Interrupted,
    /// Nothing but values that are known only during the deploy sets it apart from the live object.
    Unresolved,
    /// The provider's diff, or the tool's step, ended in an error.
    Failed,
    /// The diff could not be shown to look at the live object; `unknown` names the fields, if any.
    Blind,
    /// The plan calls it unchanged, yet shows a difference.
    Contradicted,
    /// Only sensitivity marks differ.
    MarksOnly,
    /// It exists only in the tool's state: a Pulumi stack, component or provider.
    Bookkeeping,
    Moved,
    /// The tool warned about this import.
    Warned,
    /// The tool warned that this import doesn't match the live object, or would replace it.
    WarnedOfReplacement,
    /// The named row stands for the same live object.
    SameObjectAs(String),
}
