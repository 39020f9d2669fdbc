//! Golden files: the pictures and trees, kept in the project, that a page is compared with.

use serde::{Deserialize, Serialize};

use crate::Location;
use crate::wire::ShownText;

/// Which golden files `--update-snapshots` writes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub enum UpdateMode {
    Missing,
    /// Those that are missing or don't match.
    Changed,
    All,
}

impl std::str::FromStr for UpdateMode {
    type Err = &'static str;

    fn from_str(word: &str) -> Result<Self, Self::Err> {
        serde_json::from_value(word.into()).map_err(|_| "give changed, missing or all")
    }
}

/// What a matcher has accepted in place of a golden file, and wants written.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct GoldenUpdate {
    /// Relative to the project's root.
    pub path: String,
    /// The matcher's.
    pub location: Option<Location>,
    pub content: GoldenContent,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum GoldenContent {
    /// A PNG, with what the page showed just before and just after it was taken.
    Picture { base64: String, shown: [Vec<ShownText>; 2] },
    /// An accessibility tree.
    Tree {
        yaml: String,
        /// The same without patterns, whose escapes could hide a secret from the search.
        plain: String,
        /// If `path` is a module: the first byte of the string to replace, and the one after its last.
        inline: Option<(usize, usize)>,
    },
}
