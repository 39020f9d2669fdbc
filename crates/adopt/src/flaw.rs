//! What can be wrong with a plan file, said without quoting it.

use std::{fmt, io};

use serde_json::error::Category;

use crate::input::{MAX_DEPTH, MAX_GIB};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Flaw {
    /// With the operating system's reason.
    Unreadable(String),
    Empty,
    CutShort,
    TooLarge,
    TooDeep,
    NotJson,
    UnmarkedUtf16,
    Syntax {
        line: usize,
        column: usize,
    },
    Shape {
        line: usize,
        column: usize,
    },
    NotAPlan,
    BinaryPlan,
    TofuState,
    TofuLog,
    PulumiState,
    UnknownVersion,
    /// `place` is the reader's word for an entry, and `number` counts from 1.
    UnknownAction {
        place: &'static str,
        number: usize,
    },
    UnknownEvent {
        number: usize,
    },
    BadUrn {
        place: &'static str,
        number: usize,
    },
    NoPrelude,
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

/// Reads on from the file's name.
impl fmt::Display for Flaw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unreadable(reason) => write!(f, "can't be read: {reason}"),
            Self::Empty => f.write_str("is empty"),
            Self::CutShort => f.write_str("is cut short: its JSON ends part of the way through"),
            Self::TooLarge => write!(f, "is larger than the limit of {MAX_GIB} GiB"),
            Self::TooDeep => write!(f, "is nested deeper than the limit of {MAX_DEPTH} levels"),
            Self::NotJson => f.write_str("does not start with a JSON object"),
            Self::UnmarkedUtf16 => f.write_str("looks like UTF-16 without a byte-order mark"),
            Self::Syntax { line, column } => {
                write!(f, "is not valid JSON at line {line}, column {column}")
            }
            Self::Shape { line, column } => write!(
                f,
                "has a missing, repeated or mistyped field just before line {line}, column {column}"
            ),
            Self::NotAPlan => f.write_str("is JSON, but not an OpenTofu, Terraform or Pulumi plan"),
            Self::BinaryPlan => f.write_str("is a binary or encrypted plan, not its JSON"),
            Self::TofuState => f.write_str("is a state file, not a plan"),
            Self::TofuLog => f.write_str("is the log stream of `plan -json`, not the plan"),
            Self::PulumiState => {
                f.write_str("is a Pulumi stack export or update plan, not a preview")
            }
            Self::UnknownVersion => {
                f.write_str("has an unknown format_version: 1.0, 1.1 and 1.2 are supported")
            }
            Self::UnknownAction { place, number } => {
                write!(f, "has an unknown action in {place} {number}")
            }
            Self::UnknownEvent { number } => {
                write!(f, "has an unknown kind of event: event {number}")
            }
            Self::BadUrn { place, number } => write!(f, "has a malformed URN in {place} {number}"),
            Self::NoPrelude => f.write_str("is cut short: Pulumi's opening event is missing"),
            Self::NoSummary => f.write_str("is cut short: Pulumi's closing summary is missing"),
        }
    }
}

impl std::error::Error for Flaw {}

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
