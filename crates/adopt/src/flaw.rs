//! What can be wrong with a plan file, said without quoting it.

use std::io;

use serde_json::error::Category;

pub const MAX_GIB: u64 = 2;
pub const MAX_BYTES: u64 = MAX_GIB << 30;
/// Below serde_json's own limit, which doesn't cover the parts that a reader skips.
pub const MAX_DEPTH: u32 = 120;

/// Its words read on from the file's name.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Flaw {
    /// With the operating system's reason.
    #[error("can't be read: {0}")]
    Unreadable(String),
    #[error("is empty")]
    Empty,
    #[error("is cut short: its JSON ends part of the way through")]
    CutShort,
    #[error("is larger than the limit of {MAX_GIB} GiB")]
    TooLarge,
    #[error("is nested deeper than the limit of {MAX_DEPTH} levels")]
    TooDeep,
    #[error("does not start with a JSON object")]
    NotJson,
    #[error("looks like UTF-16 without a byte-order mark")]
    UnmarkedUtf16,
    #[error("is not valid JSON at line {line}, column {column}")]
    Syntax { line: usize, column: usize },
    #[error("has a missing, repeated or mistyped field just before line {line}, column {column}")]
    Shape { line: usize, column: usize },
    #[error("is JSON, but not an OpenTofu, Terraform or Pulumi plan")]
    NotAPlan,
    #[error("is a binary or encrypted plan, not its JSON")]
    BinaryPlan,
    #[error("is a state file, not a plan")]
    TofuState,
    #[error("is the log stream of `plan -json`, not the plan")]
    TofuLog,
    #[error("is a Pulumi stack export or update plan, not a preview")]
    PulumiState,
    #[error("has an unknown format_version: 1.0, 1.1 and 1.2 are supported")]
    UnknownVersion,
    /// `place` is the reader's word for an entry, and `number` counts from 1.
    #[error("has an unknown action in {place} {number}")]
    UnknownAction { place: &'static str, number: usize },
    #[error("has an unknown kind of event: event {number}")]
    UnknownEvent { number: usize },
    #[error("has a malformed URN in {place} {number}")]
    BadUrn { place: &'static str, number: usize },
    #[error("is cut short: Pulumi's opening event is missing")]
    NoPrelude,
    #[error("is cut short: Pulumi's closing summary is missing")]
    NoSummary,
}

const MAKE_TOFU: &str = "make the plan's JSON with `tofu` or `terraform`:\n\
    tofu plan -out=tfplan && tofu show -json tfplan > plan.json";
const MAKE_PULUMI: &str = "make the preview's JSON with `pulumi preview --json > plan.json`";
const MAKE_EITHER: &str = "make the plan's JSON with one of:\n\
    tofu plan -out=tfplan && tofu show -json tfplan > plan.json    (or terraform)\n\
    pulumi preview --json > plan.json";

impl Flaw {
    pub fn help(&self) -> Option<&'static str> {
        Some(match self {
            Self::Unreadable(_) | Self::TooDeep => return None,
            Self::TooLarge => "verify a smaller part of the infrastructure at a time",
            Self::CutShort | Self::NoPrelude | Self::NoSummary => {
                "check that the command that wrote it finished, and save all of its output"
            }
            Self::UnmarkedUtf16 => "save it as UTF-8",
            Self::BinaryPlan | Self::TofuState | Self::TofuLog => MAKE_TOFU,
            Self::PulumiState => MAKE_PULUMI,
            Self::UnknownVersion | Self::UnknownAction { .. } | Self::UnknownEvent { .. } => {
                "use a newer forkspec, or a version of the tool that this one knows"
            }
            Self::Empty
            | Self::NotJson
            | Self::NotAPlan
            | Self::Syntax { .. }
            | Self::Shape { .. }
            | Self::BadUrn { .. } => MAKE_EITHER,
        })
    }
}

impl From<io::Error> for Flaw {
    fn from(error: io::Error) -> Self {
        error.downcast().unwrap_or_else(|other: io::Error| Self::Unreadable(other.to_string()))
    }
}

/// serde's own messages quote the offending value, so only the position is kept.
impl From<serde_json::Error> for Flaw {
    fn from(error: serde_json::Error) -> Self {
        let (line, column) = (error.line(), error.column());
        match error.classify() {
            Category::Io => io::Error::from(error).into(),
            Category::Eof => Self::CutShort,
            Category::Syntax => Self::Syntax { line, column },
            Category::Data => Self::Shape { line, column },
        }
    }
}
